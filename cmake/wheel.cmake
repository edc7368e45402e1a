# pip builds from a bare checkout, so the frameworks' headers are fetched here, as `make` does it.
# The variables are those that confine Python to pip's build environment.
execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH --unset=PYTHONNOUSERSITE
    ${PROJECT_SOURCE_DIR}/scripts/sources.sh COMMAND_ERROR_IS_FATAL ANY)
set(HEXLIFT_GGML_SOURCE ${PROJECT_SOURCE_DIR}/build/sources/llama.cpp/ggml)
set(HEXLIFT_GGML_OLDER_SOURCE ${PROJECT_SOURCE_DIR}/build/whisper.cpp/ggml)
set(HEXLIFT_ONNXRUNTIME_INCLUDE ${PROJECT_SOURCE_DIR}/build/onnxruntime/include)
set(HEXLIFT_EXECUTORCH_INCLUDE ${PROJECT_SOURCE_DIR}/build/executorch/include)
