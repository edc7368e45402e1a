// Making bundles of a model's partitions.
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "frontends/litert/compiler.h"
#include "frontends/litert/graphs.h"
#include "frontends/litert/weights.h"

enum { MOST_GRAPHS = 256 }; // In one file.

typedef struct job {
    lr_compiler *compiler;
    const char *chips;
    lr_compiled *compiled;
    // For each partition:
    lr_model *models;
    size_t *families;
    // For each graph of the file that is being made:
    size_t graph_count;
    hl_bundle *bundles[MOST_GRAPHS];
    const char *names[MOST_GRAPHS];
} job;

static hl_status add_contexts(lr_compiler *compiler, const char *chips, hl_bundle *bundle,
                              hl_error *err) {
    if (!chips || strcasecmp(chips, LR_ANY_CHIP) == 0)
        return HL_OK;
    char *rest = fe_arena_text(&compiler->arena, chips);
    if (!rest)
        return fe_no_memory(err);
    for (const char *chip; (chip = strtok_r(rest, ",", &rest));) {
        hl_error cause;
        hl_status status = hl_options_set(compiler->options, "soc", chip, &cause);
        if (status == HL_OK)
            status = hl_bundle_add_context(bundle, compiler->options, &cause);
        if (status != HL_OK)
            return fe_error(err, status,
                            "cannot compile for %.64s: %.800s (the SoC model '" LR_ANY_CHIP
                            "' gives a file for all chips, and needs no QNN)",
                            chip, cause.message);
    }
    return HL_OK;
}

static hl_status add_graph(job *j, size_t partition, hl_error *err) {
    lr_entry *entry = &j->compiled->entries[partition];
    snprintf(entry->name, sizeof entry->name, "hexlift_partition_%zu", partition);
    entry->file = j->compiled->file_count;
    hl_bundle *bundle;
    FE_TRY(lr_bundle_model(&j->models[partition], &bundle, err));
    j->names[j->graph_count] = entry->name;
    j->bundles[j->graph_count++] = bundle;
    for (const lr_declined *d = j->compiler->declined; d && partition == 0; d = d->next)
        FE_TRY(hl_bundle_add_declined(bundle, d->name, d->op, d->reason, err));
    return add_contexts(j->compiler, j->chips, bundle, err);
}

static void drop_graphs(job *j) {
    while (j->graph_count > 0)
        hl_bundle_destroy(j->bundles[--j->graph_count]);
}

// Of a partition, and of the later ones of its family for which there is room.
static hl_status add_file(job *j, size_t first, hl_error *err) {
    for (size_t i = first; i < j->compiled->count && j->graph_count < MOST_GRAPHS; i++)
        if (j->families[i] == j->families[first])
            FE_TRY(add_graph(j, i, err));
    lr_file *file = &j->compiled->files[j->compiled->file_count];
    FE_TRY(hl_bundle_encode_many((const hl_bundle *const *)j->bundles, j->names, j->graph_count,
                                 &file->data, &file->bytes, err));
    j->compiled->file_count++;
    drop_graphs(j);
    return HL_OK;
}

static hl_status add_files(job *j, LiteRtModel *partitions, hl_error *err) {
    const lr_compiler_services *services = j->compiler->services;
    const size_t count = j->compiled->count;
    for (size_t i = 0; i < count; i++) {
        LiteRtSubgraph *subgraph;
        LR_ASK(services->subgraph(partitions, i, &subgraph), err);
        FE_TRY(lr_model_read(&j->models[i], services, subgraph, err));
    }
    FE_TRY(lr_share_weights(j->models, count, j->compiler->given, j->families, err));
    for (size_t i = 0; i < count; i++)
        if (!*j->compiled->entries[i].name)
            FE_TRY(add_file(j, i, err));
    return HL_OK;
}

// If a plugin fails while a model is being loaded, LiteRT just uses the CPU. So then it is left to
// the first bundle to object, which the app sees.
static hl_status check_strict(const lr_compiler *compiler, hl_error *err) {
    const lr_declined *first = compiler->declined;
    if (!first || compiler->backend ||
        strcmp(hl_options_get(compiler->options, "strict"), "true") != 0)
        return HL_OK;
    return fe_error(err, HL_UNSUPPORTED,
                    "strict is set, and %.100s '%.200s' cannot run on the NPU: %.600s", first->op,
                    first->name, first->reason);
}

hl_status lr_compile(lr_compiler *compiler, const char *chips, LiteRtModel *partitions,
                     lr_compiled *compiled, hl_error *err) {
    FE_TRY(check_strict(compiler, err));
    LR_ASK(compiler->services->subgraph_count(partitions, &compiled->count), err);
    const size_t count = compiled->count;
    compiled->files = fe_arena_take(&compiled->arena, count, sizeof *compiled->files);
    compiled->entries = fe_arena_take(&compiled->arena, count, sizeof *compiled->entries);
    job j = {.compiler = compiler, .chips = chips, .compiled = compiled};
    j.models = fe_arena_take(&compiled->arena, count, sizeof *j.models);
    j.families = fe_arena_take(&compiled->arena, count, sizeof *j.families);
    if (!compiled->files || !compiled->entries || !j.models || !j.families)
        return fe_no_memory(err);
    const hl_status status = add_files(&j, partitions, err);
    drop_graphs(&j);
    for (size_t i = 0; i < count; i++)
        lr_model_release(&j.models[i]);
    return status;
}
