// The functions that LiteRT calls.
#include "frontends/litert/compiler.h"

#include <stdlib.h>
#include <string.h>

#include "hexlift/chip.h"

static lr_status version(lr_version *out_version) {
    *out_version = (lr_version){LR_ABI_MAJOR, 0, 0};
    return LR_OK;
}

static const char *maker(void) {
    return LR_MAKER;
}

// LiteRT's cache of compiled models is keyed on this.
static lr_status release(lr_compiler *compiler, const char **out_release) {
    *out_release = hl_version();
    return LR_OK;
}

static lr_status create(const lr_compiler_services *services, lr_compiler **out_compiler,
                        void *environment, void *options) {
    *out_compiler = NULL;
    const lr_status status = lr_check_table(&services->header, sizeof *services);
    if (status != LR_OK)
        return status;
    lr_compiler *compiler = *out_compiler = calloc(1, sizeof *compiler);
    if (!compiler)
        return LR_NO_MEMORY;
    compiler->services = services;
    compiler->declined_end = &compiler->declined;
    return LR_OK;
}

static void destroy(lr_compiler *compiler) {
    hl_backend_destroy(compiler->backend);
    hl_options_destroy(compiler->options);
    fe_arena_release(&compiler->arena);
    free(compiler);
}

static lr_status hardware(lr_compiler *compiler, int *out_hardware) {
    *out_hardware = LR_HARDWARE_NPU;
    return LR_OK;
}

static lr_status chip_count(lr_compiler *compiler, size_t *out_count) {
    for (*out_count = 1; hl_chip_at(*out_count - 1);)
        ++*out_count;
    return LR_OK;
}

static lr_status chip(lr_compiler *compiler, size_t index, const char **out_name) {
    if (index > 0 && !hl_chip_at(index - 1))
        return LR_OUT_OF_BOUNDS;
    *out_name = index > 0 ? hl_chip_at(index - 1)->name : LR_ANY_CHIP;
    return LR_OK;
}

static lr_status check(lr_version plugin, lr_compiler *compiler, void *environment, void *options,
                       const char *chips) {
    return LR_OK;
}

// The rewrites are the backend's.
static lr_status transformations(lr_compiler *compiler, void **out_list, size_t *out_count) {
    *out_list = NULL;
    *out_count = 0;
    return LR_OK;
}

// A file that is compiled ahead of time must run on any chip, as only the HVX route does.
static hl_status start(lr_compiler *compiler, const char *chips, hl_error *err) {
    if (compiler->options)
        return HL_OK;
    FE_TRY(lr_load_options(&compiler->options, err));
    if (!chips)
        FE_TRY(hl_backend_share(compiler->options, &compiler->backend, err));
    const char *route = chips ? "hvx" : hl_backend_describe(compiler->backend)->route;
    return hl_options_set(compiler->options, "route", route, err);
}

static lr_status partition(lr_compiler *compiler, const char *chips, LiteRtSubgraph *subgraph,
                           LiteRtOpList *selected) {
    const bool is_offered_again = subgraph == compiler->offered;
    compiler->offered = subgraph;
    hl_error err;
    hl_status status = start(compiler, chips, &err);
    if (status == HL_OK)
        status = lr_partition(compiler, subgraph, is_offered_again, selected, &err);
    const lr_status answer = lr_tell(status, &err);
    // LiteRT does not check the second answer, and would abort on a failure.
    return is_offered_again ? LR_OK : answer;
}

static void destroy_compiled(lr_compiled *compiled) {
    if (!compiled)
        return;
    for (size_t i = 0; i < compiled->file_count; i++)
        free(compiled->files[i].data);
    fe_arena_release(&compiled->arena);
    free(compiled);
}

static lr_status compile(lr_compiler *compiler, const char *chips, LiteRtModel *partitions,
                         lr_compiled **out_compiled) {
    hl_error err;
    lr_compiled *compiled = calloc(1, sizeof *compiled);
    hl_status status = compiled ? start(compiler, chips, &err) : fe_no_memory(&err);
    if (status == HL_OK)
        status = lr_compile(compiler, chips, partitions, compiled, &err);
    *out_compiled = status == HL_OK ? compiled : NULL;
    if (status != HL_OK)
        destroy_compiled(compiled);
    return lr_tell(status, &err);
}

// LiteRT asks these of NULL if there was nothing to compile.
static lr_status code_count(lr_compiled *compiled, size_t *out_count) {
    *out_count = compiled ? compiled->file_count : 0;
    return LR_OK;
}

static lr_status call_count(lr_compiled *compiled, size_t *out_count) {
    *out_count = compiled ? compiled->count : 0;
    return LR_OK;
}

static lr_status code(lr_compiled *compiled, size_t index, const void **out_data,
                      size_t *out_bytes) {
    if (!compiled || index >= compiled->file_count)
        return LR_OUT_OF_BOUNDS;
    *out_data = compiled->files[index].data;
    *out_bytes = compiled->files[index].bytes;
    return LR_OK;
}

static lr_status call(lr_compiled *compiled, size_t index, const void **out_name,
                      size_t *out_length, size_t *out_code) {
    if (!compiled || index >= compiled->count)
        return LR_OUT_OF_BOUNDS;
    *out_name = compiled->entries[index].name;
    *out_length = strlen(compiled->entries[index].name);
    *out_code = compiled->entries[index].file;
    return LR_OK;
}

// The result is always bytes, so LiteRT can save and cache it.
static lr_status handle(lr_compiled *compiled, size_t index, void **out_handle) {
    *out_handle = NULL;
    return LR_UNSUPPORTED;
}

lr_status LiteRtCompilerPluginQueryInterface(int id, lr_version runtime,
                                             const lr_compiler_interface **out_table) {
    static const lr_compiler_interface table = {
        .header = {.bytes = sizeof table, .major = LR_ABI_MAJOR},
        .version = version,
        .maker = maker,
        .create = create,
        .destroy = destroy,
        .hardware = hardware,
        .chip_count = chip_count,
        .chip = chip,
        .partition = partition,
        .compile = compile,
        .destroy_compiled = destroy_compiled,
        .code = code,
        .code_count = code_count,
        .call = call,
        .call_count = call_count,
        .transformations = transformations,
        .release = release,
        .handle = handle,
        .check = check,
    };
    const lr_status status = lr_check_query(id, runtime);
    *out_table = status == LR_OK ? &table : NULL;
    return status;
}
