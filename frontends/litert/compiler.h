// The compiler plugin. LiteRT makes one for each model, offers it each subgraph, and then has it
// compile all the partitions that it has cut out.
#ifndef HL_LITERT_COMPILER_H
#define HL_LITERT_COMPILER_H

#include "frontends/litert/weights.h"
#include "hexlift/backend.h"

// An op that is left to the CPU.
typedef struct lr_declined {
    struct lr_declined *next;
    const char *name, *op, *reason;
} lr_declined;

struct lr_compiler {
    const lr_compiler_services *services;
    hl_options *options; // NULL until it has been started.
    hl_backend *backend; // Only for a model that is being loaded. The dispatch library shares it.
    fe_arena arena;
    lr_declined *declined, **declined_end;
    const LiteRtSubgraph *offered; // The latest.
    bool bodies_vary;              // A loop or branch has open sizes, which it sets in its bodies.
    lr_given *given;
};

// A bundle's file. Partitions that share weights are graphs of one.
typedef struct lr_file {
    void *data;
    size_t bytes;
} lr_file;

typedef struct lr_entry {
    char name[48];
    size_t file;
} lr_entry;

struct lr_compiled {
    fe_arena arena;
    size_t file_count, count;
    lr_file *files;
    lr_entry *entries; // One for each partition.
};

// Adds the ops that the NPU takes to `selected`. LiteRT offers a subgraph again if it has put the
// bodies of its composite ops in their places.
hl_status lr_partition(lr_compiler *compiler, LiteRtSubgraph *subgraph, bool is_offered_again,
                       LiteRtOpList *selected, hl_error *err);

// `chips` is NULL, LR_ANY_CHIP, or those to add QNN's contexts for, with commas between them.
// `compiled` starts as zeros.
#define LR_ANY_CHIP "any"
hl_status lr_compile(lr_compiler *compiler, const char *chips, LiteRtModel *partitions,
                     lr_compiled *compiled, hl_error *err);

#endif
