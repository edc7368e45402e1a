// Reading a FlexBuffer that is a map of numbers and strings, as TFLite's custom ops have.
#ifndef HL_FORMATS_FLEXBUFFER_H
#define HL_FORMATS_FLEXBUFFER_H

#include "src/formats/span.h"

// These give false if the map is damaged, or has no value of that type under the key. A negative
// number is none.
bool hl_flex_number(hl_span map, const char *key, uint64_t *out_number);
bool hl_flex_text(hl_span map, const char *key, hl_span *out_text);

#endif
