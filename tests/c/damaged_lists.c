// Sends the skel damaged command lists and requests. It must refuse each, or run it and write only
// to the bindings that the list may write. It must never die or hang.
#include <stdlib.h>
#include <string.h>

#include "cli/harness/layout.h"
#include "src/rewrite/rewrite.h"
#include "src/routes/hvx/executable.h"
#include "src/runtime/backend.h"
#include "tests/c/fixture.h"

enum { MUTANTS_PER_CASE = 700, MAX_BINDINGS = 16, GAP = 4096, PATTERN = 0x01 };

// A valid list, with each binding in a place of its own between gaps.
typedef struct subject {
    hl_session *session;
    uint8_t *list;
    size_t list_bytes;
    hl_piece *piece;
    bool is_input[MAX_BINDINGS];
    struct {
        hl_wire_run header;
        hl_wire_place places[MAX_BINDINGS];
    } run;
} subject;

static uint64_t random_state = 1;
static int refused, ran;
static const char *only_op; // From the command line.

static uint32_t below(uint32_t limit) {
    return hl_random(&random_state) % limit;
}

static hl_wire_binding *bindings_of(uint8_t *list) {
    return (hl_wire_binding *)(list + sizeof(hl_wire_program));
}

static uint32_t call(const subject *s, uint32_t method, const void *request, size_t bytes,
                     uint32_t *out_value) {
    hl_wire_reply reply;
    if (hl_session_call(s->session, method, request, bytes, &reply, sizeof reply, 0, &err) ==
        HL_DEVICE_FAILED)
        fail_msg("after %d lists: %s", refused + ran, err.message);
    if (out_value)
        *out_value = reply.value;
    return reply.status;
}

static subject make_subject(const fixture *f, const hl_case *c) {
    subject s = {.session = &((hl_hvx_device *)f->backend->device)->session};
    hl_layout layout = {.c = c};
    OK(hl_graph_create(&layout.graph, &err));
    hl_case_build(&layout);
    hl_draft draft = {.graph = layout.graph, .workers = s.session->workers};
    OK(hl_graph_find_aliases(layout.graph, &err));
    OK(hl_rewrite(layout.graph, &err));
    OK(hl_lower(&draft, &err));
    OK(hl_schedule(&draft, &err));
    s.list = hl_draft_encode(&draft, &s.list_bytes);
    assert_true(draft.regions.count <= MAX_BINDINGS);
    s.run.header.place_count = (uint32_t)draft.regions.count;
    uint32_t bytes = GAP;
    for (size_t i = 0; i < draft.regions.count; i++) {
        s.run.places[i].offset = bytes;
        bytes += (uint32_t)hl_round_up(draft.regions.items[i].bytes + GAP, HL_VECTOR_BYTES);
    }
    OK(hl_piece_create(&((hl_hvx_device *)f->backend->device)->space, (hl_range){0, bytes},
                       &s.piece, &err));
    OK(hl_piece_map(s.piece, &err));
    memset(s.piece->memory, PATTERN, s.piece->bytes);
    for (size_t i = 0; i < draft.regions.count; i++) {
        const hl_region *region = &draft.regions.items[i];
        s.run.places[i].mapping = s.piece->mapping;
        s.is_input[i] = region->node && region->node->op == HL_OP_LOAD;
        if (region->constant)
            memcpy(s.piece->memory + s.run.places[i].offset, region->constant->data, region->bytes);
    }
    hl_draft_release(&draft);
    hl_graph_destroy(layout.graph);
    return s;
}

static uint32_t damaged(uint32_t word) {
    static const uint32_t edges[] = {
        0, 1, 2, 31, 32, 64, 128, 255, 65536, INT32_MAX, 1u << 31, UINT32_MAX - 127, UINT32_MAX};
    const uint32_t choices[] = {
        edges[below(sizeof edges / sizeof *edges)],
        word ^ 1u << below(32),
        word + 1,
        word - 1,
        word + 4,
        word + 128,
        word - 128,
        word * 2,
        word / 2,
        below(16),
        hl_random(&random_state),
    };
    return choices[below(sizeof choices / sizeof *choices)];
}

