// A libFuzzer target for the reader of .npy files. It prints each refusal, so run it with
// -close_fd_mask=2.
#include "cli/formats/npy.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    const hl_file file = {"input", memcpy(hl_allocate(bytes + 1, 1), data, bytes), bytes};
    hl_ndarray array;
    if (hl_is_npy(&file) && hl_npy_decode(&file, &array) == HL_EXIT_OK) {
        require(hl_dtype_name(array.type) && array.count < bytes / array.type.bytes,
                "it has more elements than its file");
        hl_describe_dims(&array.dims);
        double misfit;
        hl_ndarray_convert(&array, bytes % 2 ? HL_DTYPE_F32 : HL_DTYPE_U8, &misfit);
        free(array.data);
    }
    free(file.data);
    return 0;
}
