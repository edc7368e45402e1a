#include "src/quantize/histogram.h"

#include <math.h>

#include "src/quantize/host/vector.h"

void qz_histogram_add(qz_histogram *h, const float *x, size_t count) {
    const float width = (float)qz_width(h->range);
    for (size_t i = 0; i < count; i += QZ_LANES) {
        const qz_floats v = qz_load(x + i, count - i), at = (v - h->range.low) / width * QZ_BINS;
        const qz_ints bins = __builtin_convertvector(
            qz_clamp(qz_select(qz_is_nan(at), qz_splat(0), at), 0, QZ_BINS - 1), qz_ints);
        for (size_t lane = 0; lane < qz_least(QZ_LANES, count - i); lane++) {
            h->bins[bins[lane]] += v[lane] != 0;
            h->zeros += v[lane] == 0;
        }
    }
}

// The bins that are kept are those from `first` to `end` - 1.
typedef struct kept {
    int first, end;
} kept;

// The least that holds 0 and is not empty.
static kept least_kept(const qz_histogram *h) {
    const int bin = (int)fmin(-h->range.low / qz_width(h->range) * (double)QZ_BINS, QZ_BINS - 1);
    return (kept){bin, bin + 1};
}

static qz_range range_of(const qz_histogram *h, kept k) {
    const double bin = qz_width(h->range) / (double)QZ_BINS;
    return (qz_range){(float)fmin(h->range.low + k.first * bin, 0),
                      (float)fmax(h->range.high - (QZ_BINS - k.end) * bin, 0)};
}

static double binned(const qz_histogram *h) {
    uint64_t sum = 0;
    for (int i = 0; i < QZ_BINS; i++)
        sum += h->bins[i];
    return (double)sum;
}

qz_range qz_percentile_range(const qz_histogram *h, double percent) {
    const int ends = (h->range.low < 0) + (h->range.high > 0);
    const uint64_t spare = (uint64_t)((binned(h) + (double)h->zeros) * (1 - percent / 100) / ends);
    const kept least = least_kept(h);
    kept k = {0, QZ_BINS};
    for (uint64_t cut = h->bins[0]; k.first < least.first && cut < spare;)
        cut += h->bins[++k.first];
    for (uint64_t cut = h->bins[QZ_BINS - 1]; k.end > least.end && cut < spare;)
        cut += h->bins[--k.end - 1];
    return range_of(h, k);
}

// How many bins, up to `most`, are best cut from one end of a range of `width` bins. Errors are in
// bins, and `rounding` is that of rounding for a width of 1.
static int best_cut(const uint64_t *outermost, int inwards, int most, int width, double rounding) {
    double count = 0, distances = 0, squares = 0, least = INFINITY; // Of the numbers cut.
    int best = 0;
    for (int cut = 0; cut <= most; cut++) {
        const double error = squares + rounding * (width - cut) * (width - cut);
        if (error < least) {
            least = error;
            best = cut;
        }
        const double added = (double)outermost[cut * inwards];
        squares += 2 * distances + count + added / 3;
        distances += count + added / 2;
        count += added;
    }
    return best;
}

qz_range qz_least_error_range(const qz_histogram *h, uint32_t bits) {
    const double steps = ldexp(1, (int)bits) - 1, rounding = binned(h) / (12 * steps * steps);
    const kept least = least_kept(h);
    kept k = {0, QZ_BINS};
    for (int round = 0; round < 3; round++) { // Each end moves the other's best place a little.
        k.first = best_cut(h->bins, 1, least.first, k.end, rounding);
        k.end = QZ_BINS - best_cut(h->bins + QZ_BINS - 1, -1, QZ_BINS - least.end,
                                   QZ_BINS - k.first, rounding);
    }
    return range_of(h, k);
}
