// Usage: llama_logits MODEL TOKENS BATCH on|off OUTPUT
// Feeds a fixed text to a model, BATCH tokens at a time, with flash attention on or off, and writes
// the logits after each token as float32. Without GGML_BACKEND_PATH it runs on the CPU.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "llama.h"

enum { MOST_TOKENS = 128 };

static const char text[] =
    "A lighthouse is a tower with a bright light at the top, built to guide ships at night and to "
    "warn "
    "them of rocks. For hundreds of years each one had a keeper, who lived beside it, trimmed the "
    "wicks, "
    "cleaned the lenses and wound the clockwork that turned the lamp. Today nearly all of them run "
    "by "
    "themselves, and the houses of the keepers have become museums or small hotels.";

static void log_errors(enum ggml_log_level level, const char *message, void *unused) {
    if (level == GGML_LOG_LEVEL_ERROR)
        fputs(message, stderr);
}

static bool feed(struct llama_context *context, int count, int batch_size, FILE *out) {
    const struct llama_vocab *vocabulary = llama_model_get_vocab(llama_get_model(context));
    const size_t width = (size_t)llama_vocab_n_tokens(vocabulary);
    llama_token tokens[MOST_TOKENS];
    struct llama_batch_ext *batch = llama_batch_ext_init(context);
    bool ok = llama_tokenize(vocabulary, text, (int32_t)strlen(text), tokens, MOST_TOKENS, false,
                             false) >= count;
    for (llama_pos position = 0; ok && position < count;) {
        int32_t size = 0;
        llama_batch_ext_clear(batch);
        for (; size < batch_size && position < count; size++, position++) {
            llama_batch_ext_add_token(batch, 0, tokens[position]);
            llama_batch_ext_set_pos(batch, size, &position);
            llama_batch_ext_set_output_logits(batch, size, true);
        }
        ok = llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch) == 0;
        for (int32_t i = 0; ok && i < size; i++)
            ok = fwrite(llama_get_logits_ith(context, i), sizeof(float), width, out) == width;
    }
    llama_batch_ext_free(batch);
    return ok;
}

int main(int argc, char **argv) {
    FILE *out = argc == 6 ? fopen(argv[5], "wb") : NULL;
    if (!out)
        return 2;
    llama_log_set(log_errors, NULL);
    ggml_backend_load_all_from_path(HOSTS);
    struct llama_context_params parameters = llama_context_default_params();
    parameters.n_ctx = 256;
    parameters.n_threads = parameters.n_threads_batch = 2;
    parameters.flash_attn_type =
        strcmp(argv[4], "on") == 0 ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
    struct llama_model *model = llama_model_load_from_file(argv[1], llama_model_default_params());
    struct llama_context *context = model ? llama_init_from_model(model, parameters) : NULL;
    const bool ok = context && feed(context, (int)strtol(argv[2], NULL, 10),
                                    (int)strtol(argv[3], NULL, 10), out);
    llama_free(context);
    llama_model_free(model);
    return fclose(out) == 0 && ok ? 0 : 1;
}
