// What a loader sees of a shared library, of 32 or 64 bits. Section headers are not read, as they
// may have been stripped.
#ifndef HL_CLI_APK_ELF_H
#define HL_CLI_APK_ELF_H

#include "src/formats/span.h"

typedef struct hl_elf_symbol {
    const char *name;
    const char *source; // The library that an import's version is of, or NULL if it has none.
} hl_elf_symbol;

// Its texts point into the file.
typedef struct hl_elf {
    uint16_t machine;
    uint64_t alignment; // The least of its loaded segments'.
    const char **needed;
    hl_elf_symbol *imports, *exports; // Weak imports are left out, as they may stay undefined.
    size_t needed_count, import_count, export_count;
} hl_elf;

bool hl_is_elf(hl_span file);

// Gives false if it is damaged, or big-endian. The caller releases it in any case.
bool hl_elf_read(hl_span file, hl_elf *out_elf);
void hl_elf_release(hl_elf *elf);

#endif
