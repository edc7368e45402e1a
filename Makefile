# A thin front for CMake. Each target installs and builds what it lacks.
.PHONY: build hosts models demo test test-full fuzz bench lint format clean
.PHONY: sources qnn sanitized fuzzer llama-models whisper-models onnx-models exported-models
.PHONY: ggml-plugin conda-llama torch example-executorch litert example-litert
.PHONY: wheel aarch64 musl android
.NOTPARALLEL:

CMAKE_FLAGS = -G Ninja --log-level=WARNING \
    -DHEXLIFT_GGML_SOURCE="$(CURDIR)/build/sources/llama.cpp/ggml" \
    -DHEXLIFT_GGML_OLDER_SOURCE="$(CURDIR)/build/whisper.cpp/ggml" \
    -DHEXLIFT_EXECUTORCH_INCLUDE="$(CURDIR)/build/executorch/include" \
    -DHEXLIFT_ONNXRUNTIME_INCLUDE="$(CURDIR)/build/onnxruntime/include" \
    -DHEXLIFT_ONNXRUNTIME_LIBRARY="$$(realpath build/venv/lib/*/site-packages/onnxruntime/capi/libonnxruntime.so.*)"
TEST_FLAGS = -DHEXLIFT_TESTS=ON -DHEXLIFT_HOSTS="$(CURDIR)/build/hosts"
PYTHON = build/venv/bin/python
PYTEST = $(PYTHON) -m pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal
PYTEST_WITH_TORCH = build/torch/bin/python -m pytest tests/with_torch

build: sources
	@echo "==> Building hexlift"
	@cmake -S . -B build $(CMAKE_FLAGS)
	@cmake --build build

sources:
	@scripts/packages.sh build
	@scripts/sources.sh

hosts: sources
	@scripts/hosts.sh
	@scripts/whisper.sh

# The plugin for the user's own llama.cpp, whisper.cpp or ggml: make ggml-plugin GGML_SRC=FOLDER
GGML_OUT = build/ggml-plugin
ggml-plugin: build
	@scripts/ggml_plugin.sh "$(GGML_SRC)" "$(GGML_OUT)"

conda-llama: sources
	@scripts/conda_llama.sh

# Qualcomm's libraries, with their simulator. From then on, route=auto uses them, but for ggml.
qnn: sources
	@scripts/qnn.sh

llama-models: hosts
	@scripts/llama_models.sh

whisper-models: hosts
	@scripts/whisper_models.sh

onnx-models: sources
	@scripts/onnx_models.sh

models: llama-models whisper-models onnx-models

torch: sources
	@scripts/torch.sh

# LiteRT and LiteRT-LM, and the .tflite models.
litert: onnx-models
	@scripts/litert.sh

# Networks with random weights, for the slow tests and the benchmarks.
exported-models: onnx-models
	@scripts/exported_models.sh

demo: build llama-models
	@echo "==> SmolLM2 answers on the emulated DSP"
	@build/bin/hexlift exec -- build/hosts/llama-completion -m build/models/smollm2-q4_0.gguf \
	    --log-verbosity 1 --temp 0 -n 48 --single-turn -p "What is the capital of France?" </dev/null

example-executorch: build torch onnx-models
	@echo "==> Quantising ResNet-18, and exporting it to build/resnet18.pte"
	@PYTHONPATH=build/python build/torch/bin/python examples/executorch/export_resnet18.py \
	    build/models/resnet18.safetensors build/models/photos/calibration build/resnet18.pte
	@cmake --build build --target example_executorch
	@echo "==> Classifying a photograph of a goose, from C++"
	@build/bin/hexlift exec --route auto -- build/bin/example_executorch build/resnet18.pte \
	    build/models/photos/test/imagenet_15_99.jpg build/models/imagenet-labels.txt

example-litert: build litert
	@echo "==> Classifying a photograph of a goose, with ResNet-18 compiled as it is loaded"
	@PYTHONPATH=build/python:build/litert build/bin/hexlift exec --route auto -- $(PYTHON) \
	    examples/litert_classify.py build/models/resnet18.tflite \
	    build/models/photos/test/imagenet_15_99.jpg build/models/imagenet-labels.txt

wheel: sources
	@scripts/wheel.sh

# The builds for other systems are in build/NAME, and embed the skel of `make build`.
build_preset = cmake --preset $@ --log-level=WARNING -Wno-deprecated && cmake --build build/$@

aarch64: build
	@scripts/packages.sh aarch64
	@scripts/cross.sh sysroot
	@$(build_preset)

musl: build
	@scripts/packages.sh musl
	@scripts/cross.sh jansson
	@$(build_preset)

android: build
	@test -d "$(ANDROID_NDK_HOME)" || \
	    { echo "error: set ANDROID_NDK_HOME to the folder of Android's NDK" >&2; exit 1; }
	@scripts/cross.sh jansson
	@$(build_preset)

# The C tests, and a second copy of all host code, with ASan and UBSan.
sanitized: hosts
	@scripts/packages.sh test
	@cmake -S . -B build/sanitized $(CMAKE_FLAGS) $(TEST_FLAGS) -DHEXLIFT_SANITIZE=ON
	@cmake --build build/sanitized

fuzzer:
	@scripts/packages.sh build
	@scripts/packages.sh test
	@cmake -S tests/fuzz -B build/fuzz -G Ninja --log-level=WARNING \
	    -DCMAKE_C_COMPILER="$$(command -v clang-22 || echo clang)"
	@cmake --build build/fuzz

# Feeds each reader in turn, and keeps what it learns, and any input that fails, in build/fuzz.
FUZZ_SECONDS = 600
FUZZ_TARGETS = binary_xml bundle elf flatbuffers npy protobuf
fuzz: sources fuzzer
	@ORT_DISABLE_TELEMETRY=1 $(PYTHON) tests/fuzz_seeds.py build/fuzz/corpus
	for target in $(FUZZ_TARGETS); do \
	    build/fuzz/fuzz_$$target build/fuzz/corpus/$$target -max_total_time=$(FUZZ_SECONDS) \
	        -timeout=10 -malloc_limit_mb=256 -close_fd_mask=2 \
	        -artifact_prefix=build/fuzz/$$target- || exit; \
	done

test: build qnn conda-llama torch litert models sanitized fuzzer lint
	$(PYTEST) -m "not full"
	$(PYTEST_WITH_TORCH) -m "not full"

test-full: build qnn conda-llama torch litert models exported-models sanitized fuzzer lint
	@$(MAKE) --no-print-directory wheel aarch64 musl
	@scripts/packages.sh full
	$(PYTEST)
	$(PYTEST_WITH_TORCH)

bench: build qnn conda-llama models exported-models
	@scripts/packages.sh test
	build/bin/hexlift bench --soc SM8750
	$(PYTHON) scripts/stalls.py
	$(PYTHON) bench/llama.py
	$(PYTHON) bench/host_time.py
	$(PYTHON) bench/onnx_models.py
	$(PYTHON) bench/quantizing.py
	$(PYTHON) bench/qnn.py

lint: build sanitized
	@scripts/packages.sh lint
	@scripts/lint.sh

format: sources
	@scripts/packages.sh lint
	@scripts/lint.sh --fix

clean:
	rm -rf build
