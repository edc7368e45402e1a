// Usage: ggml_types decode|encode TYPE...
// Converts from or to each type on Hexlift0 and on ggml's CPU, and prints for each how many numbers
// or bytes it compared, and how many of them differ.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ggml-alloc.h"
#include "ggml-backend.h"

enum { ROWS = 24, LENGTH = 768, COUNT = ROWS * LENGTH, BLOCK = 32 };

static float x[COUNT], got[COUNT], want[COUNT];

static bool convert(ggml_backend_t backend, void *y, enum ggml_type to, enum ggml_type from) {
    struct ggml_context *context =
        ggml_init((struct ggml_init_params){.mem_size = 1 << 20, .no_alloc = true});
    struct ggml_tensor *input = ggml_new_tensor_2d(context, from, LENGTH, ROWS);
    struct ggml_tensor *output = ggml_cast(context, input, to);
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, output);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, backend);
    ggml_backend_tensor_set(input, x, 0, ggml_nbytes(input));
    const bool ok = ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS;
    ggml_backend_tensor_get(output, y, 0, ggml_nbytes(output));
    ggml_backend_buffer_free(buffer);
    ggml_free(context);
    return ok;
}

// Any bytes are blocks. A scale that is not finite gives NaN here, and maybe an infinity in ggml.
// The DSP has no denormal numbers.
static bool decode(ggml_backend_t backend, enum ggml_type type) {
    for (size_t i = 0; i < COUNT * sizeof *x; i++)
        ((unsigned char *)x)[i] = (unsigned char)(lrand48() >> 8);
    ggml_get_type_traits(type)->to_float(x, want, COUNT);
    if (!convert(backend, got, GGML_TYPE_F32, type))
        return false;
    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += isfinite(want[i]) ? got[i] != want[i] && (got[i] != 0 || isnormal(want[i]))
                                   : isfinite(got[i]);
    printf("%s %d %d\n", ggml_type_name(type), COUNT, wrong);
    return true;
}

// Blocks of many sizes. Some have elements halfway between codes, or next to halfway, peaks of
// both signs, or zeros of both signs.
static void make_numbers(void) {
    for (int block = 0; block < COUNT / BLOCK; block++) {
        const int kind = block % 8, exponent = (int)(lrand48() % 30) - 24;
        const int steps = (int[]){16, 30, 32, 62, 254}[lrand48() % 5];
        const float size = ldexpf(kind == 1 ? 1 : (float)(1 + drand48()), exponent);
        for (float *y = x + block * BLOCK; y < x + (block + 1) * BLOCK; y++) {
            const float any = (float)(2 * drand48() - 1);
            const float tie = roundf(fminf(1.2f * fabsf(any), 1) * (float)steps);
            *y = size * (kind == 0   ? copysignf(0, any) * (float)(block % 16)
                         : kind <= 3 ? copysignf(tie, any)
                         : kind == 4 ? tie
                         : kind == 5 ? ldexpf(any, -(int)(lrand48() % 140))
                                     : any);
        }
    }
}

static bool encode(ggml_backend_t backend, ggml_backend_t cpu, enum ggml_type type) {
    make_numbers();
    if (!convert(backend, got, type, GGML_TYPE_F32) || !convert(cpu, want, type, GGML_TYPE_F32))
        return false;
    const size_t bytes = ggml_row_size(type, COUNT);
    int wrong = 0;
    for (size_t i = 0; i < bytes; i++) {
        // Where an IQ4_NL block is all zeros, ggml leaves the codes of the one before.
        const size_t start = i - i % ggml_type_size(type);
        if (type != GGML_TYPE_IQ4_NL || i < start + 2 || ((const uint16_t *)want)[start / 2] != 0)
            wrong += ((const char *)got)[i] != ((const char *)want)[i];
    }
    printf("%s %zu %d\n", ggml_type_name(type), bytes, wrong);
    return true;
}

static enum ggml_type type_named(const char *name) {
    enum ggml_type type = 0;
    while (type < GGML_TYPE_COUNT &&
           (!ggml_type_name(type) || strcmp(ggml_type_name(type), name) != 0))
        type++;
    return type;
}

int main(int argc, char **argv) {
    ggml_backend_load_all_from_path(HOSTS);
    ggml_backend_t backend = ggml_backend_init_by_name("Hexlift0", NULL);
    ggml_backend_t cpu = ggml_backend_init_by_name("CPU", NULL);
    bool ok = backend && cpu;
    srand48(1);
    for (int i = 2; ok && i < argc; i++) {
        const enum ggml_type type = type_named(argv[i]);
        ok = type < GGML_TYPE_COUNT &&
             (strcmp(argv[1], "decode") == 0 ? decode(backend, type) : encode(backend, cpu, type));
    }
    ggml_backend_free(backend);
    ggml_backend_free(cpu);
    return ok ? 0 : 1;
}