// Most of a list is zeros that nothing reads, so it prefers the other words. Sometimes it changes
// all that are equal, which gets a new size past the checks that compare operands.
static void damage(uint32_t *words, size_t count) {
    for (uint32_t changes = 1 + below(2); changes > 0; changes--) {
        size_t at = below((uint32_t)count);
        for (int tries = 0; words[at] == 0 && tries < 3; tries++)
            at = below((uint32_t)count);
        const uint32_t old = words[at], new_word = damaged(old);
        const bool everywhere = old > 1 && below(3) == 0;
        for (size_t i = 0; i < count; i++)
            words[i] = i == at || (everywhere && words[i] == old) ? new_word : words[i];
    }
}

// Paints what the list may write, so that all of the memory should then hold what it did before.
static void check_memory(const subject *s, uint8_t *list, const hl_wire_place *places,
                         const uint8_t *before) {
    for (uint32_t i = 0; i < s->run.header.place_count; i++) {
        const hl_wire_binding binding = bindings_of(list)[i];
        if (binding.role != HL_WIRE_READ_ONLY &&
            hl_range_fits(places[i].offset, binding.bytes, s->piece->bytes))
            memcpy(s->piece->memory + places[i].offset, before + places[i].offset, binding.bytes);
    }
    if (memcmp(s->piece->memory, before, s->piece->bytes) != 0)
        fail_msg("list %d wrote outside its bindings", refused + ran);
}

// Returns whether it ran.
static bool try_list(const subject *s, bool damage_list, bool damage_request,
                     const uint8_t *before) {
    uint8_t *list = test_malloc(s->list_bytes);
    subject mutant = *s;
    const size_t run_bytes =
        sizeof s->run.header + s->run.header.place_count * sizeof(hl_wire_place);
    memcpy(list, s->list, s->list_bytes);
    if (damage_list)
        damage((uint32_t *)list, s->list_bytes / sizeof(uint32_t));
    const size_t sent =
        damage_list && below(50) == 0 ? below((uint32_t)s->list_bytes) : s->list_bytes;
    uint32_t handle, status = call(s, HL_WIRE_LOAD, list, sent, &handle);
    if (status == HL_WIRE_OK) {
        mutant.run.header.program = handle;
        if (damage_request)
            damage((uint32_t *)&mutant.run, run_bytes / sizeof(uint32_t));
        status = call(s, HL_WIRE_RUN, &mutant.run, run_bytes, NULL);
        check_memory(s, list, mutant.run.places, before);
        assert_int_equal(call(s, HL_WIRE_UNLOAD, &handle, sizeof handle, NULL), HL_WIRE_OK);
    }
    test_free(list);
    return status == HL_WIRE_OK;
}

// With a strict cache, a stray write would stay in the DSP's own copy, unseen.
static fixture open_with_plain_cache(void) {
    fixture f = open_fixture("threads", "2", NULL);
    unsetenv("HEXEMU_STRICT_CACHE");
    hl_session *session = &((hl_hvx_device *)f.backend->device)->session;
    hl_session_close(session);
    OK(hl_session_start(session, &err));
    return f;
}

static void close_after_a_run(fixture *f) {
    float y;
    evaluate(f, hl_graph_unary(f->graph, HL_COS, input(f, SHAPE(HL_F32, 1), NULL)), &y);
    assert_true(y == 1);
    close_fixture(f);
}

