// Constant data, which graphs and plans share by counting references.
#ifndef HL_GRAPH_TENSOR_H
#define HL_GRAPH_TENSOR_H

#include <stdatomic.h>
#include <stddef.h>

#include "hexlift/graph.h"

struct hl_tensor {
    atomic_size_t references;
    hl_shape shape;
    size_t bytes;
    uint64_t hash;
    _Alignas(max_align_t) uint8_t data[];
};

// Gives zeros, which the caller overwrites and then seals. NULL if there is no memory.
hl_tensor *hl_tensor_allocate(const hl_shape *shape);
void hl_tensor_seal(hl_tensor *tensor);

// Both accept NULL, which a graph has in the place of a constant that has been folded away.
hl_tensor *hl_tensor_retain(hl_tensor *tensor);
bool hl_tensor_equal(const hl_tensor *a, const hl_tensor *b);

#endif
