// The one harness that checks and benchmarks kernels. A case is a graph of one op on seeded data,
// which runs through the public API on the route under test, and on the reference route.
#ifndef HL_HARNESS_H
#define HL_HARNESS_H

#include "hexlift/hexlift.h"

typedef enum hl_case_op {
    HL_CASE_LOAD_AS_F32,
    HL_CASE_STORE_FROM_F32,
    HL_CASE_TRANSPOSE,
    HL_CASE_GATHER_ROWS,
    HL_CASE_STORE_ROWS,
    HL_CASE_SILU,
    HL_CASE_SIN,
    HL_CASE_COS,
    HL_CASE_ADD,
    HL_CASE_SUB,
    HL_CASE_MUL,
    HL_CASE_DIV,
    HL_CASE_SWIGLU,
    HL_CASE_RMS_NORM,
    HL_CASE_SOFTMAX,
    HL_CASE_ROPE,
    HL_CASE_MATMUL,
    HL_CASE_ATTENTION,
    HL_CASE_OP_COUNT,
} hl_case_op;

typedef enum hl_case_data {
    HL_DATA_TYPICAL,
    HL_DATA_FULL_SCALE, // Every number is the largest of its block, to overflow any sum that can.
    HL_DATA_EXTREME, // Huge and tiny numbers. For elementwise ops, also zeros, infinities and NaNs.
    HL_DATA_POISONED, // One NaN or infinity, in one operand.
    HL_DATA_COUNT,
} hl_case_data;

enum {
    HL_CASE_EXTRA = 1,     // With what a kernel fuses: a norm's weight, a matmul's addend, a mask.
    HL_CASE_OTHER = 2,     // The op's other form. See hl_case_build.
    HL_CASE_UNALIGNED = 4, // Tensors start anywhere that their elements may.
};

typedef struct hl_case {
    hl_case_op op;
    hl_type type; // Of the weights, the cache or the table; else of the first operand.
    int64_t rows, length;
    int64_t columns; // A matmul's outputs per row, or attention's keys.
    int64_t
        heads; // The matrices of a matmul or attention, which all share one of weights or cache.
    unsigned flags;
    hl_case_data data;
} hl_case;

const char *hl_case_op_name(hl_case_op op);

// Such as "matmul q4_0 1x2048x2048".
typedef struct hl_case_name {
    char text[128];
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

// Calls `visit` with every kernel, at sizes around its tiles and on every kind of data.
void hl_sweep(void (*visit)(const hl_case *c, void *context), void *context);

#endif
