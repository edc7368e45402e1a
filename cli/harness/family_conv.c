// The cases of convolutions.
#include "cli/harness/family.h"

const hl_case_op hl_conv_family[] = {
    {.name = NULL},
};
