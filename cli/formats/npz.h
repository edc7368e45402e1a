// NumPy's .npz files: zip archives of .npy files, stored or deflated.
#ifndef HL_CLI_FORMATS_NPZ_H
#define HL_CLI_FORMATS_NPZ_H

#include "cli/formats/file.h"
#include "cli/formats/ndarray.h"

bool hl_is_npz(const hl_file *file);

// Reads the array for one of a model's `count` inputs: the one with its name, or if the file has
// just `count` arrays that were saved with no names, the one at its position. A lone array may have
// any name. An array may have up to 1 GiB. Gives the exit status.
int hl_npz_decode(const hl_file *file, const char *name, size_t position, size_t count,
                  hl_ndarray *out_array);

#endif
