// The attributes that convolutions and pools share.
#ifndef HL_ONNXRUNTIME_OPS_WINDOW_H
#define HL_ONNXRUNTIME_OPS_WINDOW_H

#include "frontends/onnxruntime/ops/op.h"

typedef enum ox_padding { OX_EXPLICIT, OX_VALID, OX_SAME_UPPER, OX_SAME_LOWER } ox_padding;

typedef struct ox_window {
    int axes;
    ox_padding padding;
    hl_window slide;
    int64_t inputs[HL_MAX_SPATIAL], outputs[HL_MAX_SPATIAL];
    int32_t overhang[HL_MAX_SPATIAL]; // How much of `slide.after` is only there for ceil_mode.
} ox_window;

// Reads the attributes as they stand, for a filter of `sizes` on an image of `inputs`.
ox_window ox_window_read(fe_builder *b, fe_ints inputs, fe_ints sizes);
// The same, and then works out the padding and the outputs.
ox_window ox_window_fit(fe_builder *b, fe_ints inputs, fe_ints sizes);

// How far a filter reaches along an axis.
int64_t ox_window_span(const ox_window *window, int axis);
// A result with channels last, as yet with no value.
fe_tensor ox_window_result(fe_builder *b, const ox_window *window, hl_type type, int64_t batch,
                           int64_t channels);

// The sizes of a tensor's spatial axes, with channels first. They point into x.
static inline fe_ints ox_spatial(const fe_tensor *x) {
    return (fe_ints){x->rank > 2 ? x->rank - 2 : 0, x->dims + 2};
}

static inline fe_tensor ox_channels_last(fe_builder *b, fe_tensor x) {
    return fe_move_axis(b, x, 1, -1);
}

static inline fe_tensor ox_channels_first(fe_builder *b, fe_tensor x) {
    return fe_move_axis(b, x, -1, 1);
}

// Both have channels last.
fe_tensor ox_convolve(fe_builder *b, fe_tensor x, fe_tensor w, fe_tensor bias,
                      const ox_window *window, int64_t groups);

#endif
