// A section that holds one named graph, with its ports.
#ifndef HL_BUNDLE_PORTABLE_H
#define HL_BUNDLE_PORTABLE_H

#include "src/bundle/bundle.h"
#include "src/bundle/pool.h"

enum { HL_PORT_SCALAR = 1, HL_PORT_TRUTH = 2 };

// The pool has collected the graph. What the format has no field for is left out, so the caller
// reads the result back.
void hl_put_graph(hl_writer *w, const hl_bundle *bundle, const char *name, const hl_pool *pool);

// Gives a bundle with no contexts, which the caller destroys even on failure.
hl_status hl_take_graph(hl_reader *r, const hl_pool *pool, hl_allowance *allowance,
                        hl_name *out_name, hl_bundle **out_bundle);

#endif
