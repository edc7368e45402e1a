// Usage: llama_leaks MODEL LOADS TOKENS
// Loads a model, generates tokens and frees it, over and over. After each token and each freeing it
// prints what the process and the emulated DSP hold, as a line of JSON. It needs ASan.
#include "llama.h"
#include "tests/c/emulator.h"

// llama.cpp itself takes 80 bytes for each token of a text, so the text starts again this often.
enum { TEXT_TOKENS = 20 };

// NOLINTNEXTLINE(bugprone-reserved-identifier): gcc has the function, but no header for it.
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static void log_errors(enum ggml_log_level level, const char *message, void *unused) {
    if (level == GGML_LOG_LEVEL_ERROR)
        fputs(message, stderr);
}

// Of the emulator's shared memory, or of the model's file.
static int count_mappings(void) {
    char line[1024];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps)
        abort();
    while (fgets(line, sizeof line, maps))
        count += strstr(line, "memfd:") || strstr(line, ".gguf");
    fclose(maps);
    return count;
}

static void print_holdings(const char *after) {
    const emu_usage usage = emulator_usage();
    printf("{\"after\": \"%s\", \"heap\": %zu, \"descriptors\": %d, \"mappings\": %d, "
           "\"shared\": %zu, \"offered\": %zu, \"dsp_mapped\": %zu, \"dsp_heap\": %zu}\n",
           after, __sanitizer_get_current_allocated_bytes(), count_entries("/proc/self/fd"),
           count_mappings(), (size_t)usage.shared_bytes, (size_t)usage.offered_bytes,
           (size_t)usage.mapped_bytes, (size_t)usage.heap_bytes);
}

static bool generate(struct llama_context *context, int tokens) {
    struct llama_batch_ext *batch = llama_batch_ext_init(context);
    bool ok = true;
    for (int i = 0; ok && i < tokens; i++) {
        const llama_pos at = i % TEXT_TOKENS;
        if (at == 0)
            llama_memory_clear(llama_get_memory(context), false);
        llama_batch_ext_clear(batch);
        llama_batch_ext_add_token(batch, 0, 3 + i % 256);
        llama_batch_ext_set_pos(batch, 0, &at);
        llama_batch_ext_set_output_logits(batch, 0, true);
        ok = llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch) == 0 &&
             llama_get_logits_ith(context, 0);
        print_holdings("token");
    }
    llama_batch_ext_free(batch);
    return ok;
}

int main(int argc, char **argv) {
    if (argc != 4 || !__sanitizer_get_current_allocated_bytes)
        return 2;
    llama_log_set(log_errors, NULL);
    ggml_backend_load_all_from_path(HOSTS);
    struct llama_context_params parameters = llama_context_default_params();
    parameters.n_ctx = 256;
    parameters.n_batch = parameters.n_ubatch = 32;
    parameters.n_threads = parameters.n_threads_batch = 1;
    bool ok = true;
    for (long loads = strtol(argv[2], NULL, 10); ok && loads > 0; loads--) {
        struct llama_model *model =
            llama_model_load_from_file(argv[1], llama_model_default_params());
        struct llama_context *context = model ? llama_init_from_model(model, parameters) : NULL;
        ok = context && generate(context, (int)strtol(argv[3], NULL, 10));
        llama_free(context);
        llama_model_free(model);
        print_holdings("free");
    }
    return ok ? 0 : 1;
}
