#include "src/routes/hvx/filters.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_EXACT = 255 };

// The integers may be up to three roundings of a float away.
static bool is_integer(double number, int peak) {
    return fabs(number - rint(number)) <= 4e-7 * peak;
}

// The least integer that the row's peak can be, or 0. A weight that ruled one out mostly rules out
// the next too, so it is tried first.
static int find_peak_integer(const float *w, uint32_t depth, double peak) {
    uint32_t witness = 0;
    for (int integer = 1; integer <= MOST_EXACT; integer++) {
        const double factor = integer / peak;
        if (!is_integer(w[witness] * factor, integer))
            continue;
        uint32_t k = 0;
        while (k < depth && is_integer(w[k] * factor, integer))
            k++;
        if (k == depth)
            return integer;
        witness = k;
    }
    return 0;
}

static void put_row(hl_filter *f, uint32_t row, const float *w, double factor) {
    int16_t *values = f->values + (size_t)row * f->depth;
    f->scales[row] = 1 / factor;
    for (uint32_t k = 0; k < f->depth; k++) {
        values[k] = (int16_t)lrint(w[k] * factor);
        f->least = values[k] < f->least ? values[k] : f->least;
        f->greatest = values[k] > f->greatest ? values[k] : f->greatest;
    }
}

static void convert_row(hl_filter *f, uint32_t row, const float *w, double most_sum) {
    double peak = 0, sum = 0;
    for (uint32_t k = 0; k < f->depth; k++) {
        peak = fabsf(w[k]) > peak ? fabsf(w[k]) : peak;
        sum += fabsf(w[k]);
    }
    f->scales[row] = isfinite(sum) ? 0 : NAN;
    if (peak == 0 || !isfinite(sum))
        return;
    const int integer = find_peak_integer(w, f->depth, peak);
    f->exact &= integer > 0;
    put_row(f, row, w,
            integer > 0 ? integer / peak
                        : fmin((double)HL_FIXED_GREATEST / peak, (most_sum - f->depth) / sum));
}

static bool start_filter(hl_filter *f, uint32_t rows, uint32_t depth) {
    *f = (hl_filter){.rows = rows,
                     .depth = depth,
                     .values = hl_zeroed((size_t)rows * depth, sizeof *f->values),
                     .scales = hl_zeroed(rows, sizeof *f->scales),
                     .exact = true};
    return f->values && f->scales;
}

bool hl_filter_from_floats(hl_filter *filter, const float *w, uint32_t rows, uint32_t depth,
                           double most_sum) {
    const bool ok = start_filter(filter, rows, depth);
    for (uint32_t row = 0; ok && row < rows; row++)
        convert_row(filter, row, w + (size_t)row * depth, most_sum);
    return ok;
}

bool hl_filter_from_bytes(hl_filter *filter, const float *w, uint32_t rows, uint32_t depth) {
    const bool ok = start_filter(filter, rows, depth);
    for (uint32_t row = 0; ok && row < rows; row++)
        put_row(filter, row, w + (size_t)row * depth, 1);
    return ok;
}

void hl_filter_release(hl_filter *filter) {
    free(filter->values);
    free(filter->scales);
}

static hl_tensor *allocate(uint64_t bytes) {
    return hl_tensor_allocate(&(hl_shape){HL_U8, 1, {(int64_t)bytes}});
}

static hl_tensor *sealed(hl_tensor *tensor) {
    if (tensor)
        hl_tensor_seal(tensor);
    return tensor;
}

// Small integers would lie in the low plane alone, whose product with floats' low plane is left
// out.
static void fill_both_planes(hl_filter *f, uint32_t row) {
    int16_t *values = f->values + (size_t)row * f->depth;
    int peak = 1;
    for (uint32_t k = 0; k < f->depth; k++)
        peak = abs(values[k]) > peak ? abs(values[k]) : peak;
    const int factor = HL_FIXED_GREATEST / peak;
    f->scales[row] /= factor;
    for (uint32_t k = 0; k < f->depth; k++)
        values[k] = (int16_t)(values[k] * factor);
}

hl_tensor *hl_pack_tiles(hl_filter *f, uint32_t set, hl_wire_filter *out_params) {
    const uint32_t planes = out_params->w_planes = f->greatest - f->least <= UINT8_MAX ? 1 : 2;
    const int32_t zero = planes == 1 ? -f->least : HL_FIXED_ZERO;
    const size_t tiles = hl_ceil_div(set, HL_FILTER_COLUMNS),
                 plane_bytes = hl_filter_tile_bytes(f->depth, 1);
    out_params->w_zero = (uint32_t)zero;
    hl_tensor *packed = allocate(f->rows / set * tiles * planes * plane_bytes);
    for (uint32_t row = 0; packed && row < f->rows; row++) {
        const uint32_t column = row % set % HL_FILTER_COLUMNS;
        const int16_t *values = f->values + (size_t)row * f->depth;
        uint8_t *plane = packed->data +
                         (row / set * tiles + row % set / HL_FILTER_COLUMNS) * planes * plane_bytes;
        if (planes == 2)
            fill_both_planes(f, row);
        for (uint32_t shift = 0; shift < 8 * planes; shift += 8, plane += plane_bytes) {
            int32_t sum = -(zero >> shift & 255) * (int32_t)f->depth;
            for (uint32_t k = 0; k < f->depth; k++)
                sum += plane[hl_filter_byte_at(column, k)] = (uint8_t)((values[k] + zero) >> shift);
            ((int32_t *)plane)[column] = sum;
        }
    }
    return sealed(packed);
}

