// Attention over a cache that grows at every token, with one plan.
//
// whisper.cpp gives attention only the keys in use, so its shapes never repeat. Here the keys, the
// values and the mask are read as if there were more of them, and the extra keys are masked, which
// costs next to nothing. Their number then shows only in offsets, which are not part of a plan.
#ifndef HL_GGML_GROWING_H
#define HL_GGML_GROWING_H

#include "frontends/ggml/translation.h"

// The number of keys to plan for, if the node casts a mask that only such attention reads. Else 0.
int64_t hl_ggml_planned_keys(const struct ggml_cgraph *cgraph, const struct ggml_tensor *node);

// That node's result, with so many keys.
hl_value hl_ggml_padded_mask(hl_translation *t, const struct ggml_tensor *node, int64_t keys);

// Keys or values, as many as the mask has.
hl_value hl_ggml_padded_cache(hl_translation *t, const struct ggml_tensor *cache, int64_t keys);

#endif
