#include "src/base/json.h"

#include <stdint.h>

// The length of the valid UTF-8 sequence of more than one byte at `s`, or 0.
static size_t sequence_length(const unsigned char *s) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const size_t length = *s >= 0xf8 ? 0 : *s >= 0xf0 ? 4 : *s >= 0xe0 ? 3 : *s >= 0xc0 ? 2 : 0;
    uint32_t point = *s & 0x7fu >> length;
    for (size_t i = 1; i < length; i++) {
        if ((s[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (s[i] & 0x3fu);
    }
    return point >= least[length] && point <= 0x10ffff && point >> 11 != 0xd800 >> 11 ? length : 0;
}

void hl_json_string(FILE *out, const char *text) {
    fputc('"', out);
    for (const unsigned char *s = (const unsigned char *)text; *s; s++) {
        const size_t length = sequence_length(s);
        if (length > 0)
            s += fwrite(s, 1, length, out) > 0 ? length - 1 : 0;
        else if (*s == '"' || *s == '\\')
            fprintf(out, "\\%c", *s);
        else if (*s < 0x20 || *s >= 0x80)
            fprintf(out, "\\u%04x", *s < 0x20 ? *s : 0xfffd);
        else
            fputc(*s, out);
    }
    fputc('"', out);
}
