// A libFuzzer target for the reader of shared libraries.
#include "cli/apk/elf.h"
#include "tests/fuzz/target.h"

static void require_name(const char *name, hl_span file) {
    require_within((hl_span){(const uint8_t *)name, strlen(name) + 1}, file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    const hl_span file = {data, bytes};
    hl_elf elf;
    if (hl_elf_read(file, &elf)) {
        for (size_t i = 0; i < elf.needed_count; i++)
            require_name(elf.needed[i], file);
        for (size_t i = 0; i < elf.export_count; i++)
            require_name(elf.exports[i].name, file);
        for (size_t i = 0; i < elf.import_count; i++) {
            require_name(elf.imports[i].name, file);
            if (elf.imports[i].source)
                require_name(elf.imports[i].source, file);
        }
    }
    hl_elf_release(&elf);
    return 0;
}
