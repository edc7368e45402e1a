// Following a constant through views without computing them. Weights reach a product transposed,
// and their scales broadcast, and QNN wants both as they were stored.
#ifndef HL_QNN_EMIT_SPREAD_H
#define HL_QNN_EMIT_SPREAD_H

#include "src/graph/build.h"

typedef struct qn_run {
    int64_t size, stride;
} qn_run;

// The elements of a tensor, in order, as those of `base`. It does not depend on the tensor's dims:
// there are as few runs as can be, the innermost first.
typedef struct qn_spread {
    hl_value base;
    int64_t offset;
    uint32_t count;
    qn_run runs[HL_MAX_RANK];
} qn_spread;

// A value as the one that it is a view of, as far down as the views compose.
qn_spread qn_spread_of(const hl_graph *graph, hl_value value);

// Makes it the spread of a view of the tensor. Gives false, and changes nothing, if there is none.
bool qn_spread_view(qn_spread *s, const hl_shape *shape, const int64_t *strides, int64_t offset);

// The same, but it cannot fail: where it has to, it builds the tensor and makes that the base.
void qn_spread_move(hl_graph *graph, qn_spread *s, const hl_node *view);
void qn_spread_transpose(hl_graph *graph, qn_spread *s, const hl_shape *shape,
                         const uint32_t *order);

// Of a tensor of shape `from`, broadcast to `to`.
bool qn_spread_broadcast(qn_spread *s, const hl_shape *from, const hl_shape *to);

// Keeps one of each `count` neighbours. Gives false if those are not repeats of one element.
bool qn_spread_thin(qn_spread *s, int64_t count);

// A value with these elements, in any shape.
hl_value qn_spread_value(hl_graph *graph, const qn_spread *s);

#endif
