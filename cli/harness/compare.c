// Judging a route's output by the reference's.
#include "cli/harness/compare.h"

#include <float.h>
#include <math.h>
#include <string.h>

static double from_f16(uint16_t bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                        : exponent == 0 ? ldexp(fraction, -24)
                                        : ldexp(fraction + 1024, exponent - 25);
    return bits >> 15 ? -size : size;
}

static double from_bf16(uint16_t bits) {
    float value;
    memcpy(&value, &(uint32_t){(uint32_t)bits << 16}, sizeof value);
    return value;
}

static double element(hl_type type, const void *data, int64_t i) {
    switch (type) {
    case HL_F16:
        return from_f16(((const uint16_t *)data)[i]);
    case HL_BF16:
        return from_bf16(((const uint16_t *)data)[i]);
    case HL_U8:
        return ((const uint8_t *)data)[i];
    case HL_I8:
        return ((const int8_t *)data)[i];
    case HL_U16:
        return ((const uint16_t *)data)[i];
    case HL_I16:
        return ((const int16_t *)data)[i];
    case HL_I32:
        return ((const int32_t *)data)[i];
    case HL_I64:
        return (double)((const int64_t *)data)[i];
    default:
        return ((const float *)data)[i];
    }
}

static bool is_exact(const hl_tolerance *t, hl_type type) {
    if (hl_holds_integers(type))
        return t->steps == 0;
    return hl_has_blocks(type) || (t->own == 0 && t->peak == 0 && t->absolute == 0 && !t->ieee);
}

static bool same_class(const hl_tolerance *t, double got, double want) {
    if (isfinite(got) || isfinite(want))
        return isfinite(got) && isfinite(want);
    return !t->ieee || got == want || (isnan(got) && isnan(want));
}

static double largest_finite(hl_type type, const void *data, int64_t first, int64_t count) {
    double largest = FLT_MIN;
    for (int64_t i = first; i < first + count; i++)
        if (isfinite(element(type, data, i)))
            largest = fmax(largest, fabs(element(type, data, i)));
    return largest;
}

static hl_status compare_numbers(const hl_layout *l, const hl_tolerance *t, const void *gots,
                                 const void *wants, double *out_error, hl_error *err) {
    const hl_shape *shape = &l->output.shape;
    const int64_t length = shape->dims[shape->rank - 1];
    const int64_t count = (int64_t)hl_shape_bytes(shape) / l->output.strides[shape->rank - 1];
    double squares = 0, worst = 0, peak = 0;
    int64_t worst_at = 0;
    for (int64_t i = 0; i < count; i++) {
        const double got = element(shape->type, gots, i), want = element(shape->type, wants, i);
        const double size = isfinite(want) ? fabs(want) : 0;
        if (l->c->op->usual_size)
            peak = fmax(l->c->op->usual_size(l->c, i / length, i % length), size);
        else if (i % length == 0)
            peak = largest_finite(shape->type, wants, i, length);
        const double gap = isfinite(want) ? fabs(got - want) : 0;
        const double allowed = hl_holds_integers(shape->type)
                                   ? t->steps
                                   : t->own * size + t->peak * peak + t->absolute;
        const double error = !same_class(t, got, want) ? INFINITY : gap > 0 ? gap / allowed : 0;
        squares += gap * gap / (peak * peak);
        worst_at = error > worst ? i : worst_at;
        worst = fmax(worst, error);
    }
    const bool bounds_rms = t->rms > 0 && !hl_holds_integers(shape->type);
    *out_error = fmax(worst, bounds_rms ? sqrt(squares / (double)count) / t->rms : 0);
    if (*out_error <= 1)
        return HL_OK;
    return HL_CASE_FAIL(
        err, HL_INVALID,
        "the error is %.3g times the tolerance; element %lld is %.9g, and the reference has %.9g",
        *out_error, (long long)worst_at, element(shape->type, gots, worst_at),
        element(shape->type, wants, worst_at));
}

hl_status hl_case_compare(const hl_layout *l, const uint8_t *got, const uint8_t *want,
                          hl_case_result *result, hl_error *err) {
    const hl_case_op *op = l->c->op;
    const hl_tolerance t = op->tolerance_of ? op->tolerance_of(l->c) : op->tolerance;
    const uint64_t begin = l->output.offset, end = begin + hl_shape_bytes(&l->output.shape);
    const bool exact = is_exact(&t, l->output.shape.type);
    result->digest = 0xcbf29ce484222325u; // FNV-1a
    for (uint64_t i = 0; i < l->bytes; i++) {
        const bool is_output = i >= begin && i < end,
                   is_weights = i >= l->weights_begin && i < l->weights_end;
        if (got[i] != want[i] && (is_output ? exact : !is_weights))
            return HL_CASE_FAIL(err, HL_INVALID,
                                "byte %lld of the output%s is 0x%02x, and the reference has 0x%02x",
                                (long long)(i - begin), is_output ? "" : ", which lies outside it,",
                                got[i], want[i]);
        if (is_output)
            result->digest = (result->digest ^ got[i]) * 0x100000001b3u;
    }
    return exact ? HL_OK : compare_numbers(l, &t, got + begin, want + begin, &result->error, err);
}
