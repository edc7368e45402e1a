// ggml's buffers, each of which is one hl_buffer.
#ifndef HL_GGML_BUFFER_H
#define HL_GGML_BUFFER_H

#include "frontends/ggml/tensor.h"

extern const struct ggml_backend_buffer_type_i hl_ggml_buffer_type_interface;

// NULL for a buffer that is not ours, and for NULL.
hl_buffer *hl_ggml_buffer(ggml_backend_buffer_t buffer);

// A second copy of a whole tensor, at offset 0, for rows to be looked up in while the first is
// repacked for a matmul. It is made at the first call, follows all that the host writes to the
// tensor, and lasts as long as the tensor's buffer. NULL if there is no room for it.
hl_buffer *hl_ggml_twin(const struct ggml_tensor *tensor);

// Says that a graph writes to a whole tensor. No twin would follow that, so its buffer makes none
// from now on. False if the tensor has one already.
bool hl_ggml_forgo_twins(const struct ggml_tensor *tensor);

#endif
