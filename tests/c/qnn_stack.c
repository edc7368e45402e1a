// The way to QNN, from a program that has no ONNX Runtime of its own.
#include <elf.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "src/base/files.h"
#include "src/routes/qnn/ort/errors.h"
#include "src/routes/qnn/ort/libraries.h"
#include "src/routes/qnn/ort/stack.h"
#include "tests/c/fixture.h"

enum { COUNT = 8, MINUS_TWO = 0xc000, FOUR = 0x4400 }; // The last two in FP16.

// y = middle(x) + middle(x), where x is all -2.
typedef struct subject {
    hl_options *options;
    qn_stack *stack;
    qn_tensor tensors[4];
    qn_node nodes[2];
    qn_id input, output;
    qn_model model;
    bool refused[2];
    qn_session *session;
    qn_context context;
} subject;

static hl_status open_subject(subject *s, const char *middle, hl_error *error) {
    const qn_tensor row = {.form = {.type = QN_F16, .rank = 2, .dims = {1, COUNT}}};
    *s = (subject){.tensors = {row, row, row, row},
                   .nodes = {{middle, {1}, .outputs = {2}}, {"Add", {2, 2}, .outputs = {3}}},
                   .input = 1,
                   .output = 3};
    s->model = (qn_model){.tensors = {s->tensors, 4, 4},
                          .nodes = {s->nodes, 2, 2},
                          .inputs = {&s->input, 1, 1},
                          .outputs = {&s->output, 1, 1}};
    qn_target target;
    HL_TRY(hl_options_create(&s->options, error));
    HL_TRY(qn_target_choose(s->options, &target, error));
    HL_TRY(qn_stack_open(s->options, &target, &s->stack, error));
    return qn_session_compile(s->stack, &s->model, s->refused, &s->session, &s->context, error);
}

static void close_subject(subject *s) {
    qn_session_destroy(s->session);
    qn_stack_close(s->stack);
    hl_options_destroy(s->options);
    free(s->context.data);
}

static bool gives_fours(subject *s) {
    uint16_t x[COUNT], y[COUNT] = {0};
    for (size_t i = 0; i < COUNT; i++)
        x[i] = MINUS_TWO;
    return qn_session_run(s->session, &(hl_run){0}, (void *[]){x}, (void *[]){y}, NULL) == HL_OK &&
           y[0] == FOUR && y[COUNT - 1] == FOUR;
}

static hl_status reload(subject *s, hl_error *error) {
    qn_session_destroy(s->session);
    return qn_session_load(s->stack, &s->model, &s->context, &s->session, error);
}

static void assert_said(const char *words) {
    if (!strstr(err.message, words))
        fail_msg("'%s' is not in: %s", words, err.message);
}

static void *compile_load_and_run(void *out_worked) {
    subject s;
    *(bool *)out_worked = open_subject(&s, "Abs", NULL) == HL_OK && gives_fours(&s) &&
                          reload(&s, NULL) == HL_OK && gives_fours(&s);
    close_subject(&s);
    return NULL;
}

static void threads_compile_load_and_run_at_once_and_leave_no_file(void **state) {
    assert_int_equal(mkdir("scratch", S_IRWXU), 0);
    setenv("TMPDIR", "scratch", 1);
    pthread_t threads[3];
    bool worked[HL_COUNT(threads)];
    for (size_t i = 0; i < HL_COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, compile_load_and_run, &worked[i]), 0);
    for (size_t i = 0; i < HL_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    unsetenv("TMPDIR");
    assert_true(worked[0] && worked[1] && worked[2]);
    assert_int_equal(remove("scratch"), 0);
}

// ONNX Runtime knows how to make the second of simpler ops, and would.
static void only_the_refused_node_is_marked(void **state) {
    static const char *const ops[] = {"Sinh", "Softsign"};
    for (size_t i = 0; i < HL_COUNT(ops); i++) {
        subject s;
        assert_int_equal(open_subject(&s, ops[i], &err), HL_UNSUPPORTED);
        assert_said(ops[i]);
        assert_true(s.refused[0] && !s.refused[1] && !s.session && !s.context.data);
        close_subject(&s);
    }
}

static void a_bad_model_is_no_refusal(void **state) {
    subject s;
    assert_int_equal(open_subject(&s, "NoSuchOp", &err), HL_UNAVAILABLE);
    assert_said("QNN cannot compile the graph");
    assert_said("set route to hvx");
    assert_false(s.refused[0] || s.refused[1]);
    close_subject(&s);
}

static void a_damaged_context_is_named(void **state) {
    subject s;
    assert_int_equal(open_subject(&s, "Abs", &err), HL_OK);
    s.context.bytes /= 2;
    assert_int_equal(reload(&s, &err), HL_UNAVAILABLE);
    assert_said("it is damaged, or from a newer QNN");
    assert_said("compile the model again");
    close_subject(&s);
}

