// The packed operands of convolution, and of matmuls on integers.
//
// A lane is an output channel, and activations are the scalar operand of the multiplies. Numbers of
// 16 bits are split into two planes of bytes, the low one first. Each pair of planes is an exact
// product of bytes less their zeros, and those add up with weights of 1, 2^8 and 2^16.
#ifndef HL_WIRE_FILTERS_H
#define HL_WIRE_FILTERS_H

#include "wire/packed.h"
#include "wire/window.h"

enum {
    HL_FILTER_COLUMNS = 32, // The output channels of a tile.
    HL_FILTER_STEP = 8,     // The depth is padded to a multiple of this, with bytes of 0.
    HL_FILTER_GROUP = 4,    // A task is this many tiles, against a block of pixels.
    HL_FILTER_PIXELS = 32,  // A block is a multiple of this many.
    HL_FILTER_MOST_PIXELS = 256,
    // The zero of floats in fixed point. Both of its bytes are 128, so that the product of the low
    // planes has no bias, and is small enough to leave out.
    HL_FIXED_ZERO = 0x8080,
    HL_FIXED_GREATEST = UINT16_MAX - HL_FIXED_ZERO,
};

// The longest dot product whose sums fit in 32 bits, by the type of the activations.
static inline uint32_t hl_filter_most_depth(uint32_t type) {
    return type == HL_WIRE_U16 ? 1 << 14 : 1 << 15;
}

// --- Weights. A tile is its planes, each one vector of the columns' sums, then its bytes. ---

static inline uint32_t hl_filter_steps(uint32_t depth) {
    return (depth + HL_FILTER_STEP - 1) / HL_FILTER_STEP;
}

static inline uint32_t hl_filter_plane_vectors(uint32_t depth) {
    return 1 + 2 * hl_filter_steps(depth);
}

// A vector holds 4 consecutive bytes of each column: the operand order of vrmpy.
static inline uint32_t hl_filter_byte_at(uint32_t column, uint32_t k) {
    return (1 + k / 4) * HL_VECTOR_BYTES + column * 4 + k % 4;
}

static inline uint32_t hl_filter_tile_bytes(uint32_t depth, uint32_t planes) {
    return planes * hl_filter_plane_vectors(depth) * HL_VECTOR_BYTES;
}

// --- Terms: what turns the sums of a tile into results. ---

typedef struct hl_filter_terms {
    int32_t factors[HL_FILTER_COLUMNS]; // In Q31.
    int32_t shifts[HL_FILTER_COLUMNS];
    int32_t biases[HL_FILTER_COLUMNS];
} hl_filter_terms;

// Where `product` is sum * factor:
enum {
    HL_FINISH_BYTES, // (product + bias) >> shift, as u8, with no clamp. The factor's top 16 bits
                     // are used alone.
    HL_FINISH_CODES, // ((product >> shift) + bias) >> fraction_bits, as u8 or u16.
    HL_FINISH_FLOAT, // product * 2^-shift + the float bias. A shift of -HL_EXPONENT_NAN gives NaN.
    HL_FINISH_SUMS,  // The sum itself, as i32.
};

typedef struct hl_wire_filter {
    hl_wire_window window;
    uint32_t w_planes, w_zero;
    uint32_t block;         // The pixels of a task.
    int32_t low, high;      // Results are clamped. For floats, these are their bits.
    uint32_t fraction_bits; // Of HL_FINISH_CODES.
} hl_wire_filter;

// --- Floats in fixed point: x = (fixed - HL_FIXED_ZERO) * 2^exponent. ---
//
// An image is cut into rows of a few whole pixels, and each place in a row has a peak, and then an
// exponent: a word each, padded to pairs of vectors. Before the exponents comes a pair that is full
// of the one which a dense convolution's results have. HL_EXPONENT_NAN stands for a number that is
// not finite.

enum {
    HL_FIXED_LANES = 64,
    HL_FIXED_PAIR_BYTES = 2 * HL_VECTOR_BYTES,
    HL_FIXED_MOST_ROW = 1 << 24
};

static inline uint32_t hl_fixed_row_bytes(uint32_t row) {
    return hl_ceil_div(row, HL_FIXED_LANES) * HL_FIXED_PAIR_BYTES;
}

// --- One worker's scratch memory: its sums, then each plane of a block of windows, as rows. ---

enum { HL_FILTER_SUMS_BYTES = 80 * HL_VECTOR_BYTES };

// A row is copied in whole vectors from any byte on, so it has room to overrun.
static inline uint32_t hl_window_row_bytes(uint32_t depth) {
    return (depth + 2 * HL_VECTOR_BYTES - 2) / HL_VECTOR_BYTES * HL_VECTOR_BYTES;
}

static inline uint32_t hl_conv_scratch_bytes(uint32_t depth, uint32_t block, uint32_t planes) {
    return HL_FILTER_SUMS_BYTES + planes * block * hl_window_row_bytes(depth);
}

// --- Depthwise convolution. A lane is a channel, and a slice is one vector of them. ---
//
// For 8 bits, word i of quarter q is channel 4 * i + q, and so is lane i of the slice's terms q.
// A word holds the taps of 4 rows. A slice is [rows / 4][columns][quarter] vectors of i8.
// For 16 bits, a slice is a pair of vectors with what cancels the zero of x, for the even and the
// odd channels, then a vector of i16 for each tap.

enum {
    HL_DEPTHWISE_MOST_TAPS = 64,
    HL_DEPTHWISE_MOST_REACH = 64,
    HL_DEPTHWISE_OUTPUTS = 64,
    HL_DEPTHWISE_TOGETHER = 4,
};

static inline uint32_t hl_depthwise_bands(const hl_wire_window *window) {
    return ((uint32_t)window->sizes[0] + 3) / 4;
}

static inline uint32_t hl_depthwise_slice_bytes(const hl_wire_window *window, uint32_t type) {
    const uint32_t columns = (uint32_t)window->sizes[1];
    return HL_VECTOR_BYTES * (type == HL_WIRE_U8 ? hl_depthwise_bands(window) * columns * 4
                                                 : 2 + (uint32_t)window->sizes[0] * columns);
}

// The columns of x that `outputs` neighbours read.
static inline uint32_t hl_depthwise_columns(const hl_wire_window *window, uint32_t outputs) {
    return (outputs - 1) * (uint32_t)window->strides[1] +
           (uint32_t)((window->sizes[1] - 1) * window->dilations[1]) + 1;
}

// Whether the kernels take a window, which is valid.
static inline bool hl_depthwise_fits(const hl_wire_window *window) {
    return (int64_t)window->sizes[0] * window->sizes[1] <= HL_DEPTHWISE_MOST_TAPS &&
           window->strides[1] <= HL_DEPTHWISE_MOST_REACH &&
           window->dilations[1] <= HL_DEPTHWISE_MOST_REACH;
}

// The most outputs that the 8-bit kernel computes from one set of columns.
static inline uint32_t hl_depthwise_stretch(uint32_t width) {
    return hl_ceil_div(hl_min_u32(width, HL_DEPTHWISE_OUTPUTS), HL_DEPTHWISE_TOGETHER) *
           HL_DEPTHWISE_TOGETHER;
}

// For 8 bits: a stretch of a row of outputs, and the interleaved columns that it reads.
static inline uint32_t hl_depthwise_scratch_bytes(const hl_wire_window *window, uint32_t width) {
    const uint32_t outputs = hl_depthwise_stretch(width);
    return (outputs + hl_depthwise_bands(window) * hl_depthwise_columns(window, outputs) * 4) *
           HL_VECTOR_BYTES;
}

#endif
