// Quantising a bundle's graph, with samples of its inputs.
#ifndef HEXLIFT_QUANTIZE_H
#define HEXLIFT_QUANTIZE_H

#include "hexlift/bundle.h"

typedef struct hl_quantizer hl_quantizer;

// Every setting starts at its default, which needs no tuning.
HL_API hl_status hl_quantizer_create(hl_quantizer **out_quantizer, hl_error *err);
HL_API void hl_quantizer_destroy(hl_quantizer *quantizer); // Accepts NULL.

// Settings have names and values as options do: precision, observer, min_sqnr and so on.
HL_API hl_status hl_quantizer_set(hl_quantizer *quantizer, const char *name, const char *value,
                                  hl_error *err);
// Lists the settings. Returns NULL past the last one.
HL_API const hl_option_info *hl_quantizer_setting_at(size_t index);

// Samples are read one at a time, and each may be read several times.
typedef struct hl_samples {
    void *context;
    size_t count;
    // Writes the data of each of the bundle's inputs. A failure ends the job with its message.
    hl_status (*read)(void *context, size_t index, void *const *inputs, hl_error *err);
    const char *(*name)(void *context, size_t index); // For messages. May be NULL.
    void (*progress)(void *context, const char *stage, size_t done, size_t total); // May be NULL.
} hl_samples;

// Changes the bundle only if it succeeds, and then drops its contexts. FP16 needs no samples, and
// takes NULL. Equal bundles, settings and samples give equal bundles. It gives HL_UNSUPPORTED if
// the result falls short of min_sqnr, and the layers then show where.
HL_API hl_status hl_quantizer_run(hl_quantizer *quantizer, hl_bundle *bundle,
                                  const hl_samples *samples, hl_error *err);

// What the last run did to a node of the model. Later releases may add fields at the end.
typedef struct hl_layer_info {
    const char *name, *op;
    uint32_t activation_bits; // Of its result: 8, 16, or 0 for floats.
    uint32_t weight_bits;     // Or 0 if it has none.
    double sqnr;              // Of its result against float, in dB, on the samples. NaN if unknown.
    const char *remark;       // Such as why it was widened or left in float. May be NULL.
} hl_layer_info;

// These last until the next run. The first gives NULL past the last layer.
HL_API const hl_layer_info *hl_quantizer_layer(const hl_quantizer *quantizer, size_t index);
// Centred, of the worst output on up to 64 of the samples, in dB. NaN if there were none.
HL_API double hl_quantizer_sqnr(const hl_quantizer *quantizer);

#endif
