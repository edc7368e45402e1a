#include "dsp/kernels/depthwise.h"

#include "dsp/kernels/finish_bytes.h"
#include "dsp/kernels/rows.h"

#include "conv_loops.h"

enum { QUARTERS = 4, BAND = 4 };

// Up to four rows of x. One in the padding is a vector of zeros with a step of 0.
typedef struct band {
    const uint8_t *rows[BAND];
    uint32_t steps[BAND];
} band;

// Gives each channel a word with its bytes from the four rows, so that vrmpy takes a column's taps.
HL_INLINE void interleave(hl_vec *restrict out, band b, uint32_t count, uint32_t rows,
                          bool aligned) {
#pragma unroll 4
    for (uint32_t i = 0; i < count; i++, out += QUARTERS) {
        hl_vec v[BAND];
#pragma unroll
        for (uint32_t j = 0; j < BAND; b.rows[j] += b.steps[j], j++)
            v[j] = j >= rows ? v[j - 1] : aligned ? *(const hl_vec *)b.rows[j] : hl_load(b.rows[j]);
        const hl_vec2 upper = Q6_Wb_vshuffoe_VbVb(v[1], v[0]),
                      lower = Q6_Wb_vshuffoe_VbVb(v[3], v[2]);
        const hl_vec2 even = Q6_Wh_vshuffoe_VhVh(Q6_V_lo_W(lower), Q6_V_lo_W(upper));
        const hl_vec2 odd = Q6_Wh_vshuffoe_VhVh(Q6_V_hi_W(lower), Q6_V_hi_W(upper));
        out[0] = Q6_V_lo_W(even);
        out[1] = Q6_V_lo_W(odd);
        out[2] = Q6_V_hi_W(even);
        out[3] = Q6_V_hi_W(odd);
    }
}

// Fills `columns` columns from `first` on, for the filter's rows from `tap` on.
HL_INLINE void stage_band(hl_vec *out, const hl_depthwise_args *a, int32_t tap, int32_t first,
                          int32_t columns) {
    const hl_wire_window *w = a->window;
    const hl_vec zeros = Q6_Vb_vsplat_R((int32_t)a->x.zero);
    const int32_t begin = Q6_R_min_RR(Q6_R_max_RR(-first, 0), columns);
    const int32_t end = Q6_R_max_RR(Q6_R_min_RR((int32_t)a->x.width - first, columns), begin);
    for (int32_t i = 0; i < begin; i++)
        hl_fill(out + i * QUARTERS, QUARTERS, zeros);
    for (int32_t i = end; i < columns; i++)
        hl_fill(out + i * QUARTERS, QUARTERS, zeros);
    band b;
#pragma unroll
    for (int32_t j = 0; j < BAND; j++) {
        const uint32_t row = a->row * (uint32_t)w->strides[0] +
                             (uint32_t)((tap + j) * w->dilations[0] - w->before[0]);
        b.steps[j] = row < a->x.height ? a->x.pixel_stride : 0;
        b.rows[j] = row < a->x.height ? a->x.data + row * a->x.row_stride +
                                            (uint32_t)(first + begin) * a->x.pixel_stride
                                      : (const uint8_t *)&zeros;
    }
    out += begin * QUARTERS;
    if (w->sizes[0] - tap >= BAND)
        interleave(out, b, (uint32_t)(end - begin), BAND, false);
    else if (((uintptr_t)a->x.data | a->x.pixel_stride | a->x.row_stride) % HL_VECTOR_BYTES != 0)
        interleave(out, b, (uint32_t)(end - begin), BAND - 1, false);
    else
        interleave(out, b, (uint32_t)(end - begin), BAND - 1, true);
}

// Neighbouring outputs share the loads of weights. It may compute a few more than are wanted.
static void any_filter(hl_vec *y, const hl_vec *x, const hl_depthwise_args *a, uint32_t outputs,
                       uint32_t columns) {
    enum { TOGETHER = HL_DEPTHWISE_TOGETHER };
    const hl_wire_window window = *a->window;
    const hl_vec *terms = (const hl_vec *)a->terms;
    const int32_t stride = window.strides[1] * QUARTERS;
    for (uint32_t i = 0; i < outputs; i += TOGETHER, x += TOGETHER * stride) {
        const hl_vec *w = a->weights;
        hl_vec sums[TOGETHER * QUARTERS];
        hl_fill(sums, TOGETHER * QUARTERS, Q6_V_vzero());
        for (uint32_t b = 0; b < hl_depthwise_bands(&window); b++) {
            const hl_vec *column = x + b * columns * QUARTERS;
            for (int32_t tap = 0; tap < window.sizes[1];
                 tap++, column += window.dilations[1] * QUARTERS, w += QUARTERS)
#pragma unroll
                for (int32_t j = 0; j < TOGETHER * QUARTERS; j++)
                    sums[j] = Q6_Vw_vrmpyacc_VwVubVb(
                        sums[j], column[j / QUARTERS * stride + j % QUARTERS], w[j % QUARTERS]);
        }
#pragma unroll
        for (uint32_t j = 0; j < TOGETHER * QUARTERS; j++)
            sums[j] = hl_finish_byte(sums[j], terms + 3 * (j % QUARTERS));
#pragma unroll
        for (uint32_t j = 0; j < TOGETHER; j++) {
            const hl_vec *q = sums + j * QUARTERS;
            y[i + j] = Q6_Vub_vsat_VhVh(Q6_Vh_vsat_VwVw(q[3], q[1]), Q6_Vh_vsat_VwVw(q[2], q[0]));
        }
    }
}

