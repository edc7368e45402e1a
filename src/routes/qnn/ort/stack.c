#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "src/base/error.h"
#include "src/base/hash.h"
#include "src/base/options.h"
#include "src/routes/qnn/ort/find.h"
#include "src/routes/qnn/ort/settings.h"

static hl_status open_stack(qn_stack *stack, const qn_target *target, hl_error *err) {
    char folder[PATH_MAX], backend[PATH_MAX];
    HL_TRY(qn_settings_check(stack->options, target, err));
    HL_TRY(qn_find_plugin(hl_option_text(stack->options, HL_OPTION_QNN_DIR), folder, err));
    HL_TRY(qn_runtime_load(folder, &stack->runtime, err));
    qn_join(backend, folder, "libQnnHtp.so");
    if (!dlopen(backend, RTLD_NOW))
        return hl_fail(err, HL_UNAVAILABLE, "%s; " QN_INSTALL_FIX, dlerror());
    stack->info.simulated = true;
    snprintf(stack->info.name, sizeof stack->info.name, "QNN on the HTP simulator");
    return qn_settings_choose(stack, target, backend, err);
}

hl_status qn_stack_open(const hl_options *options, const qn_target *target, qn_stack **out_stack,
                        hl_error *err) {
    qn_stack *stack = calloc(1, sizeof *stack);
    hl_status status =
        stack ? hl_options_clone(options, &stack->options, err) : hl_fail_memory(err);
    if (status == HL_OK) {
        qn_runtime_lock();
        status = open_stack(stack, target, err);
        qn_runtime_unlock();
    }
    if (status != HL_OK)
        qn_stack_close(stack);
    *out_stack = status == HL_OK ? stack : NULL;
    return status;
}

void qn_stack_close(qn_stack *stack) {
    if (!stack)
        return;
    qn_settings_release(&stack->settings);
    hl_options_destroy(stack->options);
    free(stack);
}

const qn_stack_info *qn_stack_describe(const qn_stack *stack) {
    return &stack->info;
}
