#include "src/graph/balance.h"

#include <stddef.h>

#include "wire/scalars.h"

static int32_t exponent_field(float number) {
    return (int32_t)(hl_f32_bits(number) >> 23 & 255);
}

void hl_balance_channels(float *w, uint32_t groups, uint32_t rows, uint32_t depth,
                         uint32_t channels, int32_t *offsets) {
    enum { MOST_OFFSET = 60 };
    const size_t count = (size_t)rows * depth;
    for (uint32_t group = 0; group < groups; group++, w += count, offsets += channels) {
        for (uint32_t c = 0; c < channels; c++)
            offsets[c] = MOST_OFFSET;
        for (const float *row = w; row < w + count; row += depth) {
            int32_t top = 0;
            for (uint32_t k = 0; k < depth; k++)
                top = exponent_field(row[k]) > top ? exponent_field(row[k]) : top;
            for (uint32_t k = 0, c = 0; k < depth; k++, c = c + 1 < channels ? c + 1 : 0) {
                const int32_t room =
                    top - exponent_field(row[k]) - 1; // So that the peak stays one.
                offsets[c] = row[k] == 0 || room >= offsets[c] ? offsets[c] : room > 0 ? room : 0;
            }
        }
        for (size_t i = 0, c = 0; i < count; i++, c = c + 1 < channels ? c + 1 : 0)
            w[i] *= (float)((uint64_t)1 << offsets[c]);
    }
}
