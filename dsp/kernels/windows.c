// A window is made of runs that lie together in x. Each run is copied for all outputs in turn, in
// whole vectors. What they write past its end is overwritten by the next run, or never read.
#include "dsp/kernels/windows.h"

#include "dsp/kernels/hvx.h"

HL_INLINE void put(uint8_t *to, uint32_t plane_stride, const uint8_t *from, uint32_t unit) {
    const hl_vec first = hl_load(from);
    if (unit == 1) {
        hl_store(to, first);
        return;
    }
    const hl_vec second = hl_load(from + HL_VECTOR_BYTES);
    hl_store(to, Q6_Vb_vpacke_VhVh(second, first));
    hl_store(to + plane_stride, Q6_Vb_vpacko_VhVh(second, first));
}

// `length` elements for each of `count` outputs, which are `step` bytes apart in x.
HL_INLINE void copy(hl_planes to, const uint8_t *from, uint32_t step, uint32_t length,
                    uint32_t count, uint32_t unit) {
    for (uint32_t at = 0; at < length; at += HL_VECTOR_BYTES) {
        uint8_t *restrict y = to.data + at;
        const uint8_t *restrict x = from + at * unit;
        for (uint32_t i = 0; i < count; i++, y += to.pitch, x += step)
            put(y, to.plane_stride, x, unit);
    }
}

HL_INLINE void fill(hl_planes to, uint32_t zero, uint32_t length, uint32_t count, uint32_t unit) {
#pragma unroll
    for (uint32_t plane = 0; plane < unit; plane++) {
        const hl_vec bytes = Q6_Vb_vsplat_R((int32_t)(zero >> 8 * plane));
        for (uint32_t at = 0; at < length; at += HL_VECTOR_BYTES)
            for (uint32_t i = 0; i < count; i++)
                hl_store(to.data + plane * to.plane_stride + i * to.pitch + at, bytes);
    }
}

HL_INLINE hl_planes moved(hl_planes p, uint32_t rows, uint32_t elements) {
    p.data += rows * p.pitch + elements;
    return p;
}

// A run of `pixels` from column `first`, which lies partly or wholly in the padding.
HL_INLINE void copy_edge(hl_planes to, const hl_image *x, const uint8_t *row, int32_t first,
                         int32_t pixels, uint32_t unit) {
    const int32_t begin = Q6_R_min_RR(Q6_R_max_RR(-first, 0), pixels);
    const int32_t end = Q6_R_max_RR(Q6_R_min_RR((int32_t)x->width - first, pixels), begin);
    fill(to, x->zero, (uint32_t)begin * x->channels, 1, unit);
    copy(moved(to, 0, (uint32_t)begin * x->channels),
         row + (uint32_t)(first + begin) * x->pixel_stride, 0,
         (uint32_t)(end - begin) * x->channels, 1, unit);
    fill(moved(to, 0, (uint32_t)end * x->channels), x->zero, (uint32_t)(pixels - end) * x->channels,
         1, unit);
}

HL_INLINE void copy_run(hl_planes to, const hl_image *x, const uint8_t *row, int32_t first,
                        int32_t stride, int32_t pixels, uint32_t count, uint32_t unit) {
    for (; count > 0 && first < 0; count--, first += stride, to = moved(to, 1, 0))
        copy_edge(to, x, row, first, pixels, unit);
    for (int32_t last = first + ((int32_t)count - 1) * stride;
         count > 0 && last + pixels > (int32_t)x->width; last -= stride)
        copy_edge(moved(to, --count, 0), x, row, last, pixels, unit);
    if (count > 0)
        copy(to, row + (uint32_t)first * x->pixel_stride, (uint32_t)stride * x->pixel_stride,
             (uint32_t)pixels * x->channels, count, unit);
}

