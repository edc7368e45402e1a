// What QNN has compiled of a bundle's graph for one chip, and which chips can use it.
#ifndef HL_BUNDLE_CONTEXT_H
#define HL_BUNDLE_CONTEXT_H

#include "hexlift/bundle.h"
#include "src/bundle/fields.h"
#include "src/routes/qnn/pieces.h"

typedef struct hl_context {
    hl_context_info info; // Its texts are the two below.
    char soc[32], qnn_version[24];
    uint16_t release[3]; // The numbers of `qnn_version`.
    qn_pieces pieces;
} hl_context;

typedef HL_ARRAY(hl_context *) hl_contexts;

// The numbers of a version such as "2.51.0". Those that it lacks are 0.
void hl_parse_release(const char *version, uint16_t out_release[3]);

// Sets the texts and the size in `info`, from the rest.
void hl_context_describe(hl_context *context);
void hl_context_destroy(hl_context *context); // Accepts NULL.

#define HL_CONTEXT_TAG "QNNC" // Of the section that has one, after the index of its graph.

void hl_put_context(hl_writer *w, const hl_context *context);
// Reads only what a context needs, which comes before its compiled graphs.
void hl_take_context_needs(hl_reader *r, hl_context *context);
// The caller destroys the result even on failure.
hl_status hl_take_context(hl_reader *r, hl_context **out_context);

// Whether this release of QNN reads it. One that is not known, such as "", is taken to.
bool hl_context_is_readable(const hl_context *context, const char *qnn_version);

// The one that suits best, or NULL, and then `why_not` names what is needed and what there is.
// `platform` is NULL on any route but QNN.
const hl_context *hl_choose_context(const hl_contexts *contexts, const char *route,
                                    const qn_platform *platform, hl_error *why_not);

#endif
