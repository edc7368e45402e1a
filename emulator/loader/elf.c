// Loads a shared object as strictly as real firmware is known to.
#include "emulator/loader/loader.h"

enum { MACHINE_HEXAGON = 164, MAX_SEGMENTS = 16, FIRMWARE_PAGE = 4096 };
enum { SEGMENT_LOAD = 1, SEGMENT_DYNAMIC = 2, SEGMENT_WRITABLE = 2 };
enum {
    TAG_PLT_BYTES = 2,
    TAG_HASH = 4,
    TAG_STRINGS = 5,
    TAG_SYMBOLS = 6,
    TAG_RELA = 7,
    TAG_RELA_BYTES = 8,
    TAG_PLT = 23,
    TAG_COUNT,
};
enum { RELOCATE_DATA = 33, RELOCATE_JUMP = 34, RELOCATE_RELATIVE = 35 };
enum { BINDING_WEAK = 2 };

typedef struct elf_header {
    uint32_t magic;
    uint8_t identity[12];
    uint16_t type, machine;
    uint32_t version, entry, segments_offset, sections_offset, flags;
    uint16_t header_bytes, segment_bytes, segment_count;
} elf_header;

typedef struct elf_segment {
    uint32_t type, offset, address, physical, file_bytes, memory_bytes, flags, alignment;
} elf_segment;

typedef struct elf_symbol {
    uint32_t name, value, bytes;
    uint8_t info, other;
    uint16_t section;
} elf_symbol;

typedef struct elf_relocation {
    uint32_t address, info, addend;
} elf_relocation;

typedef struct image {
    char *base;
    uint32_t tags[TAG_COUNT];
} image;

static bool refuse(const char *why, const char *detail) {
    emu_say(why, detail);
    return false;
}

static bool map_segments(image *im, int fd, const elf_segment *segments, uint32_t count) {
    uint32_t end = 0, data_start = UINT32_MAX;
    for (const elf_segment *s = segments; s < segments + count; s++) {
        if (s->type != SEGMENT_LOAD)
            continue;
        if ((s->address | s->offset) % FIRMWARE_PAGE != 0)
            return refuse("a segment of the skel does not start on a 4 KiB boundary", "");
        if (s->flags & SEGMENT_WRITABLE && s->address < data_start)
            data_start = s->address;
        end = s->address + s->memory_bytes;
    }
    // QEMU's pages may be larger than the skel's, so the data is made to start on one of them.
    const size_t code_bytes = emu_whole_pages(data_start < end ? data_start : end);
    char *memory = emu_map(emu_whole_pages(end) + EMU_PAGE, -1);
    if (!memory)
        return refuse("no memory for the skel", "");
    im->base = memory + code_bytes - (data_start < end ? data_start : code_bytes);
    for (const elf_segment *s = segments; s < segments + count; s++)
        if (s->type == SEGMENT_LOAD &&
            !emu_read_at(fd, s->offset, im->base + s->address, s->file_bytes))
            return refuse("the skel is cut short", "");
    for (const elf_segment *s = segments; s < segments + count; s++)
        for (const uint32_t *tag = (uint32_t *)(im->base + s->address);
             s->type == SEGMENT_DYNAMIC && tag[0]; tag += 2)
            if (tag[0] < TAG_COUNT)
                im->tags[tag[0]] = tag[1];
    return emu_protect(memory, code_bytes, EMU_READ_EXECUTE);
}

static bool read_image(image *im, int fd) {
    elf_header header;
    elf_segment segments[MAX_SEGMENTS];
    if (!emu_read_at(fd, 0, &header, sizeof header) || header.magic != 0x464c457f ||
        header.machine != MACHINE_HEXAGON || header.segment_count > MAX_SEGMENTS ||
        !emu_read_at(fd, header.segments_offset, segments, header.segment_count * sizeof *segments))
        return refuse("the skel is not a Hexagon shared object", "");
    return map_segments(im, fd, segments, header.segment_count);
}

static const elf_symbol *symbol_at(const image *im, uint32_t index) {
    return (const elf_symbol *)(im->base + im->tags[TAG_SYMBOLS]) + index;
}

static const char *name_of(const image *im, const elf_symbol *symbol) {
    return im->base + im->tags[TAG_STRINGS] + symbol->name;
}

static bool relocate(const image *im, uint32_t table, uint32_t bytes) {
    const elf_relocation *r = (const elf_relocation *)(im->base + table);
    for (; bytes >= sizeof *r; bytes -= sizeof *r, r++) {
        const uint32_t type = r->info & 0xff;
        const elf_symbol *symbol = symbol_at(im, r->info >> 8);
        uintptr_t value = (uintptr_t)im->base;
        if (type == RELOCATE_DATA || type == RELOCATE_JUMP) {
            value = symbol->section ? value + symbol->value : emu_find_import(name_of(im, symbol));
            if (!value && symbol->info >> 4 != BINDING_WEAK)
                return refuse("the firmware does not export ", name_of(im, symbol));
        } else if (type != RELOCATE_RELATIVE) {
            return refuse("the skel has a relocation that Qualcomm's never have, for ",
                          name_of(im, symbol));
        }
        *(uintptr_t *)(im->base + r->address) = value + r->addend;
    }
    return true;
}

uintptr_t emu_load_skel(const char *path, const char *entry) {
    static image im;
    const int fd = emu_open(path);
    const bool loaded = fd >= 0 ? read_image(&im, fd) : refuse("cannot open ", path);
    emu_close(fd);
    if (!loaded || !relocate(&im, im.tags[TAG_RELA], im.tags[TAG_RELA_BYTES]) ||
        !relocate(&im, im.tags[TAG_PLT], im.tags[TAG_PLT_BYTES]))
        return 0;
    const uint32_t symbol_count =
        im.tags[TAG_HASH] ? ((const uint32_t *)(im.base + im.tags[TAG_HASH]))[1] : 0;
    for (uint32_t i = 0; i < symbol_count; i++)
        if (symbol_at(&im, i)->section && emu_equal(name_of(&im, symbol_at(&im, i)), entry))
            return (uintptr_t)im.base + symbol_at(&im, i)->value;
    emu_say("the skel does not export ", entry);
    return 0;
}