hl_tensor *hl_pack_depthwise(const hl_filter *f, const hl_wire_window *window, uint32_t x_type,
                             int32_t x_zero) {
    const uint32_t lanes = HL_VECTOR_BYTES / hl_wire_unit_bytes(x_type),
                   columns = (uint32_t)window->sizes[1];
    const size_t slice_bytes = hl_depthwise_slice_bytes(window, x_type);
    hl_tensor *packed = allocate(hl_ceil_div(f->rows, lanes) * slice_bytes);
    for (uint32_t row = 0; packed && row < f->rows; row++) {
        uint8_t *slice = packed->data + row / lanes * slice_bytes;
        const size_t lane = row % lanes;
        for (size_t tap = 0; tap < f->depth; tap++) {
            const int16_t value = f->values[(size_t)row * f->depth + tap];
            if (x_type == HL_WIRE_U8) {
                const size_t vector = (tap / columns / 4 * columns + tap % columns) * 4 + lane % 4;
                slice[vector * HL_VECTOR_BYTES + lane / 4 * 4 + tap / columns % 4] = (uint8_t)value;
            } else {
                ((int16_t *)slice)[(2 + tap) * lanes + lane] = value;
                ((uint32_t *)slice)[lane % 2 * HL_FILTER_COLUMNS + lane / 2] -=
                    (uint32_t)value * (uint32_t)x_zero;
            }
        }
    }
    return sealed(packed);
}

// The factor has 15 bits, so its error is below 2^-15 of what the bias leaves to the sum. Rounding
// the product costs 2^-(shift + 1) of a step. Both come to an eighth at most.
enum { MOST_BYTE_BIAS = 3800, LEAST_BYTE_SHIFT = 2, MOST_BYTE_SHIFT = 18 };

bool hl_can_finish_bytes(const hl_channel_terms *channels, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (!(channels[i].scale < ldexp(1, -LEAST_BYTE_SHIFT) &&
              fabs(channels[i].bias) < (double)MOST_BYTE_BIAS))
            return false;
    return true;
}

uint32_t hl_fraction_bits(const hl_channel_terms *channels, uint32_t count) {
    uint32_t bits = 8;
    for (uint32_t i = 0; i < count; i++)
        while (bits > 2 && ldexp(fabs(channels[i].bias) + UINT16_MAX, (int)bits) >= 0x1p28)
            bits--;
    return bits;
}

static void put_terms(hl_filter_terms *terms, uint32_t lane, hl_channel_terms c,
                      const hl_terms_layout *layout, int32_t start) {
    int exponent = -MOST_BYTE_SHIFT;
    const double significand = c.scale > 0 && isfinite(c.scale) ? frexp(c.scale, &exponent) : 0;
    terms->factors[lane] = (int32_t)hl_saturate(rint(ldexp(significand, 31)), HL_I32);
    terms->shifts[lane] = -exponent - 8 * (int32_t)layout->top_level;
    if (layout->kind == HL_FINISH_BYTES) {
        const int shift = -exponent < MOST_BYTE_SHIFT ? -exponent : MOST_BYTE_SHIFT;
        const double factor = fmin(rint(ldexp(c.scale, 15 + shift)), INT16_MAX);
        terms->factors[lane] = (int32_t)factor << 16;
        terms->shifts[lane] = shift;
        terms->biases[lane] = (int32_t)hl_saturate(
            rint(ldexp(c.bias + 0.5, shift) + ldexp(start * factor, -15)), HL_I32);
    } else if (layout->kind == HL_FINISH_CODES) {
        terms->shifts[lane] -= (int32_t)layout->fraction_bits;
        terms->biases[lane] =
            (int32_t)hl_saturate(rint(ldexp(c.bias + 0.5, (int)layout->fraction_bits)), HL_I32);
    } else {
        terms->shifts[lane] = isfinite(c.scale) ? terms->shifts[lane] : -HL_EXPONENT_NAN;
        terms->biases[lane] = (int32_t)hl_f32_bits((float)c.bias);
    }
}

hl_tensor *hl_pack_terms(const hl_channel_terms *channels, uint32_t count,
                         const hl_terms_layout *layout) {
    const size_t padded = hl_round_up(layout->set, layout->lanes);
    hl_tensor *packed =
        allocate(count / layout->set * padded / HL_FILTER_COLUMNS * sizeof(hl_filter_terms));
    for (uint32_t i = 0; packed && i < count; i++) {
        size_t at = i / layout->set * padded + i % layout->set;
        if (layout->lanes == HL_VECTOR_BYTES)
            at = at - at % HL_VECTOR_BYTES + at % 4 * HL_FILTER_COLUMNS + at % HL_VECTOR_BYTES / 4;
        put_terms((hl_filter_terms *)packed->data + at / HL_FILTER_COLUMNS, at % HL_FILTER_COLUMNS,
                  channels[i], layout, layout->starts ? layout->starts[i] : 0);
    }
    return sealed(packed);
}
