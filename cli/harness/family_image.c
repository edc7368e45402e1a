// The cases of ops on images.
#include "cli/harness/family.h"

const hl_case_op hl_image_family[] = {
    {.name = NULL},
};
