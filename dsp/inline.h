#ifndef HL_DSP_INLINE_H
#define HL_DSP_INLINE_H

// For functions that are templates: their constant arguments must fold away.
#define HL_INLINE static inline __attribute__((always_inline))

#endif
