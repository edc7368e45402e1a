// What the host and the DSP both know about attention.
#ifndef HL_WIRE_ATTENTION_H
#define HL_WIRE_ATTENTION_H

#include <stdint.h>

typedef enum hl_query_kind {
    HL_QUERY_PLAIN,
    HL_QUERY_WITH_TERMS, // Its channels are followed by its terms.
    HL_QUERY_KIND_COUNT,
} hl_query_kind;

enum { HL_TERM_SLOPE, HL_TERM_SINK, HL_TERM_COUNT };

static inline uint32_t hl_query_terms(uint32_t kind) {
    return kind == HL_QUERY_WITH_TERMS ? HL_TERM_COUNT : 0;
}

#endif
