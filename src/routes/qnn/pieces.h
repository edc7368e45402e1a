// Compiled graphs that are kept outside the route, as a bundle keeps them. Each is known by the
// hash of its model alone, so any QNN that can read it may use it, and a release whose emitter
// differs finds none, and compiles. `opaque` is the QNN route's device, and its backend is locked.
#ifndef HL_QNN_PIECES_H
#define HL_QNN_PIECES_H

#include "hexlift/chip.h"
#include "src/base/array.h"

typedef struct qn_piece {
    uint64_t model_hash;
    char *data;
    size_t bytes;
} qn_piece;

// One for each part of a graph that runs on QNN. The array owns their data.
typedef HL_ARRAY(qn_piece) qn_pieces;

// The route looks in these before its cache, from qn_lend until qn_reclaim.
typedef struct qn_loan {
    struct qn_loan *next;
    const qn_pieces *pieces;
    hl_error failure; // Why QNN would not load one, or empty.
} qn_loan;

void qn_lend(void *opaque, qn_loan *loan);
// Gives whether all of the pieces are now in use.
bool qn_reclaim(void *opaque, qn_loan *loan);

// From now on the route keeps the piece of each graph that it uses.
void qn_keep_pieces(void *opaque);
// Appends those of the graphs that are in use.
hl_status qn_take_pieces(void *opaque, qn_pieces *pieces, bool *out_needs_fp16, hl_error *err);

// What decides whether pieces suit a device. It lasts as long as that.
typedef struct qn_platform {
    hl_chip chip;            // With the VTCM that the options leave to a graph.
    const char *qnn_version; // Empty if it is not known.
    const char *no_pieces;   // NULL, or the setting that rules them out.
} qn_platform;

qn_platform qn_platform_of(const void *opaque);
// The same with no device, and none of Qualcomm's libraries.
hl_status qn_platform_foresee(const hl_options *options, qn_platform *out_platform, hl_error *err);

#endif
