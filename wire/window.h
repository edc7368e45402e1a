// How a filter slides over an image. The graph and the DSP share this definition.
#ifndef HL_WIRE_WINDOW_H
#define HL_WIRE_WINDOW_H

#include <stdbool.h>
#include <stdint.h>

// No number of a window, and no side of a padded image, is greater, so positions fit in 32 bits.
enum { HL_WINDOW_LIMIT = 1 << 28 };

// Each pair is for rows, then for columns.
typedef struct hl_wire_window {
    int32_t sizes[2], strides[2], dilations[2], before[2], after[2];
} hl_wire_window;

// How far the window can slide along an axis of `size`. Negative if it is not valid, or too large.
static inline int32_t hl_window_travel(const hl_wire_window *w, int axis, int64_t size) {
    const int64_t padded = size + w->before[axis] + w->after[axis];
    const int64_t span = ((int64_t)w->sizes[axis] - 1) * w->dilations[axis] + 1;
    const bool valid = w->sizes[axis] > 0 && w->strides[axis] > 0 && w->dilations[axis] > 0 &&
                       w->strides[axis] <= HL_WINDOW_LIMIT &&
                       w->dilations[axis] <= HL_WINDOW_LIMIT && w->before[axis] >= 0 &&
                       w->after[axis] >= 0;
    return valid && padded <= HL_WINDOW_LIMIT && span <= padded ? (int32_t)(padded - span) : -1;
}

// The outputs along an axis of `size`, or 0 if there can be none.
static inline uint32_t hl_window_outputs(const hl_wire_window *w, int axis, int64_t size) {
    const int32_t travel = hl_window_travel(w, axis, size);
    return travel < 0 ? 0 : (uint32_t)travel / (uint32_t)w->strides[axis] + 1;
}

#endif
