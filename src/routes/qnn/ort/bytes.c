#include "src/routes/qnn/model.h"

// Gives way to that of model.c.
__attribute__((weak)) size_t qn_bytes(const qn_form *form) {
    static const uint8_t bits[] = {0, 32, 8, 8, 16, 16, 32, 64, 0, 8, 16, [QN_U4] = 4, 4};
    size_t count = 1;
    for (uint32_t i = 0; i < form->rank; i++)
        count *= (size_t)form->dims[i];
    return (count * bits[form->type] + 7) / 8;
}
