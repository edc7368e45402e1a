#include "dsp/kernels/scalar_math.h"

#include <stdbool.h>

#include "dsp/kernels/f64.h"

#define INFINITE __builtin_inf()
#define NOT_A_NUMBER __builtin_nan("")
#define LN_2 0.6931471805599453
#define ROOT_2 1.4142135623730951
#define QUARTER_PI 0.7853981633974483

// x + s * x^3 / 3 + x^5 / 5 + s * x^7 / 7 ..., which is atanh for s = 1, and atan for s = -1.
static double odd_series(double x, double s) {
    static const double inverses[] = {1.0 / 21, 1.0 / 19, 1.0 / 17, 1.0 / 15, 1.0 / 13, 1.0 / 11,
                                      1.0 / 9,  1.0 / 7,  1.0 / 5,  1.0 / 3,  1};
    const double square = s * x * x;
    double sum = 0;
    for (unsigned i = 0; i < sizeof inverses / sizeof *inverses; i++)
        sum = sum * square + inverses[i];
    return sum * x;
}

// e^x - 1, for x within ln(2) / 2 of 0.
static double small_expm1(double x) {
    static const double inverses[] = {1.0 / 362880, 1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120,
                                      1.0 / 24,     1.0 / 6,     1.0 / 2,    1};
    double sum = 0;
    for (unsigned i = 0; i < sizeof inverses / sizeof *inverses; i++)
        sum = sum * x + inverses[i];
    return sum * x;
}

static double exponential(double x) {
    if (!(__builtin_fabs(x) < 200)) // Far beyond float32 either way.
        return x < 0 ? 0 : x + INFINITE;
    const int32_t power = (int32_t)(x * (1 / LN_2) + __builtin_copysign(0.5, x));
    return hl_f64_scaled(1 + small_expm1(x - power * LN_2), power);
}

// log(1 + x), for 1 + x within a factor of sqrt(2) of 1.
static double small_log1p(double x) {
    return 2 * odd_series(x * hl_f64_reciprocal(2 + x), 1);
}

static double logarithm(double x) {
    if (!(x > 0 && x < INFINITE))
        return x == 0 ? -INFINITE : x < 0 ? NOT_A_NUMBER : x;
    const int32_t power = hl_f64_exponent(x * ROOT_2);
    return small_log1p(hl_f64_scaled(x, -power) - 1) + power * LN_2;
}

double hl_expm1(double x) {
    return __builtin_fabs(x) < LN_2 / 2 ? small_expm1(x) : exponential(x) - 1;
}

double hl_log1p(double x) {
    return __builtin_fabs(x) < 0.25 ? small_log1p(x) : logarithm(1 + x);
}

double hl_atan(double x) {
    if (__builtin_isnan(x))
        return x;
    const double a = __builtin_fabs(x) > 1e20 ? 1e20 : __builtin_fabs(x);
    const double angle = a < ROOT_2 - 1 ? odd_series(a, -1)
                         : a > ROOT_2 + 1
                             ? 2 * QUARTER_PI - odd_series(hl_f64_reciprocal(a), -1)
                             : QUARTER_PI + odd_series((a - 1) * hl_f64_reciprocal(a + 1), -1);
    return __builtin_copysign(angle, x);
}

double hl_pow(double x, double y) {
    const double size = __builtin_fabs(x);
    const bool huge = __builtin_fabs(y) >= 0x1p24; // Such a float32 is an even integer.
    if (y == 0 || x == 1 || (size == 1 && huge))
        return 1;
    const bool whole = huge || y == (int32_t)y, odd = !huge && whole && (int32_t)y % 2 != 0;
    if (x < 0 && size < INFINITE && !whole)
        return NOT_A_NUMBER;
    const double power = exponential(y * logarithm(size));
    return odd ? __builtin_copysign(power, x) : power;
}

// Long division, with one exact subtraction for each bit of the quotient that is set.
double hl_fmod(double x, double y) {
    const double divisor = __builtin_fabs(y);
    double rest = __builtin_fabs(x);
    if (!(rest < INFINITE && divisor > 0))
        return NOT_A_NUMBER;
    while (rest >= divisor) {
        const double multiple =
            hl_f64_scaled(divisor, hl_f64_exponent(rest) - hl_f64_exponent(divisor));
        rest -= multiple > rest ? multiple * 0.5 : multiple;
    }
    return __builtin_copysign(rest, x);
}
