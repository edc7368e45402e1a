// What the parts of `compile` share. A function that gives an int says why it failed, and gives the
// exit status.
#ifndef HL_CLI_COMPILE_JOB_H
#define HL_CLI_COMPILE_JOB_H

#include "cli/model/inputs.h"

typedef struct hl_compilation {
    const hl_arguments *arguments;
    const char *source, *output;
    char report[PATH_MAX]; // Or "".
    hl_image_settings image;
    hl_shapes shapes;
    hl_paths samples;
    hl_paths socs;           // Their names.
    hl_quantizer *quantizer; // NULL if the model is kept as it is.
    char precision[8];
    bool argmax, plain;
    bool came_quantized;
    uint64_t source_bytes, output_bytes;
    hl_model model;
} hl_compilation;

// Reads the flags, and checks all that can be checked without the model.
int hl_compile_read_flags(hl_compilation *job);

// Opens the model, as a bundle.
int hl_compile_open(hl_compilation *job);

// Makes the outputs of scores give class indices. With `check_only`, it changes nothing.
int hl_compile_argmax(const hl_compilation *job, bool check_only);

// Prints what was made, and writes the report if one is wanted.
int hl_compile_summarise(const hl_compilation *job);

#endif
