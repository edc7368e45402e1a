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
ox_window ox_window_read(ox_builder *b, ox_ints inputs, ox_ints sizes);
// The same, and then works out the padding and the outputs.
ox_window ox_window_fit(ox_builder *b, ox_ints inputs, ox_ints sizes);

// How far a filter reaches along an axis.
int64_t ox_window_span(const ox_window *window, int axis);
// A result with channels last, as yet with no value.
ox_tensor ox_window_result(ox_builder *b, const ox_window *window, hl_type type, int64_t batch,
                           int64_t channels);

// The sizes of a tensor's spatial axes, with channels first. They point into x.
static inline ox_ints ox_spatial(const ox_tensor *x) {
    return (ox_ints){x->rank > 2 ? x->rank - 2 : 0, x->dims + 2};
}

static inline ox_tensor ox_channels_last(ox_builder *b, ox_tensor x) {
    return ox_move_axis(b, x, 1, -1);
}

static inline ox_tensor ox_channels_first(ox_builder *b, ox_tensor x) {
    return ox_move_axis(b, x, -1, 1);
}

// Both have channels last.
ox_tensor ox_convolve(ox_builder *b, ox_tensor x, ox_tensor w, ox_tensor bias,
                      const ox_window *window, int64_t groups);

#endif
