// HL_FINISH_BYTES, for kernels to inline.
#ifndef HL_KERNELS_FINISH_BYTES_H
#define HL_KERNELS_FINISH_BYTES_H

#include "dsp/kernels/hvx.h"

// `terms` is an hl_filter_terms. The caller saturates each word to a byte.
HL_INLINE hl_vec hl_finish_byte(hl_vec sums, const hl_vec *terms) {
    return Q6_Vw_vasr_VwVw(Q6_Vw_vadd_VwVw_sat(hl_mul_q31_coarse(sums, terms[0]), terms[2]),
                           terms[1]);
}

#endif
