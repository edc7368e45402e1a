// What the C tests share: a backend with one buffer, and a graph that is being built on it.
#ifndef HL_TESTS_FIXTURE_H
#define HL_TESTS_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "hexlift/hexlift.h"

enum { FIXTURE_BYTES = 4 << 20 };

#define SHAPE(type, ...) \
    ((hl_shape){type, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

extern hl_error err; // For every call.

// Fails with the library's own message.
#define OK(call) check_ok(call, #call)
void check_ok(hl_status status, const char *call);
// Checks the status of a call that fails, and that its message has these words.
void check_fails(hl_status got, hl_status wanted, const char *words);

typedef struct fixture {
    hl_backend *backend;
    hl_buffer *buffer;
    hl_graph *graph;
    uint64_t used;
} fixture;

// Takes names and values of options, ending with NULL. The emulator's cache is strict, unless its
// variable is set already.
fixture open_fixture(const char *name, ...);
// On the HVX route it also checks that the DSP did run something.
void close_fixture(fixture *f);

// Reserves a tensor, and writes `data` to it unless that is NULL.
hl_memory place(fixture *f, hl_shape shape, const void *data);
hl_value input(fixture *f, hl_shape shape, const void *data);
hl_memory output(fixture *f, hl_value value);

// Plans the graph, and starts a new one.
hl_plan *plan(fixture *f);
// Runs the graph once, and reads a value of it.
void evaluate(fixture *f, hl_value value, void *out);
void read_back(const hl_memory *memory, void *out);

// From -1 to 1.
float uniform(uint64_t *state);
// Dense floats or blocks in that range, of types with no encoder too.
void random_numbers(const hl_shape *shape, uint64_t *state, void *out);

#endif
