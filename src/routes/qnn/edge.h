// Numbers on their way into QNN, which has no floats wider than FP16 and no integers wider than 32
// bits.
#ifndef HL_QNN_EDGE_H
#define HL_QNN_EDGE_H

#include "src/routes/qnn/model.h"

#define QN_GREATEST_HALF 65504.0f

// Converts dense numbers. Gives false if one did not fit: a finite float then becomes the nearest
// finite one, and an integer is lost.
bool qn_narrow(void *y, qn_type y_type, const void *x, hl_type x_type, size_t count);

// Between a tensor of QNN's and the memory of a load or a store. A coded one is quantised from
// floats, or holds integers of its own width, made unsigned. The first gives what qn_narrow does.
bool qn_encode(void *y, const qn_form *form, const void *x, hl_type x_type);
void qn_decode(void *y, hl_type y_type, const void *x, const qn_form *form);

// Whether FP16 numbers include the greatest, an infinity or a NaN, as they do after an overflow.
bool qn_any_extreme(const uint16_t *halves, size_t count);

#endif
