// Usage: llama_logits [-p PROMPT] [-f POSITION] [-s SEQUENCES] [-c CONTEXT] [-k TYPE]
//                     MODEL TOKENS BATCH on|off OUTPUT
// Feeds a fixed text to a model, BATCH tokens at a time, with flash attention on or off, and writes
// the logits after each token as float32. Without GGML_BACKEND_PATH it runs on the CPU.
// The first batch has PROMPT tokens, from POSITION on. Each further sequence starts a token later
// in the text, and has a context of its own. TYPE is ggml's number for the type of the keys.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "llama.h"

enum { MOST_TOKENS = 1024 };

typedef struct job {
    int tokens, batch, prompt, position, sequences, context, key_type;
} job;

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

static bool feed(struct llama_context *context, const job *j, FILE *out) {
    const struct llama_vocab *vocabulary = llama_model_get_vocab(llama_get_model(context));
    const size_t width = (size_t)llama_vocab_n_tokens(vocabulary);
    llama_token tokens[MOST_TOKENS];
    struct llama_batch_ext *batch = llama_batch_ext_init(context);
    bool ok = llama_tokenize(vocabulary, text, (int32_t)strlen(text), tokens, MOST_TOKENS, false,
                             false) >= j->tokens + j->sequences - 1;
    for (int at = 0, end = j->prompt ? j->prompt : j->batch; ok && at < j->tokens;
         end += j->batch) {
        int32_t size = 0;
        llama_batch_ext_clear(batch);
        for (; at < end && at < j->tokens; at++) {
            for (int sequence = 0; sequence < j->sequences; sequence++, size++) {
                llama_batch_ext_add_token(batch, sequence, tokens[at + sequence]);
                llama_batch_ext_set_pos(batch, size, &(llama_pos){j->position + at});
                llama_batch_ext_set_output_logits(batch, size, true);
            }
        }
        ok = llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch) == 0;
        for (int32_t i = 0; ok && i < size; i++)
            ok = fwrite(llama_get_logits_ith(context, i), sizeof(float), width, out) == width;
    }
    llama_batch_ext_free(batch);
    return ok;
}

static int number(const char *digits) {
    return (int)strtol(digits, NULL, 10);
}

static bool read_flags(int argc, char **argv, job *j) {
    for (int flag; (flag = getopt(argc, argv, "p:f:s:c:k:")) != -1;) {
        if (flag == '?')
            return false;
        *(flag == 'p'   ? &j->prompt
          : flag == 'f' ? &j->position
          : flag == 's' ? &j->sequences
          : flag == 'c' ? &j->context
                        : &j->key_type) = number(optarg);
    }
    return true;
}

int main(int argc, char **argv) {
    job j = {.sequences = 1, .context = 256, .key_type = GGML_TYPE_F16};
    FILE *out =
        read_flags(argc, argv, &j) && argc - optind == 5 ? fopen(argv[argc - 1], "wb") : NULL;
    if (!out)
        return 2;
    argv += optind;
    j.tokens = number(argv[1]);
    j.batch = number(argv[2]);
    llama_log_set(log_errors, NULL);
    ggml_backend_load_all_from_path(HOSTS);
    struct llama_context_params parameters = llama_context_default_params();
    parameters.n_ctx = (uint32_t)(j.context * j.sequences);
    parameters.n_seq_max = (uint32_t)j.sequences;
    parameters.type_k = (enum ggml_type)j.key_type;
    parameters.n_threads = parameters.n_threads_batch = 2;
    parameters.flash_attn_type =
        strcmp(argv[3], "on") == 0 ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
    struct llama_model *model = llama_model_load_from_file(argv[0], llama_model_default_params());
    struct llama_context *context = model ? llama_init_from_model(model, parameters) : NULL;
    const bool ok = context && feed(context, &j, out);
    llama_free(context);
    llama_model_free(model);
    return fclose(out) == 0 && ok ? 0 : 1;
}
