#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/json.h"
#include "tests/c/fixture.h"

static hl_options *options;

static int set_up(void **state) {
    return hl_options_create(&options, &err) != HL_OK;
}

static int tear_down(void **state) {
    hl_options_destroy(options);
    return 0;
}

// The tests run in an empty folder.
static hl_status load(const char *text, size_t bytes) {
    FILE *file = fopen("hexlift.cfg", "wb");
    if (!file)
        return HL_UNAVAILABLE;
    assert_int_equal(fwrite(text, 1, bytes, file), bytes);
    fclose(file);
    const hl_status status = hl_options_load(options, NULL, &err);
    remove("hexlift.cfg");
    return status;
}

#define LOAD(literal) load(literal, sizeof(literal) - 1)

static void a_file_means_the_same_however_it_is_saved(void **state) {
    static const char *const files[] = {
        "threads = 3\nperformance_mode = power_saver\nstrict = true\nreport = a #1.json\n",
        "\xef\xbb\xbfthreads=3\r\nperformance_mode=power_saver\r\nstrict=true\r\nreport=a\r\n",
        "\r# Hi\r THREADS\t= 3 ; 4\rPerformance-Mode = Power Saver\rStrict = YES\rreport = 'a'",
        "threads = \"3\"\n\n\nperformance mode = POWER-SAVER\nstrict = 1\nreport = \"a\" # where\n",
        ("threads\u00a0=\u202f3\n\u3000performance_mode = power_saver\u200b\n\ufeffstrict = true\n"
         "report =\u00a0a\u00a0# where"),
    };
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        tear_down(state);
        set_up(state);
        OK(load(files[i], strlen(files[i])));
        assert_string_equal(hl_options_get(options, "threads"), "3");
        assert_string_equal(hl_options_get(options, "performance_mode"), "power_saver");
        assert_string_equal(hl_options_get(options, "strict"), "true");
        assert_string_equal(hl_options_get(options, "report"), "a");
    }
    OK(LOAD("report = \"a #1;.json\""));
    assert_string_equal(hl_options_get(options, "report"), "a #1;.json");
}

static void a_bad_file_names_its_line_and_the_fix(void **state) {
    check_fails(LOAD("\r\nthreds = 3\n"), HL_INVALID,
                "hexlift.cfg, line 2: there is no option 'threds'; the options are route,");
    check_fails(LOAD("route = npu"), HL_INVALID, "use one of auto|hvx|qnn|reference");
    check_fails(LOAD("threads = 2.5"), HL_INVALID, "a whole number");
    check_fails(LOAD("threads = -1"), HL_INVALID, "a whole number");
    check_fails(LOAD("strict = maybe"), HL_INVALID, "true or false");
    check_fails(LOAD("threads 3"), HL_INVALID, "name = value");
    check_fails(LOAD("report = \"a"), HL_INVALID, "quotes");
    check_fails(LOAD("soc = v68\nSOC = v81"), HL_INVALID, "already set on line 1");
    check_fails(LOAD("\xff\xfes\0o\0c\0"), HL_INVALID, "save it as UTF-8");
    check_fails(hl_options_load(options, "absent.cfg", &err), HL_INVALID, "absent.cfg");
    check_fails(hl_options_load(options, "/dev/zero", &err), HL_INVALID, "over 65536 bytes");
}

static void variables_override_the_file(void **state) {
    setenv("HEXLIFT_THREADS", " 2 ", 1);
    OK(LOAD("threads = 3\nsoc = v68"));
    assert_string_equal(hl_options_get(options, "threads"), "2");
    assert_string_equal(hl_options_get(options, "soc"), "v68");
    unsetenv("HEXLIFT_THREADS");
    setenv("HEXLIFT_THREDS", "2", 1);
    check_fails(hl_options_load(options, NULL, &err), HL_INVALID,
                "HEXLIFT_THREDS: there is no option");
    unsetenv("HEXLIFT_THREDS");
}

static void a_bad_value_changes_nothing_and_an_empty_one_resets(void **state) {
    OK(hl_options_set(options, "timeout", "5", &err));
    check_fails(hl_options_set(options, "timeout", "99999999999999999999", &err), HL_INVALID,
                "timeout");
    assert_string_equal(hl_options_get(options, "timeout"), "5");
    OK(hl_options_set(options, "timeout", "", &err));
    assert_string_equal(hl_options_get(options, "timeout"), "0");
    assert_null(hl_options_get(options, "nothing"));
}

