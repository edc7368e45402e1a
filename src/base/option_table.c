// The one table of options. It also makes the help text and docs/options.md.
#include "src/base/option_table.h"

const hl_option_row hl_option_table[HL_OPTION_COUNT] = {
    [HL_OPTION_ROUTE] =
        {{"route", "auto|hvx|qnn|reference", "auto",
          "How graphs run. hvx is our kernels on the DSP, and qnn is Qualcomm's QNN. auto is hvx "
          "for ggml, and elsewhere qnn if its libraries load and fit the chip, else hvx. reference "
          "is plain C on the host, for checking."},
         HL_CHOICE,
         0},
    [HL_OPTION_SOC] = {{"soc", "NAME", "",
                        "The chip that the emulator plays, such as SM8650, or a Hexagon version, "
                        "such as v68. Unset, it plays SM8750. A real DSP is asked instead."},
                       HL_TEXT,
                       0},
    [HL_OPTION_THREADS] = {{"threads", "N", "0",
                            "The most DSP threads to use. 0 is one per HVX context, which is also "
                            "the limit. Results do not depend on it."},
                           HL_NUMBER,
                           1024},
    [HL_OPTION_STRICT] = {{"strict", "false|true", "false",
                           "Fail, rather than leave a node or the whole model to the CPU."},
                          HL_SWITCH,
                          0},
    [HL_OPTION_REPORT] = {{"report", "FILE", "", "Write what ran where to this file, as JSON."},
                          HL_PATH,
                          0},
    [HL_OPTION_CACHE_DIR] = {{"cache_dir", "DIR", "",
                              "Where the DSP library is written, for the driver to load. Unset, it "
                              "is $XDG_CACHE_HOME/hexlift or ~/.cache/hexlift."},
                             HL_PATH,
                             0},
    [HL_OPTION_PERFORMANCE_MODE] =
        {{"performance_mode",
          "default|burst|sustained_high_performance|high_performance|balanced|low_balanced|high_"
          "power_saver|power_saver|low_power_saver",
          "high_performance",
          "The clock that the DSP is asked to hold. default leaves that to the firmware."},
         HL_CHOICE,
         0},
    [HL_OPTION_TIMEOUT] =
        {{"timeout", "SECONDS", "0",
          "How long to wait for the DSP. 0 is 10 seconds, and more for a large graph."},
         HL_NUMBER,
         1000000},
    [HL_OPTION_LOG_LEVEL] = {{"log_level", "off|error|warning|info|debug", "info",
                              "What is written to standard error."},
                             HL_CHOICE,
                             0},
    [HL_OPTION_DUMP_DIR] = {{"dump_dir", "DIR", "",
                             "ONNX models only: write each run's intermediate tensors to this "
                             "folder, as .npy files. It is slower, as less is fused."},
                            HL_PATH,
                            0},
    [HL_OPTION_QNN_DIR] = {{"qnn_dir", "DIR", "",
                            "The folder of Qualcomm's plugin and QNN's libraries. Unset, an "
                            "installed onnxruntime-qnn wheel is looked for."},
                           HL_PATH,
                           0},
    [HL_OPTION_FALLBACK] = {{"fallback", "hvx|cpu", "hvx", "Where a node that QNN declines runs."},
                            HL_CHOICE,
                            0},
    [HL_OPTION_QNN_GRAPH] =
        {{"qnn_graph", "whole|op", "whole",
          "ggml on QNN only: one QNN graph for all of ggml's, or one for each op."},
         HL_CHOICE,
         0},
    [HL_OPTION_MHA2SHA] = {{"mha2sha", "false|true", "false",
                            "On QNN, split attention into one block for each head."},
                           HL_SWITCH,
                           0},
    [HL_OPTION_BACKEND] = {{"backend", "htp|gpu", "htp",
                            "Which of QNN's backends runs the graphs: the NPU's or the GPU's."},
                           HL_CHOICE,
                           0},
    [HL_OPTION_PRECISION] =
        {{"precision", "auto|quantized|fp16|fp32", "auto",
          "How QNN computes floats. auto is fp16 where the chip has it. quantized gives QNN only "
          "quantised ops. fp32 needs backend=gpu."},
         HL_CHOICE,
         0},
    [HL_OPTION_CACHE_LIMIT] = {{"cache_limit", "MIB", "4096",
                                "The most disk space for QNN's compiled graphs in cache_dir. 0 "
                                "turns that cache off."},
                               HL_NUMBER,
                               1 << 24},
    [HL_OPTION_QNN_JSON_DIR] = {{"qnn_json_dir", "DIR", "",
                                 "Write each graph that QNN is given to this folder, as JSON."},
                                HL_PATH,
                                0},
};
