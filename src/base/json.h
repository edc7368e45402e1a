// The library may depend on libc alone, and this is all of JSON that it needs.
#ifndef HL_BASE_JSON_H
#define HL_BASE_JSON_H

#include <stdio.h>

// Writes `text` as a JSON string. Bytes that are not UTF-8, as in a name cut short, become U+FFFD.
void hl_json_string(FILE *out, const char *text);

#endif
