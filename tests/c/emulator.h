// What tests ask of the emulator that the library has loaded.
#ifndef HL_TESTS_EMULATOR_H
#define HL_TESTS_EMULATOR_H

#include <dirent.h>
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "emulator/cdsprpc.h"

static inline int note_emulator(struct dl_phdr_info *library, size_t bytes, void *out_path) {
    *(const char **)out_path = library->dlpi_name;
    return strstr(library->dlpi_name, "hexlift/libcdsprpc.so") != NULL;
}

static inline void find_in_emulator(const char *name, void *out_function) {
    const char *path;
    void *library =
        dl_iterate_phdr(note_emulator, (void *)&path) ? dlopen(path, RTLD_NOW | RTLD_NOLOAD) : NULL;
    void *address = library ? dlsym(library, name) : NULL;
    if (!address)
        abort();
    memcpy(out_function, (const void *)&address, sizeof address);
}

static inline emu_usage emulator_usage(void) {
    void (*get)(emu_usage *);
    find_in_emulator("hexlift_emulator_usage", (void *)&get);
    emu_usage usage;
    get(&usage);
    return usage;
}

static inline uint64_t emulator_faults(void) {
    uint64_t (*get)(void);
    find_in_emulator("hexlift_emulator_faults", (void *)&get);
    return get();
}

static inline void set_number(const char *variable, uint64_t number) {
    char digits[24];
    snprintf(digits, sizeof digits, "%llu", (unsigned long long)number);
    setenv(variable, digits, 1);
}

// Such as /proc/self/fd, for the descriptors of this process.
static inline int count_entries(const char *path) {
    int count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        abort();
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

#endif
