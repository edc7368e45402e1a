#include "cli/apk/elf.h"

#include <elf.h>
#include <stdlib.h>

#include "cli/cli.h"

enum { VERSION_COUNT = 0x8000, VERSION_MASK = VERSION_COUNT - 1 };
// Names may share their ends, so a small table can hold a vast amount of text.
enum { NAME_BYTES_PER_BYTE = 8 };

typedef struct reader {
    hl_span file, segments, dynamic, strings;
    bool is_wide, failed;
    uint64_t name_allowance;
} reader;

#define SIZE(r, type) ((r)->is_wide ? sizeof(Elf64_##type) : sizeof(Elf32_##type))
#define NUMBER(span, type, field) \
    hl_span_number(span, offsetof(type, field), sizeof((type *)NULL)->field)
#define FIELD(r, span, type, field) \
    ((r)->is_wide ? NUMBER(span, Elf64_##type, field) : NUMBER(span, Elf32_##type, field))

static hl_span require(reader *r, hl_span span) {
    r->failed |= !span.data;
    return span;
}

// None past the last one.
static hl_span item_at(hl_span table, uint64_t index, size_t item_bytes) {
    return hl_span_part(table, index * item_bytes, item_bytes);
}

static hl_span contents_of(reader *r, hl_span segment) {
    const uint64_t bytes = FIELD(r, segment, Phdr, p_filesz);
    return require(r, hl_span_part(r->file, bytes ? FIELD(r, segment, Phdr, p_offset) : 0, bytes));
}

static void read_segments(reader *r, hl_elf *elf) {
    hl_span segment;
    elf->alignment = UINT64_MAX;
    for (size_t i = 0; (segment = item_at(r->segments, i, SIZE(r, Phdr))).data; i++) {
        const uint64_t type = FIELD(r, segment, Phdr, p_type),
                       alignment = FIELD(r, segment, Phdr, p_align);
        if (type == PT_DYNAMIC)
            r->dynamic = contents_of(r, segment);
        if (type == PT_LOAD && contents_of(r, segment).data && alignment < elf->alignment)
            elf->alignment = alignment;
    }
    r->failed |= elf->alignment == UINT64_MAX;
}

// The value of the next dynamic entry with this tag, from *index on.
static bool next_entry(const reader *r, uint64_t tag, size_t *index, uint64_t *out_value) {
    for (;;) {
        const hl_span entry = item_at(r->dynamic, (*index)++, SIZE(r, Dyn));
        const uint64_t found = FIELD(r, entry, Dyn, d_tag);
        *out_value = FIELD(r, entry, Dyn, d_un.d_val);
        if (found == tag || found == DT_NULL)
            return found == tag;
    }
}

// From the address in a dynamic entry to the end of its segment. None if there is no such entry.
static hl_span table_of(reader *r, uint64_t tag) {
    uint64_t address;
    if (!next_entry(r, tag, &(size_t){0}, &address))
        return (hl_span){0};
    hl_span segment;
    for (size_t i = 0; (segment = item_at(r->segments, i, SIZE(r, Phdr))).data; i++) {
        const uint64_t offset = address - FIELD(r, segment, Phdr, p_vaddr);
        if (FIELD(r, segment, Phdr, p_type) == PT_LOAD &&
            offset < FIELD(r, segment, Phdr, p_filesz))
            return hl_span_from(contents_of(r, segment), offset);
    }
    return require(r, (hl_span){0});
}

static const char *name_at(reader *r, uint64_t offset) {
    const hl_span rest = hl_span_from(r->strings, offset);
    const size_t room = rest.bytes < r->name_allowance ? rest.bytes : (size_t)r->name_allowance;
    const uint8_t *end = room > 0 && !r->failed ? memchr(rest.data, '\0', room) : NULL;
    r->failed |= !end;
    if (!end)
        return "";
    r->name_allowance -= (size_t)(end - rest.data) + 1;
    return (const char *)rest.data;
}

static void read_needed(reader *r, hl_elf *elf) {
    elf->needed = (const char **)hl_allocate(r->dynamic.bytes / SIZE(r, Dyn), sizeof *elf->needed);
    uint64_t name;
    for (size_t index = 0; next_entry(r, DT_NEEDED, &index, &name);)
        elf->needed[elf->needed_count++] = name_at(r, name);
}

// Only a hash table tells how many symbols there are. GNU's has a chain for each bucket, which ends
// with an odd word, and the last chain ends with the last symbol.
static uint64_t count_symbols(reader *r) {
    const hl_span plain = table_of(r, DT_HASH);
    if (plain.data)
        return hl_span_number(plain, 4, 4);
    const hl_span gnu = table_of(r, DT_GNU_HASH);
    if (!gnu.data)
        return 0;
    const uint64_t bucket_count = hl_span_number(gnu, 0, 4), first = hl_span_number(gnu, 4, 4),
                   buckets_at = 16 + hl_span_number(gnu, 8, 4) * SIZE(r, Addr);
    const hl_span buckets = require(r, hl_span_part(gnu, buckets_at, 4 * bucket_count)),
                  chains = hl_span_from(gnu, buckets_at + buckets.bytes);
    uint64_t last = 0;
    for (size_t at = 0; at < buckets.bytes; at += 4) {
        const uint64_t start = hl_span_number(buckets, at, 4);
        last = start > last ? start : last;
    }
    if (last == 0 || last < first)
        return first;
    while (hl_span_number(require(r, item_at(chains, last - first, 4)), 0, 4) % 2 == 0 &&
           !r->failed)
        last++;
    return last + 1;
}

// Sets the library that each version is needed from. Both kinds of entry are alike in 32 bits.
static void read_versions(reader *r, const char **sources) {
    hl_span need = table_of(r, DT_VERNEED);
    for (size_t left = VERSION_COUNT; need.data && !r->failed;) {
        require(r, hl_span_part(need, 0, sizeof(Elf64_Verneed)));
        const char *library = name_at(r, NUMBER(need, Elf64_Verneed, vn_file));
        hl_span version = hl_span_from(need, NUMBER(need, Elf64_Verneed, vn_aux));
        for (uint64_t i = NUMBER(need, Elf64_Verneed, vn_cnt); i > 0 && !r->failed; i--) {
            r->failed |= version.bytes < sizeof(Elf64_Vernaux) || left-- == 0;
            sources[NUMBER(version, Elf64_Vernaux, vna_other) & VERSION_MASK] = library;
            version = hl_span_from(version, NUMBER(version, Elf64_Vernaux, vna_next));
        }
        const uint64_t next = NUMBER(need, Elf64_Verneed, vn_next);
        need = next ? require(r, hl_span_from(need, next)) : (hl_span){0};
    }
}

static void read_symbols(reader *r, hl_elf *elf) {
    const uint64_t count = count_symbols(r);
    if (count == 0)
        return;
    const hl_span symbols =
                      require(r, hl_span_part(table_of(r, DT_SYMTAB), 0, count * SIZE(r, Sym))),
                  versions = table_of(r, DT_VERSYM);
    if (r->failed)
        return;
    const char **sources = (const char **)hl_allocate(VERSION_COUNT, sizeof *sources);
    read_versions(r, sources);
    elf->imports = hl_allocate((size_t)count, sizeof *elf->imports);
    elf->exports = hl_allocate((size_t)count, sizeof *elf->exports);
    for (size_t i = 1; i < count && !r->failed; i++) {
        const hl_span symbol = item_at(symbols, i, SIZE(r, Sym));
        const int binding = ELF64_ST_BIND(FIELD(r, symbol, Sym, st_info));
        const uint64_t version = hl_span_number(versions, 2 * i, 2) & VERSION_MASK;
        const char *name = name_at(r, FIELD(r, symbol, Sym, st_name));
        const bool is_defined = FIELD(r, symbol, Sym, st_shndx) != SHN_UNDEF;
        if (is_defined && binding != STB_LOCAL)
            elf->exports[elf->export_count++] = (hl_elf_symbol){name, NULL};
        else if (!is_defined && binding == STB_GLOBAL && *name)
            elf->imports[elf->import_count++] =
                (hl_elf_symbol){name, version > VER_NDX_GLOBAL ? sources[version] : NULL};
    }
    free((void *)sources);
}

bool hl_is_elf(hl_span file) {
    return hl_span_has(file, 0, ELFMAG);
}

bool hl_elf_read(hl_span file, hl_elf *out_elf) {
    *out_elf = (hl_elf){0};
    reader r = {file, .is_wide = hl_span_number(file, EI_CLASS, 1) == ELFCLASS64,
                .name_allowance = (uint64_t)file.bytes * NAME_BYTES_PER_BYTE};
    if (!hl_is_elf(file) || hl_span_number(file, EI_DATA, 1) != ELFDATA2LSB ||
        file.bytes < SIZE(&r, Ehdr) || FIELD(&r, file, Ehdr, e_phentsize) != SIZE(&r, Phdr))
        return false;
    out_elf->machine = (uint16_t)FIELD(&r, file, Ehdr, e_machine);
    r.segments = require(&r, hl_span_part(file, FIELD(&r, file, Ehdr, e_phoff),
                                          FIELD(&r, file, Ehdr, e_phnum) * SIZE(&r, Phdr)));
    read_segments(&r, out_elf);
    r.strings = table_of(&r, DT_STRTAB);
    read_needed(&r, out_elf);
    read_symbols(&r, out_elf);
    return !r.failed;
}

void hl_elf_release(hl_elf *elf) {
    free((void *)elf->needed);
    free(elf->imports);
    free(elf->exports);
    *elf = (hl_elf){0};
}