// The messages have the forms that the plugin gives them.
static void numbers_and_names_are_translated(void **state) {
    static const struct {
        qn_action action;
        const char *logged, *returned;
        hl_status status;
        const char *number, *meaning;
    } cases[] = {
        {QN_COMPILE, "", "a.cc:1 : FAIL : Failed to finalize QNN graph. Error code: 1002",
         HL_NO_MEMORY, "error 1002", "does not fit"},
        {QN_RUN, "", "Status Message: QNN graph execute error. Error: X., Code: 1007",
         HL_DEVICE_FAILED, "error 1007", "does not answer"},
        {QN_LOAD, "Failed to create context from binary. Error code: 5000", "It failed.",
         HL_UNAVAILABLE, "error 5000", "newer QNN"},
        {QN_COMPILE, "QNN SetupBackend failed Error: QNN_DEVICE_ERROR_INVALID_CONFIG: Invalid",
         "fallback to CPU EP has been explicitly disabled", HL_UNAVAILABLE, "error 14001", "skel"},
        {QN_COMPILE, "QNN SetupBackend failed Error: QNN_COMMON_ERROR_INCOMPATIBLE_BINARIES", "",
         HL_UNAVAILABLE, "error 1008", "different releases"},
        {QN_COMPILE, "", "Error code: 77", HL_UNAVAILABLE, "77", "log_level=debug"},
    };
    for (size_t i = 0; i < HL_COUNT(cases); i++) {
        qn_transcript heard = {0};
        qn_listen(&heard);
        qn_hear(NULL, ORT_LOGGING_LEVEL_ERROR, "", "", "", cases[i].logged);
        qn_listen(NULL);
        assert_int_equal(qn_explain(&heard, cases[i].action, cases[i].returned, &err),
                         cases[i].status);
        assert_said(cases[i].number);
        assert_said(cases[i].meaning);
    }
}

static void write_header(const char *path, Elf64_Half machine) {
    const Elf64_Ehdr header = {.e_ident = ELFMAG, .e_machine = machine};
    assert_int_equal(hl_write_file(path, &header, sizeof header), 0);
}

static void a_device_needs_the_libraries_of_its_hexagon_version(void **state) {
    const qn_target target = {.chip = {.hexagon_version = 75}, .has_dsp = true, .floats = QN_F16};
    hl_options *options;
    assert_int_equal(hl_options_create(&options, &err), HL_OK);
    write_header("libonnxruntime_providers_qnn.so", EM_X86_64);
    write_header("libQnnHtp.so", EM_X86_64);
    write_header("libQnnSystem.so", EM_X86_64);
    write_header("libQnnHtpV73Stub.so", EM_X86_64);
    assert_int_equal(qn_libraries_check(".", options, &target, &err), HL_UNAVAILABLE);
    assert_said("lacks libQnnHtpPrepare.so");
    assert_said("libQnnHtpV75Stub.so");
    assert_said("libQnnHtpV75Skel.so");

    assert_int_equal(hl_options_set(options, "prepare", "ahead_of_time", &err), HL_OK);
    assert_int_equal(mkdir("dsp", S_IRWXU), 0);
    setenv("ADSP_LIBRARY_PATH", "absent;;dsp", 1);
    write_header("libQnnHtpV75Stub.so", EM_X86_64);
    write_header("dsp/libQnnHtpV75Skel.so", EM_AARCH64);
    assert_int_equal(qn_libraries_check(".", options, &target, &err), HL_UNAVAILABLE);
    assert_said("Skel.so is for arm64, but must be for Hexagon");
    write_header("dsp/libQnnHtpV75Skel.so", EM_QDSP6);
    assert_int_equal(qn_libraries_check(".", options, &target, &err), HL_OK);

    // The vendor's copy is of another release, and comes before ours.
    assert_int_equal(hl_write_file("dsp/libQnnHtpV75Skel.so", "old", 3), 0);
    write_header("libQnnHtpV75Skel.so", EM_QDSP6);
    assert_int_equal(qn_libraries_check(".", options, &target, &err), HL_OK);
    setenv("ADSP_LIBRARY_PATH", "dsp;.", 1);
    assert_int_equal(qn_libraries_check(".", options, &target, &err), HL_UNAVAILABLE);
    assert_said("would load dsp/libQnnHtpV75Skel.so (build ");
    hl_options_destroy(options);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_compile_load_and_run_at_once_and_leave_no_file),
        cmocka_unit_test(only_the_refused_node_is_marked),
        cmocka_unit_test(a_bad_model_is_no_refusal),
        cmocka_unit_test(a_damaged_context_is_named),
        cmocka_unit_test(numbers_and_names_are_translated),
        cmocka_unit_test(a_device_needs_the_libraries_of_its_hexagon_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
