// Where a model's outputs have their classes.
#ifndef HL_CLI_MODEL_CLASSES_H
#define HL_CLI_MODEL_CLASSES_H

#include "cli/model/settings.h"

// The picture that a model is given.
typedef struct hl_frame {
    int64_t height, width; // 0 if its first input is not shaped as one.
    bool channels_last;
} hl_frame;

hl_frame hl_frame_of(const hl_dims *input, hl_layout layout);

// Whether an output has a score for each class at each place of a picture: it has 4 axes, or 3 of
// which two are the frame's.
bool hl_is_score_map(const hl_dims *output, const hl_frame *frame);

// Floats, or integers that a quantiser made of them. Wider ones are indices.
static inline bool hl_may_be_scores(hl_dtype type) {
    return type.kind == 'f' || (type.kind && type.kind != 'b' && type.bytes <= 2);
}

// For scores of any shape but a scalar's.
size_t hl_class_axis(const hl_dims *scores, const hl_frame *frame);

#endif
