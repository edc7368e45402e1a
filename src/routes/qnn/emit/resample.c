// Resampling, on floats or on coded tensors. QNN works out positions from the two sizes alone, so a
// table becomes its Resize only if it holds just those. Any other is applied as it is.
#include "src/routes/qnn/emit/coded.h"

typedef enum mapping { HALF_PIXEL, ALIGN_CORNERS, ASYMMETRIC, MAPPINGS } mapping;

static double position_of(mapping m, double output, double from, double to) {
    const double at = m == HALF_PIXEL      ? (output + 0.5) * from / to - 0.5
                      : m == ALIGN_CORNERS ? output * (from - 1) / fmax(to - 1, 1)
                                           : output * from / to;
    return fmin(fmax(at, 0), from - 1);
}

static bool is_linear_at(double at, const int32_t *sources, const float *weights, int64_t taps) {
    const double first = floor(at);
    double missing[2] = {1 - (at - first), at - first}, stray = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        if (sources[tap] == first || sources[tap] == first + 1)
            missing[sources[tap] != first] -= weights[tap];
        else
            stray += fabsf(weights[tap]);
    }
    return fabs(missing[0]) + fabs(missing[1]) + stray < 1e-5;
}

// A bit for each mapping under which the node interpolates linearly.
static uint32_t linear_mappings(const qn_emitter *e, const hl_node *node) {
    const hl_tensor *sources = hl_constant_tensor(e->graph, node->inputs[1]);
    const hl_tensor *weights = hl_constant_tensor(e->graph, node->inputs[2]);
    if (!sources || !weights)
        return 0;
    const int64_t to = sources->shape.dims[0], taps = sources->shape.dims[1];
    const int64_t from = qn_node_at(e, node->inputs[0]).shape.dims[node->axis];
    uint32_t found = 0;
    for (mapping m = HALF_PIXEL; m < MAPPINGS; m++) {
        int64_t i = 0;
        while (i < to && is_linear_at(position_of(m, (double)i, (double)from, (double)to),
                                      (const int32_t *)sources->data + i * taps,
                                      (const float *)weights->data + i * taps, taps))
            i++;
        found |= (uint32_t)(i == to) << m;
    }
    return found;
}

// x as [outer, height, width, inner], where the axes from `first` to `last` are one or both of the
// middle two.
static void as_image(const hl_shape *x, uint32_t first, uint32_t last, int64_t *out_dims) {
    out_dims[0] = hl_axes_size(x, 0, first);
    out_dims[1] = first < last ? x->dims[first] : 1;
    out_dims[2] = x->dims[last];
    out_dims[3] = hl_axes_size(x, last + 1, x->rank);
}

// QNN's vectors run along the channels, so planes of an image that has those first take their
// place.
static qn_id add_resize(qn_emitter *e, qn_id x, const int64_t *from, const int64_t *to, mapping m) {
    static const char *const names[] = {"half_pixel", "align_corners", "asymmetric"};
    static const int64_t swapped[] = {3, 1, 2, 0};
    const bool swaps = from[3] == 1;
    const int64_t dims[] = {to[swaps ? 3 : 0], to[1], to[2], to[swaps ? 0 : 3]};
    x = qn_reshape(e, x, 4, from);
    x = swaps ? qn_transpose(e, x, swapped) : x;
    x = QN_ADD(e, qn_like(e, x, 4, dims), QN_NHWC "Resize", {x, 0, 0, qn_list(e, 4, dims)},
               {qn_text("mode", "linear"), qn_text("coordinate_transformation_mode", names[m])});
    return swaps ? qn_transpose(e, x, swapped) : x;
}

