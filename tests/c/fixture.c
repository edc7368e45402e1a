#include "tests/c/fixture.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/graph/numbers.h"
#include "wire/blocks.h"

#include "cli/harness/layout.h"

hl_error err;

void check_ok(hl_status status, const char *call) {
    if (status != HL_OK) {
        fail_msg("%s: %s", call, err.message);
        abort(); // Not reached, which the analyser cannot see.
    }
}

void check_fails(hl_status got, hl_status wanted, const char *words) {
    assert_int_equal(got, wanted);
    if (!strstr(err.message, words))
        fail_msg("'%s' is not in: %s", words, err.message);
}

fixture open_fixture(const char *name, ...) {
    fixture f = {0};
    hl_options *options;
    setenv("HEXEMU_STRICT_CACHE", "1", 0);
    OK(hl_options_create(&options, &err));
    OK(hl_options_set(options, "route", "hvx", &err));
    OK(hl_options_set(options, "log_level", "warning", &err));
    va_list arguments;
    va_start(arguments, name);
    for (; name; name = va_arg(arguments, const char *))
        OK(hl_options_set(options, name, va_arg(arguments, const char *), &err));
    va_end(arguments);
    OK(hl_backend_create(options, &f.backend, &err));
    hl_options_destroy(options);
    OK(hl_buffer_create(f.backend, FIXTURE_BYTES, &f.buffer, &err));
    OK(hl_graph_create(&f.graph, &err));
    return f;
}

void close_fixture(fixture *f) {
    if (strcmp(hl_backend_describe(f->backend)->route, "hvx") == 0)
        assert_true(hl_report_total(f->backend, HL_TOTAL_PACKETS) > 0);
    hl_graph_destroy(f->graph);
    hl_buffer_destroy(f->buffer);
    hl_backend_destroy(f->backend);
}

hl_memory place(fixture *f, hl_shape shape, const void *data) {
    const hl_memory memory = hl_dense_memory(f->buffer, f->used, &shape);
    f->used += (hl_weights_bytes(&shape) / HL_WEIGHTS_ALIGNMENT + 1) * HL_WEIGHTS_ALIGNMENT;
    if (data)
        OK(hl_buffer_write(f->buffer, memory.offset, data, hl_shape_bytes(&shape), &err));
    return memory;
}

hl_value input(fixture *f, hl_shape shape, const void *data) {
    const hl_memory memory = place(f, shape, data);
    return hl_graph_load(f->graph, &memory);
}

hl_memory output(fixture *f, hl_value value) {
    OK(hl_graph_status(f->graph, &err));
    const hl_memory memory = place(f, *hl_graph_shape(f->graph, value), NULL);
    hl_graph_store(f->graph, &memory, value);
    return memory;
}

hl_plan *plan(fixture *f) {
    hl_plan *made;
    OK(hl_plan_create(f->backend, f->graph, &made, &err));
    hl_graph_destroy(f->graph);
    OK(hl_graph_create(&f->graph, &err));
    return made;
}

void evaluate(fixture *f, hl_value value, void *out) {
    const hl_memory memory = output(f, value);
    hl_plan *once = plan(f);
    OK(hl_plan_run(once, &err));
    hl_plan_destroy(once);
    read_back(&memory, out);
}

void read_back(const hl_memory *memory, void *out) {
    OK(hl_buffer_read(memory->buffer, memory->offset, out, hl_shape_bytes(&memory->shape), &err));
}

float uniform(uint64_t *state) {
    return (float)(int32_t)hl_random(state) * 0x1p-31f;
}

static void random_block(hl_type type, uint64_t *state, uint8_t *block) {
    for (uint32_t i = 0; i < hl_wire_unit_bytes(type); i++)
        block[i] = (uint8_t)(int)(uniform(state) * 1024);
    hl_block_parts parts;
    float x[HL_SUPER_BLOCK] = {0}, peak = 1;
    hl_block_split(type, block, &parts);
    parts.scale = type == HL_MXFP4 ? 128 : hl_f32_to_f16(1);
    parts.min = 0;
    hl_block_join(type, &parts, block);
    hl_block_decode(type, block, x);
    for (uint32_t i = 0; i < hl_wire_unit_elements(type); i++)
        peak = fmaxf(peak, fabsf(x[i]));
    const hl_block_format *format = hl_block_format_of(type);
    const float scale = (3 + uniform(state)) / 4 / peak;
    const float middle = (float)(1 << (format->low.bits + format->high.bits)) / 2;
    parts.scale = type == HL_MXFP4 ? (uint16_t)(128 + ilogbf(scale)) : hl_f32_to_f16(scale);
    parts.min = hl_f32_to_f16(scale * (parts.mins[0] > 0 ? -middle : middle));
    hl_block_join(type, &parts, block);
}

void random_numbers(const hl_shape *shape, uint64_t *state, void *out) {
    const uint32_t unit = hl_wire_unit_bytes(shape->type);
    for (uint8_t *y = out, *end = y + hl_shape_bytes(shape); y < end; y += unit) {
        if (hl_is_blocked(shape->type))
            random_block(shape->type, state, y);
        else
            hl_convert(y, shape->type, &(float){uniform(state)}, HL_F32, 1);
    }
}
