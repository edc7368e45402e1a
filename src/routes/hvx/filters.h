// Making the packed operands of wire/filters.h from constant weights, on the host.
#ifndef HL_HVX_FILTERS_H
#define HL_HVX_FILTERS_H

#include "src/graph/graph.h"
#include "wire/filters.h"

// Rows of weights as integers, each row with a factor of its own.
typedef struct hl_filter {
    uint32_t rows, depth;
    int16_t *values;
    double *scales; // NaN for a row with a weight that is not finite.
    bool exact;     // Every row is its scale times integers from -255 to 255, which `values` are.
    int32_t least, greatest;
} hl_filter;

// Finds the integers that the weights were made from, if they were. Else it rounds each row so
// that its magnitudes are at most HL_FIXED_GREATEST, and add up to at most `most_sum`. It needs
// hl_filter_release even if it gives false, for want of memory.
bool hl_filter_from_floats(hl_filter *filter, const float *w, uint32_t rows, uint32_t depth,
                           double most_sum);
// The same for weights that are bytes already, whose scales are then 1.
bool hl_filter_from_bytes(hl_filter *filter, const float *w, uint32_t rows, uint32_t depth);
void hl_filter_release(hl_filter *filter);

// Each of these gives a sealed tensor of bytes, or NULL if there is no memory.

// `set` rows, which are a group or a matrix, start a new tile. It may rescale the filter.
hl_tensor *hl_pack_tiles(hl_filter *filter, uint32_t set, hl_wire_filter *out_params);
hl_tensor *hl_pack_depthwise(const hl_filter *filter, const hl_wire_window *window, uint32_t x_type,
                             int32_t x_zero);

// A channel's result is sum * scale + bias: a float, or a number of steps of a quantised type.
typedef struct hl_channel_terms {
    double scale, bias;
} hl_channel_terms;

// Whether HL_FINISH_BYTES is within a fraction of a step for these channels.
bool hl_can_finish_bytes(const hl_channel_terms *channels, uint32_t count);

// For HL_FINISH_CODES: as many as leave room for the biases, and for the products that cancel them.
uint32_t hl_fraction_bits(const hl_channel_terms *channels, uint32_t count);

typedef struct hl_terms_layout {
    uint32_t kind, top_level, fraction_bits;
    uint32_t set;          // This many channels start a new slice of `lanes`.
    uint32_t lanes;        // Of a slice: 32, 64 or 128. Those of 128 are in quarters.
    const int32_t *starts; // What each sum lacks, for HL_FINISH_BYTES. It may be NULL.
} hl_terms_layout;

hl_tensor *hl_pack_terms(const hl_channel_terms *channels, uint32_t count,
                         const hl_terms_layout *layout);

#endif