void hl_depthwise_u8_hvx(const hl_depthwise_args *a) {
    const hl_wire_window *w = a->window;
    const uint32_t bands = hl_depthwise_bands(w), stride = a->y_stride, channels = a->x.channels;
    hl_vec *results = a->scratch, *staged = results + hl_depthwise_stretch(a->width);
    for (uint32_t at = 0; at < a->width; at += HL_DEPTHWISE_OUTPUTS) {
        const uint32_t outputs = hl_min_u32(a->width - at, HL_DEPTHWISE_OUTPUTS),
                       columns = hl_depthwise_columns(w, outputs);
        for (uint32_t b = 0; b < bands; b++)
            stage_band(staged + b * columns * QUARTERS, a, (int32_t)b * BAND,
                       (int32_t)at * w->strides[1] - w->before[1], (int32_t)columns);
        uint8_t *y = a->y + at * stride;
        const bool three = bands == 1 && w->sizes[1] == 3;
        const bool direct = three && ((uintptr_t)y | stride | channels) % HL_VECTOR_BYTES == 0;
        const hl_vec *taps[] = {staged, staged + w->dilations[1] * QUARTERS,
                                staged + w->dilations[1] * 2 * QUARTERS};
        if (three)
            loop_depthwise_3(outputs, direct ? y : (uint8_t *)results,
                             direct ? stride : HL_VECTOR_BYTES, taps, w->strides[1], a->weights,
                             (const hl_vec *)a->terms);
        else
            any_filter(results, staged, a, outputs, columns);
        if (!direct)
            hl_copy_rows_hvx(y, stride, (const uint8_t *)results, HL_VECTOR_BYTES, channels,
                             outputs);
    }
}

// The sums of four neighbouring outputs, the first of whose windows starts at `left`.
HL_INLINE void sum_four(hl_vec *out, const hl_depthwise_args *a, int32_t left, bool checked) {
    const hl_wire_window w = *a->window;
    const hl_image x = a->x;
    const hl_vec *weights = (const hl_vec *)a->weights + 2, zeros = hl_splat_h(x.zero);
    const hl_vec2 start = Q6_W_vcombine_VV(weights[-1], weights[-2]);
    hl_vec2 sums[4] = {start, start, start, start};
    uint32_t row = a->row * (uint32_t)w.strides[0] - (uint32_t)w.before[0];
    for (int32_t i = 0; i < w.sizes[0]; i++, row += (uint32_t)w.dilations[0]) {
        for (int32_t j = 0; j < w.sizes[1]; j++, weights++) {
#pragma unroll
            for (int32_t k = 0; k < 4; k++) {
                const uint32_t column = (uint32_t)(left + j * w.dilations[1] + k * w.strides[1]);
                const uint8_t *pixel = x.data + row * x.row_stride + column * x.pixel_stride;
                const bool padded = checked && (row >= x.height || column >= x.width);
                sums[k] = Q6_Ww_vmpyacc_WwVhVuh(sums[k], *weights,
                                                hl_load(padded ? (const uint8_t *)&zeros : pixel));
            }
        }
    }
#pragma unroll
    for (int32_t k = 0; k < 4; k++) {
        const hl_vec2 in_order = Q6_W_vshuff_VVR(Q6_V_hi_W(sums[k]), Q6_V_lo_W(sums[k]), -4);
        out[2 * k] = Q6_V_lo_W(in_order);
        out[2 * k + 1] = Q6_V_hi_W(in_order);
    }
}

void hl_depthwise_u16_hvx(const hl_depthwise_args *a) {
    const hl_wire_window *w = a->window;
    const int32_t top = (int32_t)a->row * w->strides[0] - w->before[0];
    const bool rows_inside =
        top >= 0 && top + (w->sizes[0] - 1) * w->dilations[0] < (int32_t)a->x.height;
    for (uint32_t at = 0; at < a->width; at += 4) {
        const int32_t left = (int32_t)at * w->strides[1] - w->before[1];
        hl_vec sums[2 * 4];
        if (rows_inside && left >= 0 && (uint32_t)left + hl_depthwise_columns(w, 4) <= a->x.width)
            sum_four(sums, a, left, false);
        else
            sum_four(sums, a, left, true);
        hl_finish_hvx(&a->finish, a->y + at * a->y_stride, a->y_stride, sums, a->terms, 2,
                      hl_min_u32(a->width - at, 4), a->x.channels);
    }
}