HL_INLINE void gather(hl_planes to, const hl_image x, const hl_wire_window w, uint32_t row,
                      uint32_t column, uint32_t count, uint32_t unit) {
    const int32_t pixels =
        w.dilations[1] == 1 && x.pixel_stride == x.channels * unit ? w.sizes[1] : 1;
    const int32_t left = (int32_t)column * w.strides[1] - w.before[1];
    int32_t source = (int32_t)row * w.strides[0] - w.before[0];
    for (int32_t i = 0; i < w.sizes[0]; i++, source += w.dilations[0]) {
        if ((uint32_t)source >= x.height) {
            fill(to, x.zero, (uint32_t)w.sizes[1] * x.channels, count, unit);
            to = moved(to, 0, (uint32_t)w.sizes[1] * x.channels);
            continue;
        }
        for (int32_t j = 0; j < w.sizes[1];
             j += pixels, to = moved(to, 0, (uint32_t)pixels * x.channels))
            copy_run(to, &x, x.data + (uint32_t)source * x.row_stride, left + j * w.dilations[1],
                     w.strides[1], pixels, count, unit);
    }
}

void hl_gather_windows_hvx(hl_planes to, const hl_image *x, const hl_wire_window *window,
                           uint32_t row, uint32_t column, uint32_t count) {
    if (x->unit_bytes == 1)
        gather(to, *x, *window, row, column, count, 1);
    else
        gather(to, *x, *window, row, column, count, 2);
}

HL_INLINE hl_vec load(const uint8_t *address, bool aligned) {
    return aligned ? *(const hl_vec *)address : hl_load(address);
}

// The sums of 8 rows, each spread over 4 lanes. `ones` has a 1 for each byte of the last vector.
HL_INLINE hl_vec sum_eight(const uint8_t *rows, uint32_t pitch, uint32_t last, hl_vec ones,
                           bool aligned) {
    hl_vec sums[8];
#pragma unroll
    for (uint32_t i = 0; i < 8; i++)
        sums[i] = Q6_Vuw_vrmpy_VubVub(load(rows + i * pitch + last, aligned), ones);
    for (uint32_t at = 0; at < last; at += HL_VECTOR_BYTES)
#pragma unroll
        for (uint32_t i = 0; i < 8; i++)
            sums[i] = Q6_Vuw_vrmpyacc_VuwVubRub(sums[i], load(rows + i * pitch + at, aligned),
                                                0x01010101);
    return hl_fold_all(sums, 8, hl_sum_w, 4);
}

HL_INLINE void row_terms(hl_vec *terms, const uint8_t *rows, uint32_t pitch, uint32_t count,
                         uint32_t depth, uint32_t zeros, bool aligned) {
    const uint32_t last = (depth - 1) / HL_VECTOR_BYTES * HL_VECTOR_BYTES;
    const hl_vec ones = Q6_V_vand_QR(hl_first_bytes(depth - last), 0x01010101);
    for (uint32_t first = 0; first < count; first += HL_WORDS, terms++) {
        hl_vec eighths[4];
        hl_fill(eighths, 4, Q6_V_vzero());
#pragma unroll
        for (uint32_t i = 0; i < 4; i++)
            if (first + 8 * i < count)
                eighths[i] = sum_eight(rows + (first + 8 * i) * pitch, pitch, last, ones, aligned);
        const hl_vec negated = Q6_Vw_vsub_VwVw(Q6_V_vzero(), hl_fold_all(eighths, 4, hl_sum_w, 4));
        terms[0] = Q6_Vw_vmpyi_VwRub(negated, Q6_R_vsplatb_R((int32_t)zeros));
        terms[HL_FILTER_MOST_PIXELS / HL_WORDS] =
            Q6_Vw_vmpyi_VwRub(negated, Q6_R_vsplatb_R((int32_t)zeros >> 8));
    }
}

void hl_row_terms_hvx(int32_t *terms, const uint8_t *rows, uint32_t pitch, uint32_t count,
                      uint32_t depth, uint32_t zeros) {
    if (((uintptr_t)rows | pitch) % HL_VECTOR_BYTES == 0)
        row_terms((hl_vec *)terms, rows, pitch, count, depth, zeros, true);
    else
        row_terms((hl_vec *)terms, rows, pitch, count, depth, zeros, false);
}
