// The routines that clang calls on Hexagon, and for which it ships no library.
#include <stddef.h>
#include <stdint.h>

#include "dsp/runtime/firmware.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the compiler chose these names.
uint32_t __hexagon_udivsi3(uint32_t a, uint32_t b);
uint32_t __hexagon_umodsi3(uint32_t a, uint32_t b);
void __hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *to, const void *from, size_t n);

// Takes one step per bit of the quotient.
uint32_t __hexagon_udivsi3(uint32_t a, uint32_t b) {
    if (a < b)
        return 0;
    if (b <= 1)
        return a;
    uint32_t quotient = 0;
    for (int bit = __builtin_clz(b) - __builtin_clz(a); bit >= 0; bit--) {
        if (a >= b << bit) {
            a -= b << bit;
            quotient |= 1u << bit;
        }
    }
    return quotient;
}

uint32_t __hexagon_umodsi3(uint32_t a, uint32_t b) {
    return a - __hexagon_udivsi3(a, b) * b;
}

void __hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void *to, const void *from, size_t n) {
    memcpy(to, from, n);
}
// NOLINTEND(bugprone-reserved-identifier)
