// What the translations of ops share.
#include <stdlib.h>

#include "frontends/ggml/ops/op.h"

hl_shape hl_ggml_shape_of(const hl_translation *t, hl_value value) {
    const hl_shape *shape = hl_graph_shape(t->graph, value);
    return shape ? *shape : (hl_shape){HL_F32, RANK, {1, 1, 1, 1}};
}

hl_value hl_ggml_reshape(hl_translation *t, hl_value x, int64_t d3, int64_t d2, int64_t d1,
                         int64_t d0) {
    return hl_graph_reshape(t->graph, x, RANK, (int64_t[]){d3, d2, d1, d0});
}

hl_value hl_ggml_scalar(hl_translation *t, float value) {
    return hl_graph_constant(t->graph, &(hl_shape){HL_F32, RANK, {1, 1, 1, 1}}, &value);
}

hl_value hl_ggml_series(hl_translation *t, hl_ggml_tensor node, int axis, int64_t count,
                        void (*fill)(hl_ggml_tensor, float *)) {
    float *data = calloc((size_t)count, sizeof *data);
    if (!data)
        return hl_ggml_decline(t, "the host is out of memory");
    hl_shape shape = {HL_F32, RANK, {1, 1, 1, 1}};
    shape.dims[axis] = count;
    fill(node, data);
    const hl_value value = hl_graph_constant(t->graph, &shape, data);
    free(data);
    return value;
}

hl_value hl_ggml_slice(hl_translation *t, hl_value x, int axis, int64_t first, int64_t count) {
    hl_shape shape = hl_ggml_shape_of(t, x);
    const int64_t *d = shape.dims, strides[] = {d[1] * d[2] * d[3], d[2] * d[3], d[3], 1};
    shape.dims[axis] = count;
    return hl_graph_view(t->graph, x, RANK, shape.dims, strides, first * strides[axis]);
}

hl_value hl_ggml_tile_to(hl_translation *t, hl_value x, const int64_t dims[RANK]) {
    for (int axis = 0; axis < RANK; axis++) {
        hl_shape shape = hl_ggml_shape_of(t, x);
        if (shape.dims[axis] == 1 || shape.dims[axis] == dims[axis])
            continue;
        int64_t outer = 1, inner = 1;
        for (int i = 0; i < RANK; i++)
            *(i < axis ? &outer : &inner) *= shape.dims[i];
        x = hl_graph_view(t->graph, x, 3, (int64_t[]){outer, dims[axis] / shape.dims[axis], inner},
                          (int64_t[]){inner, 0, 1}, 0);
        shape.dims[axis] = dims[axis];
        x = hl_graph_reshape(t->graph, x, RANK, shape.dims);
    }
    return x;
}

hl_value hl_ggml_pick(hl_translation *t, hl_ggml_tensor node, hl_value x, int axis, int64_t count,
                      int64_t (*source)(hl_ggml_tensor node, int axis, int64_t place)) {
    int32_t *data = calloc((size_t)count, sizeof *data);
    if (!data)
        return hl_ggml_decline(t, "the host is out of memory");
    bool same = count == hl_ggml_shape_of(t, x).dims[axis];
    for (int64_t place = 0; place < count; place++) {
        data[place] = (int32_t)source(node, axis, place);
        same &= data[place] == place;
    }
    if (!same)
        x = hl_graph_gather(t->graph, x,
                            hl_graph_constant(t->graph, &(hl_shape){HL_I32, 1, {count}}, data),
                            (uint32_t)axis);
    free(data);
    return x;
}

hl_value hl_ggml_shaped_as(hl_translation *t, hl_value x, hl_ggml_tensor node) {
    return hl_ggml_reshape(t, x, node->ne[3], node->ne[2], node->ne[1], node->ne[0]);
}

bool hl_ggml_affords(hl_translation *t, int64_t elements) {
    enum { MOST_MIB = 32 };
    const int64_t mib = elements / ((1 << 20) / (int64_t)sizeof(float));
    if (mib > MOST_MIB)
        hl_ggml_decline(t,
                        "it would take a temporary of %lld MiB, and this op may take %d; use a "
                        "smaller image or batch",
                        (long long)mib, MOST_MIB);
    return mib <= MOST_MIB;
}
