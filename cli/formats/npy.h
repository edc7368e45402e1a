// NumPy's .npy files. The functions that can fail say why, and give the exit status.
#ifndef HL_CLI_FORMATS_NPY_H
#define HL_CLI_FORMATS_NPY_H

#include "cli/formats/file.h"
#include "cli/formats/ndarray.h"

bool hl_is_npy(const hl_file *file);

// Takes either byte order, and Fortran's order as well as C's.
int hl_npy_decode(const hl_file *file, hl_ndarray *out_array);

// The file is replaced whole or not at all.
int hl_npy_write(const char *path, const hl_ndarray *array);

#endif
