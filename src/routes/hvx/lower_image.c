// Chooses the kernels for pooling and resampling.
#include "src/routes/hvx/lower_image.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/routes/hvx/fixed_point.h"
#include "wire/image.h"

enum {
    MOST_TURNED_ROW = 64,
    LEAST_TURNED_MATRICES = 4,
    FAR_EXPONENT = 1024, // Beyond that of any float: below for a weight of 0, above for no number.
};

bool hl_gains_by_turning(const hl_wire_tensor *x) {
    return x->dims[0] <= MOST_TURNED_ROW && x->dims[2] >= LEAST_TURNED_MATRICES;
}

// The limits are those of dsp/kernels/pool.h. The factor must also be a normal float.
bool hl_pools_integers(const hl_wire_tensor *y, const hl_wire_tensor *x, hl_reduction kind,
                       uint64_t taps) {
    const double range = (double)hl_wire_greatest(x->type) + 1, ratio = (double)x->scale / y->scale;
    return (double)taps * range < 0x1p30 && ratio > 0x1p-64 &&
           range * ratio * (kind == HL_SUM ? (double)taps : 1) < 0x1p26;
}

void hl_emit_pool(hl_emitter *e, hl_wire_tensor y, hl_wire_tensor x, hl_reduction kind,
                  const hl_wire_window *window) {
    static const char *const names[HL_WIRE_POOL_COUNT] = {"pool_greatest_hvx", "pool_mean_hvx",
                                                          "pool_sum_hvx"};
    hl_wire_command command = {
        .op = HL_WIRE_POOL,
        .kind = kind == HL_GREATEST ? HL_WIRE_POOL_GREATEST
                : kind == HL_MEAN   ? HL_WIRE_POOL_MEAN
                                    : HL_WIRE_POOL_SUM,
        .real = y.scale != 0 ? x.scale / y.scale : 1,
        .tasks = y.dims[2] * y.dims[3],
        .operand_count = 2,
        .operands = {y, x},
    };
    memcpy(command.params, window, sizeof *window);
    hl_emit(e, names[command.kind], command);
}

hl_wire_tensor hl_lower_pool(hl_emitter *e, hl_placed *values, const hl_node *node) {
    const hl_wire_tensor y = hl_emit_result(e, node);
    hl_wire_tensor x = hl_operand(values, node, 0);
    const uint64_t taps = (uint64_t)hl_min_u32((uint32_t)node->window.sizes[0], x.dims[2]) *
                          hl_min_u32((uint32_t)node->window.sizes[1], x.dims[1]);
    const bool direct = y.scale == 0 || hl_pools_integers(&y, &x, node->kind, taps);
    const hl_wire_tensor pooled = direct ? y : hl_emit_temporary(e, HL_WIRE_F32, y.dims);
    x = hl_as_rows(e, x, pooled.type);
    if ((x.dims[1] > 1 && x.strides[1] == 0) || (x.dims[2] > 1 && x.strides[2] == 0))
        x = hl_as_dense(e, x);
    hl_emit_pool(e, pooled, x, node->kind, &node->window);
    if (!direct)
        hl_emit_copy(e, y, pooled);
    return y;
}

// A node's weights, and how the kernel will take them.
typedef struct filter {
    const int32_t *indices;
    const float *weights;
    uint32_t outputs, taps;
    double ratio; // For integers, the steps of the sum in a widened step of x.
    int shift;    // For integers, the sum's bits of fraction. Negative for floats.
} filter;

// The greatest sum of the magnitudes of an output's weights. A NaN stays.
static double gain_of(const filter *f) {
    double gain = 0;
    for (size_t output = 0; output < f->outputs; output++) {
        double sum = 0;
        for (size_t tap = 0; tap < f->taps; tap++)
            sum += fabs((double)f->weights[output * f->taps + tap]);
        gain = sum > gain || isnan(sum) ? sum : gain;
    }
    return gain;
}

// Sums integers if it can. Gives the kernel's parameters.
static hl_wire_fixed choose_arithmetic(filter *f, const hl_wire_tensor *y,
                                       const hl_wire_tensor *x) {
    const double gain = gain_of(f);
    f->shift = -1;
    if (x->scale != 0 && gain > 0 && isfinite(gain)) {
        const double y_step = y->scale != 0 ? y->scale : ldexp(hl_wide_step(x), ilogb(gain) + 1);
        f->ratio = hl_wide_step(x) / y_step;
        f->shift = hl_sum_shift(gain * f->ratio, f->taps);
        if (f->shift >= 0)
            return y->scale != 0 ? (hl_wire_fixed){.shift = f->shift}
                                 : hl_fixed_scaler(ldexp(y_step, -f->shift));
    }
    return y->scale != 0 ? hl_fixed_quantizer(y) : (hl_wire_fixed){0};
}