// The two axes of an image are one Resize, which leaves the first node's own unused.
static qn_id emit_linear(qn_emitter *e, const hl_node *node, uint32_t mappings, qn_coding result) {
    hl_node earliest = qn_node_at(e, node->inputs[0]);
    const bool joins = earliest.op == HL_OP_RESAMPLE && !earliest.is_constant &&
                       (earliest.axis + 1 == node->axis || node->axis + 1 == earliest.axis) &&
                       (linear_mappings(e, &earliest) & mappings) != 0;
    mappings &= joins ? linear_mappings(e, &earliest) : mappings;
    earliest = joins ? earliest : *node;
    const uint32_t first = hl_min_u32(earliest.axis, node->axis);
    const uint32_t last = earliest.axis + node->axis - first;
    const hl_value x = earliest.inputs[0];
    const hl_shape shape = qn_node_at(e, x).shape;
    int64_t from[4], to[4];
    as_image(&shape, first, last, from);
    as_image(&node->shape, first, last, to);
    // It keeps the coding, so where that is to change, it gets bits to spare.
    qn_coding c = qn_has_codes(result) ? qn_value_coding(e, x) : QN_FLOATS;
    c = qn_same_coding(c, result) ? c : qn_widened(c, QN_U16);
    const qn_id y = add_resize(e, qn_value_as(e, x, c), from, to, (mapping)__builtin_ctz(mappings));
    return qn_recoded(e, y, result);
}

static qn_id emit_taps(qn_emitter *e, const hl_node *node, qn_coding result) {
    const hl_shape shape = qn_node_at(e, node->inputs[0]).shape;
    const int64_t count = node->shape.dims[node->axis];
    const int64_t taps = qn_node_at(e, node->inputs[1]).shape.dims[1];
    int64_t dims[4];
    as_image(&shape, node->axis, node->axis, dims);
    qn_id x = qn_has_codes(result) ? qn_value_in(e, node->inputs[0], QN_U16)
                                   : qn_floats(e, node->inputs[0]);
    x = qn_reshape(e, x, 3, (int64_t[]){dims[0], dims[2], dims[3]});
    dims[1] = count;
    dims[2] = taps;
    x = QN_ADD(e, qn_like(e, x, 4, dims), "Gather", {x, qn_integers(e, node->inputs[1])},
               {qn_int("axis", 1)});
    const hl_value table = HL_RESHAPE(e->graph, node->inputs[2], 1, count, taps, 1);
    const qn_id weights =
        qn_has_codes(result) ? qn_value_in(e, table, QN_U16) : qn_floats(e, table);
    x = QN_ADD(e, qn_coded_form(e, qn_product_coding(e, x, weights), 4, dims), "Mul", {x, weights});
    dims[2] = 1;
    const qn_id axes = qn_list(e, 1, &(int64_t){2});
    return qn_add_uniform(e, qn_coded_form(e, result, 4, dims),
                          (qn_node){.op = "ReduceSum", .inputs = {x, axes}});
}

qn_id qn_emit_resample(qn_emitter *e, const hl_node *node) {
    const qn_coding result = qn_planned(e, node);
    const uint32_t mappings = linear_mappings(e, node);
    const qn_id y = mappings ? emit_linear(e, node, mappings, result) : emit_taps(e, node, result);
    return qn_reshape(e, y, node->shape.rank, node->shape.dims);
}

// Whether a gather repeats each row or column of an image. QNN's positions are floats, so the
// count must be a power of two.
static bool enlarges(const qn_emitter *e, const hl_node *node) {
    if (node->op != HL_OP_GATHER || node->is_constant || node->shape.type != HL_F32 ||
        node->shape.rank != 4 || node->axis == 0 || node->axis == 3)
        return false;
    const hl_tensor *sources = hl_constant_tensor(e->graph, node->inputs[1]);
    const int64_t from = qn_node_at(e, node->inputs[0]).shape.dims[node->axis];
    const int64_t to = node->shape.dims[node->axis], count = to / from;
    bool repeats = sources && sources->shape.type == HL_I32 && to % from == 0 && count > 1 &&
                   (count & (count - 1)) == 0;
    for (int64_t i = 0; repeats && i < to; i++)
        repeats = ((const int32_t *)sources->data)[i] == i / count;
    return repeats;
}

qn_id qn_emit_enlargement(qn_emitter *e, const hl_node *node) {
    if (!enlarges(e, node))
        return 0;
    const hl_node before = qn_node_at(e, node->inputs[0]);
    const qn_id x = qn_held(e, enlarges(e, &before) ? before.inputs[0] : node->inputs[0]);
    return QN_ADD(e, qn_like(e, x, 4, node->shape.dims), QN_NHWC "Resize",
                  {x, 0, 0, qn_list(e, 4, node->shape.dims)},
                  {qn_text("mode", "nearest"), qn_text("nearest_mode", "floor"),
                   qn_text("coordinate_transformation_mode", "asymmetric")});
}
