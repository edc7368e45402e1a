// Showing the layers' results: to an observer, and as .npy files in the folder `dump_dir`.
#ifndef HL_ONNXRUNTIME_DUMP_H
#define HL_ONNXRUNTIME_DUMP_H

#include "frontends/common/tensor.h"
#include "frontends/onnxruntime/model.h"
#include "frontends/onnxruntime/session.h"

// Makes the folder, unless its name is empty.
hl_status ox_dump_prepare(const char *folder, hl_error *err);

bool ox_shows_layers(const ox_session *session);

// `layer` has only its names set. No two layers of a session have the same number.
hl_status ox_show_layer(const ox_session *session, size_t number, hl_onnx_layer layer,
                        const fe_tensor *shape, const void *data, hl_error *err);

#endif
