// The options that ExecuTorch's Qualcomm backend keeps in a .pte file, as a FlatBuffer of its
// schema qc_compiler_spec.
#ifndef HL_FORMATS_QNN_SPEC_H
#define HL_FORMATS_QNN_SPEC_H

#include "src/formats/span.h"

#define HL_QNN_SPEC_KEY "qnn_compile_spec"

// Fields were deleted from the middle of tables, which moved the later ones, and the buffer has no
// version. So a layout is known by which slots hold strings, as ExecuTorch writes empty ones too.
typedef enum hl_spec_layout {
    HL_SPEC_CURRENT,  // From ExecuTorch 1.1.
    HL_SPEC_1_0,      // It also has graph_name and skel_library_dir.
    HL_SPEC_EARLIEST, // It has those, and multiple_graphs.
} hl_spec_layout;

typedef enum hl_spec_kind {
    HL_SPEC_TABLE, // Its fields follow, and then HL_SPEC_END.
    HL_SPEC_LIST,  // Its items follow, and then HL_SPEC_END.
    HL_SPEC_END,
    HL_SPEC_NUMBER,
    HL_SPEC_SWITCH,
    HL_SPEC_TEXT,
    HL_SPEC_UNKNOWN, // A later release's field. Its name has its slot, as in "field_14".
} hl_spec_kind;

// It lasts for one call of the visitor.
typedef struct hl_spec_field {
    hl_spec_kind kind;
    const char *table; // The name of the field that it is in, such as "htp_options", or "".
    const char *name;  // The items of a list have the list's.
    int64_t number;
    const char *text; // A string, or the name of an enum's value, or else NULL.
} hl_spec_field;

typedef void hl_spec_visitor(const hl_spec_field *field, void *context);

// Visits every field in the schema's order. One that is absent has its default, unless it is a
// table. Gives false if the buffer is damaged, and then what was visited must be dropped.
bool hl_qnn_spec_walk(hl_span spec, hl_spec_visitor *visit, void *context,
                      hl_spec_layout *out_layout);

#endif
