// What a file of cases needs. A family is a table of ops, which ends with one that has no name.
#ifndef HL_HARNESS_FAMILY_H
#define HL_HARNESS_FAMILY_H

#include <float.h>

#include "cli/harness/layout.h"

extern const hl_case_op hl_move_family[], hl_elementwise_family[], hl_rows_family[],
    hl_lines_family[], hl_products_family[], hl_attention_family[], hl_experts_family[],
    hl_conv_family[], hl_image_family[], hl_copy_family[], hl_quantized_family[],
    hl_recurrent_family[];

#define HL_COUNT_OF(array) (sizeof(array) / sizeof *(array))
// Goes round an array. With arrays of coprime lengths, a short loop meets most pairs of entries.
#define HL_CYCLE(array, i) ((array)[(size_t)(i) % HL_COUNT_OF(array)])

#define HL_ULP ((double)FLT_EPSILON)
#define HL_FLUSHED (2.0 * FLT_MIN) // Denormal results count as zero.

// --- Sweeps. A case that the route declines is a failure, except in hl_sweep_types. ---

// Visits the case as it is.
void hl_sweep_one(hl_sweep *sweep, hl_case c);
// Visits it once, with the next kind of data and the next set of flags. All pairs of them come up.
void hl_sweep_next(hl_sweep *sweep, hl_case c);
// The same, once for each kind of data.
void hl_sweep_data(hl_sweep *sweep, hl_case c);

// Whole sweeps, of a few rows with lengths around those of a vector and a task: on HL_F32, and on
// each type that the HVX route takes.
void hl_sweep_f32(hl_sweep *sweep);
void hl_sweep_types(hl_sweep *sweep);

// --- Builders. Calls that draw data take a statement each: compilers order a call's arguments
// differently, and a case must be the same on every machine. ---

static inline hl_shape hl_matrices(hl_type type, int64_t heads, int64_t rows, int64_t length) {
    return (hl_shape){type, 4, {1, heads, rows, length}};
}

// Loads a tensor that hl_layout_numbers, or hl_layout_integers, has filled.
hl_value hl_case_numbers(hl_layout *layout, hl_shape shape, float range);
hl_value hl_case_integers(hl_layout *layout, hl_shape shape, int64_t least, int64_t most);
// Numbers of the case's type, rows and length.
hl_value hl_case_operand(hl_layout *layout, float range);
// Numbers as a constant of the graph.
hl_value hl_case_constant(hl_layout *layout, hl_shape shape, float range);

// With HL_CASE_EXTRA, a causal mask, so that the last row sees every key. The other form also has
// holes and biases.
hl_value hl_case_mask(hl_layout *layout, hl_type type, int64_t keys);

#endif
