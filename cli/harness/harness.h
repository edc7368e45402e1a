// The one harness that checks and benchmarks kernels. A case is a graph of one op on seeded data,
// which runs through the public API on the route under test, and on the reference route.
#ifndef HL_HARNESS_H
#define HL_HARNESS_H

#include <stddef.h>

#include "hexlift/hexlift.h"

typedef struct hl_case_op hl_case_op;
typedef struct hl_layout hl_layout;
typedef struct hl_sweep hl_sweep;

typedef enum hl_case_data {
    HL_DATA_TYPICAL,
    HL_DATA_FULL_SCALE, // Every number is the largest of its block, to overflow any sum that can.
    HL_DATA_EXTREME, // Huge and tiny numbers. For elementwise ops, also zeros, infinities and NaNs.
    HL_DATA_POISONED, // One NaN or infinity, in one operand.
    HL_DATA_COUNT,
} hl_case_data;

enum {
    HL_CASE_EXTRA = 1,     // With what a kernel fuses: a norm's weight, a matmul's addend, a mask.
    HL_CASE_OTHER = 2,     // The op's other form. See its builder.
    HL_CASE_UNALIGNED = 4, // Tensors start anywhere that their elements may.
};

enum { HL_CASE_PARAMS = 12 };

typedef struct hl_case {
    hl_type type; // Of the weights, the cache or the table; else of the first operand.
    int64_t rows, length;
    int64_t columns; // A matmul's outputs per row, or attention's keys.
    int64_t heads;   // The matrices of a matmul or attention, which share one of weights or cache.
    unsigned flags;
    int32_t params[HL_CASE_PARAMS]; // Whatever else the op needs. It names them.
    hl_case_data data;
    const hl_case_op *op; // Left out in a family's tables: the harness fills it in.
} hl_case;

// If all of it is zero, the outputs must have the same bits.
typedef struct hl_tolerance {
    // A float may be off by own * |itself| + peak * the largest of its row + absolute. Where `rms`
    // is set, that bounds the root mean square error as well, as a share of the rows' largest.
    double own, peak, absolute, rms;
    bool ieee; // NaNs and infinities must match. Otherwise any of them stands for any other.
    int steps; // How far off an integer may be.
} hl_tolerance;

typedef struct hl_benchmark {
    const char *name;
    hl_case c;
    double peer, goal, limit; // In the benchmark's unit. 0 is none.
    bool macs;                // The unit is MACs per packet, and not packets per 1024 elements.
    int64_t elements;         // If they are not c.rows * c.length.
} hl_benchmark;

// All that the harness knows about an op. The first four fields are enough for most.
struct hl_case_op {
    const char *name;
    // Adds the case to the layout's graph, and gives the value to store. One that stores its own
    // result sets the layout's `output`, and gives HL_NO_VALUE.
    hl_value (*build)(hl_layout *layout);
    void (*sweep)(hl_sweep *sweep); // Visits the cases of the self-test.
    hl_tolerance tolerance;

    int kind;                           // For a builder that serves several ops.
    const char *params[HL_CASE_PARAMS]; // The names of a case's.
    const hl_benchmark *benchmarks;     // See HL_BENCHMARKS.
    // Small cases, whose command lists the tests damage. `hexlift ops` tries the first with each
    // type. See HL_SAMPLES.
    const hl_case *samples;

    hl_tolerance (*tolerance_of)(const hl_case *c); // In the place of `tolerance`.
    // For results that may be small by chance alone: the size that one might have had, which then
    // stands for the largest of its row.
    double (*usual_size)(const hl_case *c, int64_t row, int64_t column);
    // Extreme data gives each element a power of two of its own, within this many of 0, or makes it
    // a special number. If it is 0, whole rows are huge or tiny together, as befits sums.
    int element_exponents;
    int (*row_exponent)(const hl_case *c, int operand, int64_t row); // Replaces hl_row_exponent.
    int poisonable; // Poison goes into one of this many first operands, or into the very first.
};

#define HL_BENCHMARKS(...) ((const hl_benchmark[]){__VA_ARGS__, {.name = NULL}})
#define HL_SAMPLES(...) ((const hl_case[]){__VA_ARGS__, {.rows = 0}})

// Every op of every family. NULL past the last.
const hl_case_op *hl_case_op_at(size_t index);
const hl_case_op *hl_case_op_named(const char *name); // NULL if there is none.

// Gives false past the op's last sample.
bool hl_case_sample(const hl_case_op *op, size_t index, hl_case *out_case);

// Such as "matmul q4_0 1x2048x2048".
typedef struct hl_case_name {
    char text[384];
} hl_case_name;
hl_case_name hl_case_describe(const hl_case *c);

// Whether a route takes the case. It needs no device.
bool hl_case_accepted(const hl_case *c, const char *route);

typedef struct hl_case_result {
    double error;    // As a share of the tolerance: above 1 is a failure.
    uint64_t digest; // Of the bits of the output.
    uint64_t macs, packets;
    double seconds; // Of one run, once it is planned.
} hl_case_result;

// Fails if the case does not run, writes outside its output or is beyond its tolerance. With
// `timed`, it runs twice, and the result's counts are those of the second run.
hl_status hl_case_check(const hl_case *c, uint64_t seed, bool timed, hl_backend *subject,
                        hl_backend *reference, hl_case_result *out_result, hl_error *err);

// Opens the reference route, quietly.
hl_status hl_open_reference(hl_backend **out_backend, hl_error *err);

// Calls `visit` with the op's cases: sizes around its tiles, on every kind of data.
void hl_sweep_op(const hl_case_op *op, void (*visit)(const hl_case *c, void *context),
                 void *context);

#endif
