#include "cli/model/classes.h"

#include "cli/model/pixels.h"

hl_frame hl_frame_of(const hl_dims *input, hl_layout layout) {
    if (input->rank != 3 && input->rank != 4)
        return (hl_frame){.channels_last = layout == HL_LAYOUT_NHWC};
    const bool last = hl_wants_channels_last(input, layout);
    const int64_t *rows = &input->sizes[input->rank - (last ? 3 : 2)];
    const int64_t channels = last ? rows[2] : rows[-1];
    // Such as a batch of one sequence, [1, tokens, features].
    if (input->rank == 3 && channels != 3)
        return (hl_frame){0};
    return (hl_frame){rows[0], rows[1], last};
}

static bool has_frame_at(const hl_dims *dims, size_t axis, const hl_frame *frame) {
    return dims->sizes[axis] == frame->height && dims->sizes[axis + 1] == frame->width;
}

bool hl_is_score_map(const hl_dims *output, const hl_frame *frame) {
    return output->rank == 4 || (output->rank == 3 && (has_frame_at(output, 0, frame) ||
                                                       has_frame_at(output, 1, frame)));
}

size_t hl_class_axis(const hl_dims *scores, const hl_frame *frame) {
    const size_t last = scores->rank - 1;
    if (!hl_is_score_map(scores, frame))
        return scores->rank > 4 && !frame->channels_last ? 1 : last;
    const bool fits_first = has_frame_at(scores, last - 1, frame);
    const bool fits_last = has_frame_at(scores, last - 2, frame);
    // If the sizes do not tell, the output is laid out as the input is.
    return (fits_first != fits_last ? fits_last : frame->channels_last) ? last : last - 2;
}
