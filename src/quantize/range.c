#include "src/quantize/range.h"

#include <math.h>

#include "src/quantize/host/vector.h"

enum { MOST_SEARCHED = 1 << 16, UNUSED_STEPS = 32 };

void qz_range_extend(qz_range *range, const float *x, size_t count) {
    qz_floats low = qz_splat(range->low), high = qz_splat(range->high);
    qz_ints nan = {0};
    for (size_t i = 0; i < count; i += QZ_LANES) {
        const qz_floats v = qz_load(x + i, count - i);
        low = qz_select(v < low, v, low);
        high = qz_select(v > high, v, high);
        nan |= qz_is_nan(v);
    }
    for (int i = 0; i < QZ_LANES; i++)
        *range =
            (qz_range){fminf(range->low, low[i]), nan[i] ? INFINITY : fmaxf(range->high, high[i])};
}

qz_range qz_range_within(qz_range range, qz_range bounds) {
    return (qz_range){fmaxf(range.low, bounds.low), fminf(range.high, bounds.high)};
}

static qz_coding spread_over(qz_range range, hl_type type, int64_t steps, float min_scale) {
    const float scale = fmaxf((float)(qz_width(range) / (double)steps), min_scale);
    return (qz_coding){type, {scale, (int32_t)fminf(rintf(-range.low / scale), (float)steps)}};
}

qz_coding qz_coding_over(qz_range range, uint32_t bits, float min_scale) {
    const hl_type type = bits == 8 ? HL_U8 : HL_U16;
    range.high = qz_width(range) == 0 ? 1 : range.high;
    return spread_over(range, type, hl_wire_greatest(type), min_scale);
}

static double squared_error(const float *x, size_t count, qz_coding c) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        const int32_t steps = hl_quantize_number(x[i], c.type, c.quant) - c.quant.zero;
        const double error = (double)steps * c.quant.scale - x[i];
        sum += error * error;
    }
    return sum;
}

qz_coding qz_coding_of_numbers(const float *x, size_t count, uint32_t bits, float min_scale) {
    qz_range range = {0, 0};
    qz_range_extend(&range, x, count);
    qz_coding best = qz_coding_over(range, bits, min_scale);
    if (count > MOST_SEARCHED)
        return best;
    double least = squared_error(x, count, best);
    for (int unused = 1; unused <= UNUSED_STEPS; unused++) {
        const qz_coding c =
            spread_over(range, best.type, hl_wire_greatest(best.type) - unused, min_scale);
        const double error = squared_error(x, count, c);
        if (error < least / 2) {
            best = c;
            least = error;
        }
    }
    return best;
}