static void fill_integer_blend(hl_wire_blend *blend, const filter *f, const float *weights,
                               const hl_wire_tensor *y, const hl_wire_tensor *x) {
    uint32_t bias = (uint32_t)y->zero << f->shift;
    for (uint32_t tap = 0; tap < f->taps; tap++) {
        blend->taps[tap].factor = (int32_t)rint(ldexp(weights[tap] * f->ratio, 16 + f->shift));
        bias -= hl_zero_term(x, blend->taps[tap].factor);
    }
    blend->bias = (int32_t)bias;
}

static void fill_float_blend(hl_wire_blend *blend, const filter *f, const float *weights) {
    const int headroom = f->taps == 1 ? 0 : ilogb(f->taps - 1) + 1;
    blend->bias = headroom;
    for (uint32_t tap = 0; tap < f->taps; tap++) {
        const float weight = weights[tap];
        const int exponent = weight == 0        ? -FAR_EXPONENT
                             : isfinite(weight) ? ilogbf(weight)
                                                : FAR_EXPONENT;
        blend->taps[tap].exponent = exponent;
        blend->taps[tap].factor = isfinite(weight)
                                      ? (int32_t)rint(ldexp(weight, 30 - headroom - exponent))
                                      : 1 << (30 - headroom);
    }
}

static hl_wire_tensor emit_table(hl_emitter *e, const filter *f, const hl_wire_tensor *y,
                                 const hl_wire_tensor *x) {
    const size_t row_bytes = hl_blend_bytes(f->taps);
    const uint32_t dims[] = {1 + f->taps * HL_TAP_WORDS, f->outputs, 1, 1};
    uint8_t *table = hl_zeroed(f->outputs, row_bytes);
    if (!table)
        return hl_emit_tensor(e, NULL, HL_WIRE_I32, dims);
    for (size_t output = 0; output < f->outputs; output++) {
        hl_wire_blend *blend = (hl_wire_blend *)(table + output * row_bytes);
        for (size_t tap = 0; tap < f->taps; tap++)
            blend->taps[tap].index = (uint32_t)f->indices[output * f->taps + tap];
        if (f->shift >= 0)
            fill_integer_blend(blend, f, f->weights + output * f->taps, y, x);
        else
            fill_float_blend(blend, f, f->weights + output * f->taps);
    }
    const hl_wire_tensor t = hl_emit_constant(e, table, HL_WIRE_I32, dims);
    free(table);
    return t;
}

hl_wire_tensor hl_lower_resample(hl_emitter *e, hl_placed *values, const hl_node *node) {
    const hl_graph *graph = e->draft->graph;
    const int axis = (int)(node->shape.rank - 1 - node->axis);
    const hl_wire_tensor result = hl_emit_result(e, node), y = hl_around_axis(result, axis);
    hl_wire_tensor x = hl_operand(values, node, 0);
    filter f = {.indices = hl_constant_data(e, node->inputs[1]),
                .weights = hl_constant_data(e, node->inputs[2]),
                .outputs = y.dims[1],
                .taps = (uint32_t)hl_graph_shape(graph, node->inputs[1])->dims[1]};
    const hl_wire_fixed parameters = choose_arithmetic(&f, &y, &x);
    x = hl_around_axis(hl_as_dense(e, hl_as_rows(e, x, f.shift >= 0 ? x.type : HL_WIRE_F32)), axis);

    hl_wire_command command = {.op = HL_WIRE_RESAMPLE,
                               .size = f.taps,
                               .operand_count = 3,
                               .operands = {y, x, emit_table(e, &f, &y, &x)}};
    const bool turns = hl_gains_by_turning(&x);
    const hl_wire_tensor turned_y = turns ? hl_emit_turned(e, y) : y;
    if (turns) {
        const hl_wire_tensor turned_x = hl_emit_turned(e, x);
        hl_emit_copy(e, turned_x, x);
        command.operands[0] = hl_long_rows(turned_y);
        command.operands[1] = hl_long_rows(turned_x);
    }
    command.tasks = hl_wire_rows(command.operands);
    memcpy(command.params, &parameters, sizeof parameters);
    hl_emit(e, "resample_hvx", command);
    if (turns)
        hl_emit_copy(e, y, turned_y);
    return result;
}
