// The rare functions, for which the DSP has no library. They take and give float32 values, and work
// in float64, so the error is below one unit in the last place. Special cases are those of C.
#ifndef HL_KERNELS_SCALAR_MATH_H
#define HL_KERNELS_SCALAR_MATH_H

double hl_expm1(double x);
double hl_log1p(double x);
double hl_atan(double x);
double hl_pow(double x, double y);
double hl_fmod(double x, double y); // Exact.

#endif
