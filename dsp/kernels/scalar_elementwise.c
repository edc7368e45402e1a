#include "dsp/kernels/scalar_elementwise.h"

#include "dsp/kernels/scalar_math.h"

// The least integer has no opposite, and wraps around to itself.
static int64_t negated_if(bool negative, int64_t x) {
    return negative ? (int64_t)(0 - (uint64_t)x) : x;
}

// Rounds towards zero. The DSP has no instruction for it.
static int64_t quotient(int64_t a, int64_t b) {
    uint64_t rest = (uint64_t)negated_if(a < 0, a), result = 0;
    const uint64_t divisor = (uint64_t)negated_if(b < 0, b);
    if (divisor == 0 || rest < divisor)
        return 0;
    for (int bit = __builtin_clzll(divisor) - __builtin_clzll(rest); bit >= 0; bit--) {
        if (rest >= divisor << bit) {
            rest -= divisor << bit;
            result |= (uint64_t)1 << bit;
        }
    }
    return negated_if((a < 0) != (b < 0), (int64_t)result);
}

static uint64_t power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint64_t result = 1, square = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits != 0; bits /= 2, square *= square)
        result *= bits % 2 ? square : 1;
    return result;
}

int64_t hl_on_integers(uint32_t kind, uint32_t bits, int64_t a, int64_t b) {
    const uint64_t x = (uint64_t)a, y = (uint64_t)b; // These wrap around.
    switch (kind) {
    case HL_ADD:
        return (int64_t)(x + y);
    case HL_SUB:
        return (int64_t)(x - y);
    case HL_MUL:
        return (int64_t)(x * y);
    case HL_DIV:
        return quotient(a, b);
    case HL_MIN:
        return a < b ? a : b;
    case HL_MAX:
        return a > b ? a : b;
    case HL_POW:
        return (int64_t)power(a, b);
    case HL_REMAINDER:
        return b == 0 ? 0 : (int64_t)(x - (uint64_t)quotient(a, b) * y);
    case HL_EQUAL:
        return a == b;
    case HL_LESS:
        return a < b;
    case HL_LESS_EQUAL:
        return a <= b;
    case HL_AND:
        return a & b;
    case HL_OR:
        return a | b;
    case HL_XOR:
        return a ^ b;
    case HL_SHIFT_LEFT:
        return y < bits ? (int64_t)(x << y) : 0;
    default:
        return a >> (y < bits ? y : 63);
    }
}

// clang turns `a < b ? a : b` into an instruction that drops a NaN, so those are looked for first.
double hl_on_floats(uint32_t kind, double a, double b) {
    switch (kind) {
    case HL_ADD:
        return a + b;
    case HL_MUL:
        return a * b;
    case HL_MIN:
        return __builtin_isunordered(a, b) ? a + b : a < b ? a : b;
    case HL_MAX:
        return __builtin_isunordered(a, b) ? a + b : a > b ? a : b;
    case HL_POW:
        return hl_pow(a, b);
    default:
        return hl_fmod(a, b);
    }
}

void hl_unary_scalar(const hl_patch *patch, uint32_t kind, uint32_t type) {
    const size_t bytes = hl_wire_unit_bytes(type);
    const uint8_t *x = patch->x[0];
    uint8_t *y = patch->y;
    for (size_t left = patch->count; left > 0; left--, x += bytes, y += bytes) {
        if (type == HL_WIRE_F32) {
            const double a = *(const float *)x;
            *(float *)y = (float)(kind == HL_EXPM1   ? hl_expm1(a)
                                  : kind == HL_LOG1P ? hl_log1p(a)
                                                     : hl_atan(a));
        } else {
            const int64_t a = hl_integer_at(x, type);
            hl_put_bits(y, bytes,
                        kind == HL_SIGN ? (a > 0) - (a < 0)
                                        : negated_if(kind == HL_NEG || a < 0, a));
        }
    }
}

void hl_binary_scalar(const hl_patch *patch, uint32_t kind, uint32_t type) {
    const size_t bytes = hl_wire_unit_bytes(type),
                 y_bytes = hl_wire_is_comparison(kind) ? 1 : bytes;
    const size_t a_step = patch->repeats[0] ? 0 : bytes, b_step = patch->repeats[1] ? 0 : bytes;
    const uint8_t *a = patch->x[0], *b = patch->x[1];
    uint8_t *y = patch->y;
    for (size_t left = patch->count; left > 0; left--, a += a_step, b += b_step, y += y_bytes) {
        if (type == HL_WIRE_F32)
            *(float *)y = (float)hl_on_floats(kind, *(const float *)a, *(const float *)b);
        else
            hl_put_bits(
                y, y_bytes,
                hl_on_integers(kind, 8 * bytes, hl_integer_at(a, type), hl_integer_at(b, type)));
    }
}
