// Usage: llama_logits [FLAG VALUE]... MODEL TOKENS BATCH on|off OUTPUT
// Feeds a fixed text to a model, BATCH tokens at a time, with flash attention on or off, and writes
// the logits after each token as float32. Without GGML_BACKEND_PATH it runs on the CPU.
//   -p N       The first batch, the prompt, has N tokens.
//   -f N       They start at this position.
//   -s N       Sequences. Each starts a token later in the text than the last.
//   -c N       The context of each. With -u 1 they share one cache.
//   -k, -v N   ggml's numbers for the types of the keys and the values.
//   -l FILE    A LoRA adapter.
// After the prompt, in this order:
//   -w FILE    Saves the state.
//   -r FILE    Goes on in a new context, from the state in the file.
//   -d N       Drops the first N tokens from the cache, and shifts the rest back.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "llama.h"

enum { MOST_TOKENS = 1024 };

typedef struct job {
    int tokens, batch, prompt, position, sequences, context, unified, key_type, value_type, dropped;
    const char *adapter_path, *save_path, *restore_path;
    bool flash_attention;
    struct llama_model *model;
    struct llama_adapter_lora *adapter;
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

static struct llama_context *open_context(job *j) {
    struct llama_context_params parameters = llama_context_default_params();
    parameters.n_ctx = (uint32_t)(j->context * j->sequences);
    parameters.n_seq_max = (uint32_t)j->sequences;
    parameters.kv_unified = j->unified;
    parameters.type_k = (enum ggml_type)j->key_type;
    parameters.type_v = (enum ggml_type)j->value_type;
    parameters.n_threads = parameters.n_threads_batch = 1;
    parameters.flash_attn_type =
        j->flash_attention ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
    struct llama_context *context = llama_init_from_model(j->model, parameters);
    if (context && j->adapter)
        llama_set_adapters_lora(context, &j->adapter, 1, &(float){1});
    return context;
}

// Feeds each sequence its `count` next tokens.
static bool feed_batch(struct llama_context *context, const job *j, const llama_token *tokens,
                       int count, FILE *out) {
    const size_t width = (size_t)llama_vocab_n_tokens(llama_model_get_vocab(j->model));
    const llama_pos last = llama_memory_seq_pos_max(llama_get_memory(context), 0),
                    first = last < 0 ? j->position : last + 1;
    struct llama_batch_ext *batch = llama_batch_ext_init(context);
    int32_t size = 0;
    for (int i = 0; i < count; i++) {
        for (int sequence = 0; sequence < j->sequences; sequence++, size++) {
            llama_batch_ext_add_token(batch, sequence, tokens[i + sequence]);
            llama_batch_ext_set_pos(batch, size, &(llama_pos){first + i});
            llama_batch_ext_set_output_logits(batch, size, true);
        }
    }
    bool ok = llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch) == 0;
    for (int32_t i = 0; ok && i < size; i++)
        ok = fwrite(llama_get_logits_ith(context, i), sizeof(float), width, out) == width;
    llama_batch_ext_free(batch);
    return ok;
}

static bool after_prompt(struct llama_context **context, job *j) {
    llama_token none = 0;
    if (j->save_path && !llama_state_save_file(*context, j->save_path, &none, 0))
        return false;
    if (j->restore_path) {
        llama_free(*context);
        *context = open_context(j);
        if (!*context || !llama_state_load_file(*context, j->restore_path, &none, 0, &(size_t){0}))
            return false;
    }
    if (j->dropped == 0)
        return true;
    llama_memory_t memory = llama_get_memory(*context);
    const bool ok = llama_memory_seq_rm(memory, 0, 0, j->position + j->dropped);
    llama_memory_seq_add(memory, 0, 0, -1, -j->dropped);
    return ok;
}

static bool feed(job *j, FILE *out) {
    llama_token tokens[MOST_TOKENS];
    struct llama_context *context = open_context(j);
    bool ok = context &&
              llama_tokenize(llama_model_get_vocab(j->model), text, (int32_t)strlen(text), tokens,
                             MOST_TOKENS, false, false) >= j->tokens + j->sequences - 1;
    for (int at = 0, size = j->prompt ? j->prompt : j->batch; ok && at < j->tokens;
         at += size, size = j->batch) {
        ok =
            feed_batch(context, j, tokens + at, size < j->tokens - at ? size : j->tokens - at, out);
        if (ok && at == 0)
            ok = after_prompt(&context, j);
    }
    llama_free(context);
    return ok;
}

static int number(const char *digits) {
    return (int)strtol(digits, NULL, 10);
}

static bool read_flags(int argc, char **argv, job *j) {
    int *const numbers[128] = {['p'] = &j->prompt,     ['f'] = &j->position, ['s'] = &j->sequences,
                               ['c'] = &j->context,    ['u'] = &j->unified,  ['k'] = &j->key_type,
                               ['v'] = &j->value_type, ['d'] = &j->dropped};
    const char **const paths[128] = {
        ['l'] = &j->adapter_path, ['w'] = &j->save_path, ['r'] = &j->restore_path};
    for (int flag; (flag = getopt(argc, argv, "p:f:s:c:u:k:v:d:l:w:r:")) != -1;) {
        if (numbers[flag])
            *numbers[flag] = number(optarg);
        else if (paths[flag])
            *paths[flag] = optarg;
        else
            return false;
    }
    return true;
}

int main(int argc, char **argv) {
    job j = {
        .sequences = 1, .context = 256, .key_type = GGML_TYPE_F16, .value_type = GGML_TYPE_F16};
    FILE *out =
        read_flags(argc, argv, &j) && argc - optind == 5 ? fopen(argv[argc - 1], "wb") : NULL;
    if (!out)
        return 2;
    argv += optind;
    j.tokens = number(argv[1]);
    j.batch = number(argv[2]);
    j.flash_attention = strcmp(argv[3], "on") == 0;
    llama_log_set(log_errors, NULL);
    ggml_backend_load_all_from_path(HOSTS);
    j.model = llama_model_load_from_file(argv[0], llama_model_default_params());
    if (j.model && j.adapter_path)
        j.adapter = llama_adapter_lora_init(j.model, j.adapter_path);
    const bool ok = j.model && (j.adapter || !j.adapter_path) && feed(&j, out);
    llama_model_free(j.model);
    return fclose(out) == 0 && ok ? 0 : 1;
}