static void try_mutants(const fixture *f, const hl_case *c) {
    const subject s = make_subject(f, c);
    // Zeros are in range as indices, but a stray write of them would not show, so the gaps have a
    // pattern. So have the inputs, unless the list then fails.
    uint8_t *before = memcpy(test_malloc(s.piece->bytes), s.piece->memory, s.piece->bytes);
    if (!try_list(&s, false, false, before)) {
        for (uint32_t i = 0; i < s.run.header.place_count; i++)
            if (s.is_input[i])
                memset(before + s.run.places[i].offset, 0, bindings_of(s.list)[i].bytes);
        memcpy(s.piece->memory, before, s.piece->bytes);
    }
    if (!try_list(&s, false, false, before))
        fail_msg("the undamaged list of %s fails", hl_case_describe(c).text);
    for (int i = 0; i < MUTANTS_PER_CASE; i++)
        ++*(try_list(&s, i % 8 != 0, i % 8 <= 1, before) ? &ran : &refused);
    test_free(before);
    free(s.list);
    hl_piece_destroy(s.piece);
}

static void damaged_lists_are_refused_or_stay_in_their_buffers(void **state) {
    fixture f = open_with_plain_cache();
    hl_case c;
    for (size_t op = 0; hl_case_op_at(op); op++)
        for (size_t i = 0; hl_case_sample(hl_case_op_at(op), i, &c); i++)
            if (!only_op || strcmp(only_op, c.op->name) == 0)
                try_mutants(&f, &c);
    print_message("%d refused, %d ran\n", refused, ran);
    assert_true(refused > (refused + ran) / 10 && ran > (refused + ran) / 10);
    close_after_a_run(&f);
}

static void stale_handles_and_false_sizes_are_refused(void **state) {
    fixture f = open_with_plain_cache();
    hl_case load;
    assert_true(hl_case_sample(hl_case_op_named("load"), 0, &load));
    subject s = make_subject(&f, &load);
    const size_t run_bytes = sizeof s.run.header + s.run.header.place_count * sizeof(hl_wire_place);
    uint32_t program, mapping = s.piece->mapping;
    assert_int_equal(call(&s, HL_WIRE_MAP, &(hl_wire_map){s.piece->fd, 2 * s.piece->bytes},
                          sizeof(hl_wire_map), NULL),
                     HL_WIRE_NO_MAPPING);
    assert_int_equal(call(&s, HL_WIRE_START, &s.session->request, sizeof s.session->request, NULL),
                     HL_WIRE_BAD_REQUEST);
    assert_int_equal(call(&s, HL_WIRE_LOAD, s.list, s.list_bytes, &program), HL_WIRE_OK);
    const hl_wire_run as_before = {.program = s.run.header.program = program};
    assert_int_equal(call(&s, HL_WIRE_RUN, &as_before, sizeof as_before, NULL),
                     HL_WIRE_BAD_REQUEST);
    assert_int_equal(call(&s, HL_WIRE_RUN, &s.run, run_bytes, NULL), HL_WIRE_OK);
    assert_int_equal(call(&s, HL_WIRE_RUN, &as_before, sizeof as_before, NULL), HL_WIRE_OK);
    hl_piece_destroy(s.piece);
    assert_int_equal(call(&s, HL_WIRE_RUN, &as_before, sizeof as_before, NULL),
                     HL_WIRE_BAD_REQUEST);
    assert_int_equal(call(&s, HL_WIRE_RUN, &s.run, run_bytes, NULL), HL_WIRE_BAD_BINDING);
    assert_int_equal(call(&s, HL_WIRE_UNMAP, &mapping, sizeof mapping, NULL), HL_WIRE_BAD_HANDLE);
    assert_int_equal(call(&s, HL_WIRE_UNLOAD, &program, sizeof program, NULL), HL_WIRE_OK);
    assert_int_equal(call(&s, HL_WIRE_UNLOAD, &program, sizeof program, NULL), HL_WIRE_BAD_HANDLE);
    free(s.list);
    close_after_a_run(&f);
}

int main(int argc, char **argv) {
    only_op = argc > 1 ? argv[1] : NULL;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_lists_are_refused_or_stay_in_their_buffers),
        cmocka_unit_test(stale_handles_and_false_sizes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
