#include "src/routes/qnn/sessions.h"

#include <stdlib.h>

#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/log.h"

static void keep_or_free(const qn_device *device, qn_shared *shared, const qn_context *context) {
    if (device->keeps_pieces && shared->session) {
        shared->piece.data = context->data;
        shared->piece.bytes = context->bytes;
    } else {
        free(context->data);
    }
}

static bool load_lent(qn_device *device, const qn_model *model, qn_shared *shared) {
    for (qn_loan *loan = device->loans; loan; loan = loan->next) {
        for (size_t i = 0; i < loan->pieces->count; i++) {
            const qn_piece *piece = &loan->pieces->items[i];
            if (piece->model_hash != shared->piece.model_hash)
                continue;
            const qn_context context = {.data = piece->data, .bytes = piece->bytes};
            shared->is_from_loan = qn_session_load(device->stack, model, &context, &shared->session,
                                                   &loan->failure) == HL_OK;
            device->counts->qnn_context_bytes += shared->is_from_loan ? piece->bytes : 0;
            return shared->is_from_loan;
        }
    }
    return false;
}

// An entry that QNN will not load is compiled again, and overwritten.
static bool load_cached(qn_device *device, const qn_model *model, qn_shared *shared) {
    qn_cached entry;
    hl_error err;
    if (!qn_stack_describe(device->stack)->can_cache ||
        !qn_cache_find(device->cache, shared->key, &entry))
        return false;
    qn_context context = {.path = entry.path, .bytes = entry.bytes};
    if (device->keeps_pieces &&
        hl_read_file(entry.path, entry.bytes, &context.data, &context.bytes) != 0)
        return false;
    const bool loaded =
        qn_session_load(device->stack, model, &context, &shared->session, &err) == HL_OK;
    if (loaded)
        device->counts->qnn_context_bytes += context.bytes;
    else
        hl_log(device->log_level, HL_LOG_WARNING, "a cached graph is compiled again: %s",
               err.message);
    keep_or_free(device, shared, &context);
    return loaded;
}

static hl_status compile(qn_device *device, qn_model *model, hl_graph *graph, bool *refused,
                         qn_shared *shared, hl_error *err) {
    qn_context context = {0};
    hl_status status = qn_model_fill(model, graph, err);
    hl_graph_drop_constants(graph);
    if (status == HL_OK)
        status = qn_session_compile(device->stack, model, refused, &shared->session, &context, err);
    qn_model_drop_data(model);
    if (status == HL_OK) {
        device->counts->qnn_compiles++;
        device->counts->qnn_context_bytes += context.bytes;
    }
    if (status == HL_OK && context.bytes > 0)
        qn_cache_write(device->cache, shared->key, &context);
    keep_or_free(device, shared, &context);
    return status;
}

static bool has_fp16(const qn_model *model) {
    bool any = false;
    for (size_t i = 0; i < model->tensors.count; i++)
        any |= model->tensors.items[i].form.type == QN_F16;
    return any;
}

hl_status qn_shared_obtain(qn_device *device, qn_model *model, hl_graph *graph, bool *refused,
                           qn_shared **out_shared, hl_error *err) {
    // The model's hash does not cover the code that fills its constants, but our release does.
    const uint64_t identity =
        hl_hash(qn_stack_describe(device->stack)->identity, HL_VERSION, sizeof HL_VERSION);
    const uint64_t model_hash = qn_model_hash(model, graph);
    const uint64_t key = hl_hash(model_hash, &identity, sizeof identity);
    qn_shared *shared = device->sessions;
    while (shared && shared->key != key)
        shared = shared->next;
    if (!shared) {
        shared = malloc(sizeof *shared);
        if (!shared)
            return hl_fail_memory(err);
        *shared = (qn_shared){.next = device->sessions,
                              .key = key,
                              .piece.model_hash = model_hash,
                              .has_fp16 = has_fp16(model)};
        const hl_status status =
            load_lent(device, model, shared) || load_cached(device, model, shared)
                ? HL_OK
                : compile(device, model, graph, refused, shared, err);
        if (status != HL_OK) {
            free(shared);
            return status;
        }
        device->sessions = shared;
        device->counts->qnn_graphs++;
    }
    hl_graph_drop_constants(graph);
    shared->references++;
    *out_shared = shared;
    return HL_OK;
}

void qn_shared_release(qn_device *device, qn_shared *shared) {
    if (!shared || --shared->references > 0)
        return;
    qn_shared **link = &device->sessions;
    while (*link != shared)
        link = &(*link)->next;
    *link = shared->next;
    qn_session_destroy(shared->session);
    free(shared->piece.data);
    free(shared);
}
