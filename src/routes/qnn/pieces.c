#include "src/routes/qnn/pieces.h"

#include "src/base/options.h"
#include "src/routes/qnn/sessions.h"

void qn_lend(void *opaque, qn_loan *loan) {
    qn_device *device = opaque;
    loan->next = device->loans;
    device->loans = loan;
}

bool qn_reclaim(void *opaque, qn_loan *loan) {
    qn_device *device = opaque;
    qn_loan **link = &device->loans;
    while (*link != loan)
        link = &(*link)->next;
    *link = loan->next;
    for (size_t i = 0; i < loan->pieces->count; i++) {
        const qn_shared *shared = device->sessions;
        while (shared && shared->piece.model_hash != loan->pieces->items[i].model_hash)
            shared = shared->next;
        if (!shared || !shared->is_from_loan)
            return false;
    }
    return true;
}

void qn_keep_pieces(void *opaque) {
    qn_device *device = opaque;
    device->keeps_pieces = true;
    qn_stack_want_contexts(device->stack);
}

hl_status qn_take_pieces(void *opaque, qn_pieces *pieces, bool *out_needs_fp16, hl_error *err) {
    const qn_device *device = opaque;
    *out_needs_fp16 = false;
    for (qn_shared *shared = device->sessions; shared; shared = shared->next) {
        if (!shared->piece.data)
            return hl_fail(err, HL_UNAVAILABLE,
                           "QNN did not give its compiled graph, which is over 2 GiB, or has no "
                           "room in the temporary folder; split the model, or set TMPDIR");
        if (!HL_PUSH(*pieces, &shared->piece))
            return hl_fail_memory(err);
        shared->piece.data = NULL;
        *out_needs_fp16 |= shared->has_fp16;
    }
    return HL_OK;
}

static qn_platform platform_for(const hl_options *options, const qn_target *target) {
    qn_platform platform = {target->chip, "", NULL};
    const int vtcm = hl_option_number(options, HL_OPTION_VTCM_MB);
    if (vtcm != 0)
        platform.chip.vtcm_mib = (uint8_t)vtcm;
    // QNN is left to judge a chip that is in no table.
    platform.chip.has_fp16 |= target->chip.qnn_id == 0;
    if (!hl_option_is(options, HL_OPTION_BACKEND, "htp"))
        platform.no_pieces = "backend is not htp";
    else if (hl_option_is(options, HL_OPTION_PREPARE, "on_device"))
        platform.no_pieces = "prepare is on_device";
    else if (*hl_option_text(options, HL_OPTION_SAVER_DIR) ||
             *hl_option_text(options, HL_OPTION_DLC_DIR) ||
             *hl_option_text(options, HL_OPTION_QNN_JSON_DIR))
        platform.no_pieces = "saver_dir, dlc_dir or qnn_json_dir is set";
    return platform;
}

qn_platform qn_platform_of(const void *opaque) {
    const qn_device *device = opaque;
    qn_platform platform = platform_for(device->options, &device->target);
    platform.qnn_version = qn_stack_describe(device->stack)->qnn_version;
    return platform;
}

hl_status qn_platform_foresee(const hl_options *options, qn_platform *out_platform, hl_error *err) {
    qn_target target;
    HL_TRY(qn_target_choose(options, &target, err));
    *out_platform = platform_for(options, &target);
    return HL_OK;
}
