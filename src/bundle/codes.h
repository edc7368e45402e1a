// The file's own numbers for ops, kinds and types. Each keeps its meaning for ever, whatever
// becomes of the library's enums. New ones go at the end.
#ifndef HL_BUNDLE_CODES_H
#define HL_BUNDLE_CODES_H

#include "src/bundle/fields.h"

// The code of values[i] is i + 1. With `name_of`, so is that of any later value i that has a name.
typedef struct hl_codes {
    const char *what;
    size_t count;
    const uint32_t *values;
    const char *(*name_of)(uint32_t value);
} hl_codes;

extern const hl_codes hl_type_codes;

// A value that has no code is written as 0, which no reader takes.
void hl_put_code(hl_writer *w, const hl_codes *codes, uint32_t value);
uint32_t hl_take_code(hl_reader *r, const hl_codes *codes);

// What may follow a node's operands.
typedef enum hl_field {
    HL_FIELD_END,
    HL_FIELD_TENSOR,
    HL_FIELD_PORT,
    HL_FIELD_KIND,
    HL_FIELD_TYPE,
    HL_FIELD_AXIS,
    HL_FIELD_NUMBER, // The node's `offset`.
    HL_FIELD_REAL,
    HL_FIELD_BOUNDS,
    HL_FIELD_LAYOUT, // Dims and strides.
    HL_FIELD_WINDOW,
    HL_FIELD_RESULT_QUANT,
    HL_FIELD_INPUT_QUANT,
    HL_FIELD_CAP, // The node's `high`.
} hl_field;

typedef struct hl_file_op {
    hl_op op;
    uint8_t least_operands, most_operands;
    hl_field fields[3]; // In the file's order, up to HL_FIELD_END.
    const hl_codes *kinds;
} hl_file_op;

// NULL for an unknown code.
const hl_file_op *hl_file_op_at(uint32_t code);
// 0 for an op that only rewrites make, or that a bundle has no use for.
uint32_t hl_file_op_code(const hl_node *node);

#endif