static void any_bytes_become_a_json_string(void **state) {
    char text[128] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    hl_json_string(out, "a\"\\\n\xc3\xa9\xf0\x9f\x98\x80|\xed\xa0\x80|\xc0\xaf|\xe2\x82");
    fclose(out);
    assert_string_equal(text, "\"a\\\"\\\\\\u000a\xc3\xa9\xf0\x9f\x98\x80|\\ufffd\\ufffd\\ufffd|"
                              "\\ufffd\\ufffd|\\ufffd\\ufffd\"");
}

static void qualcomms_names_stand_for_ours(void **state) {
    static const char *const cases[][4] = {
        {"backend_type", "GPU", "backend", "gpu"},
        {"backend_path", "libQnnHtp.so", "backend", "htp"},
        {"backend_path", "/opt/qnn/libQnnGpu.so", "qnn_dir", "/opt/qnn/"},
        {"qnn_ir_backend_path", "/opt/ir/libQnnIr.so", "qnn_dir", "/opt/ir/"},
        {"htp_arch", "75", "soc", "v75"},
        {"soc_model", "57", "soc", "SM8650"},
        {"htp_arch", "75", "soc", "SM8650"},
        {"soc_model", "0", "soc", "SM8650"},
        {"soc_model", "SM8550", "soc", "SM8550"},
        {"htp_performance_mode", "burst", "performance_mode", "burst"},
        {"qnn_context_priority", "high", "context_priority", "high"},
        {"htp_graph_finalization_optimization_mode", "3", "optimization_level", "3"},
        {"enable_htp_fp16_precision", "1", "precision", "fp16"},
        {"enable_htp_fp16_precision", "0", "precision", "auto"},
        {"enable_htp_graph_splitting", "1", "graph_splitting", "true"},
        {"enable_htp_spill_fill_buffer", "1", "spill_fill", "true"},
        {"enable_htp_shared_memory_allocator", "1", "shared_buffers", "true"},
        {"profiling_level", "basic", "profiling", "basic"},
        {"profiling_file_path", "a.csv", "profiling_file", "a.csv"},
        {"qnn_saver_path", "libQnnSaver.so", "saver_dir", "."},
        {"dump_json_qnn_graph", "1", "qnn_json_dir", "."},
        {"json_qnn_graph_dir", "graphs", "qnn_json_dir", "graphs"},
        {"dump_qnn_ir_dlc_dir", "dlc", "dlc_dir", "dlc"},
        {"dump_qnn_ir_dlc", "1", "dlc_dir", "dlc"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(hl_options_set(options, cases[i][0], cases[i][1], &err), HL_OK);
        assert_string_equal(hl_options_get(options, cases[i][2]), cases[i][3]);
    }
    assert_int_equal(LOAD("soc_model = 69\nhtp_arch = 79\noffload_graph_io_quantization = 0"),
                     HL_OK);
    assert_int_equal(LOAD("profiling = basic\nprofiling_level = off"), HL_INVALID);
}

static void what_cannot_be_honoured_is_refused_with_its_reason(void **state) {
    static const char *const cases[][3] = {
        {"backend", "lpai", "cannot drive the LPAI backend"},
        {"backend_type", "dsp", "Hexagon v66"},
        {"backend_path", "libQnnCpu.so", "name one of libQnnHtp.so"},
        {"precision", "hybrid", "no such setting"},
        {"htp_performance_mode", "extreme_power_saver", "use low_power_saver"},
        {"soc_model", "43,69", "several chips"},
        {"soc_model", "999", "no known chip has the id 999"},
        {"htp_arch", "73", "SM8750 is Hexagon v79"},
        {"offload_graph_io_quantization", "1", "never computes on the CPU"},
        {"pd_session", "signed", "no such setting"},
        {"use_memory_optimizations", "true", "no such setting"},
        {"fps", "30", "LPAI"},
        {"dump_json_qnn_graph", "maybe", "use 0 or 1"},
        {"no_such_option", "1", "saver_dir, dlc_dir"},
    };
    assert_int_equal(hl_options_set(options, "soc", "SM8750", &err), HL_OK);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(hl_options_set(options, cases[i][0], cases[i][1], &err), HL_INVALID);
        assert_non_null(strstr(err.message, cases[i][2]));
    }
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_file_means_the_same_however_it_is_saved),
        TEST(a_bad_file_names_its_line_and_the_fix),
        TEST(variables_override_the_file),
        TEST(a_bad_value_changes_nothing_and_an_empty_one_resets),
        TEST(qualcomms_names_stand_for_ours),
        TEST(what_cannot_be_honoured_is_refused_with_its_reason),
        TEST(any_bytes_become_a_json_string),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
