#include "cli/onnx/import.h"

#include "cli/model/bundle.h"
#include "cli/onnx/session.h"

int hl_try_import(const hl_ort *ort, const char *path, const hl_options *options,
                  const hl_shapes *shapes, hl_model *out_model, hl_error *why_not) {
    const hl_onnx_observer observer = {
        .place_only = true, .shapes = shapes->items, .shape_count = shapes->count};
    hl_bundle *bundle = NULL;
    hl_ort importing = *ort;
    importing.out_bundle = &bundle;
    importing.why_no_bundle = why_not;
    hl_options *portable = hl_quiet_options("hvx");
    int status =
        hl_session_open(&importing, path, options ? options : portable, &observer, out_model);
    hl_options_destroy(portable);
    if (status == HL_EXIT_OK)
        status = hl_apply_shapes(shapes, out_model);
    if (bundle) {
        hl_model_close(out_model);
        hl_model_of_bundle(path, bundle, out_model);
    }
    return status;
}

int hl_import(const hl_ort *ort, const char *path, const hl_shapes *shapes, hl_model *out_model) {
    hl_error why_not = {""};
    HL_CLI_TRY(hl_try_import(ort, path, NULL, shapes, out_model, &why_not));
    return out_model->bundle ? HL_EXIT_OK
                             : hl_complain(HL_EXIT_FAILED, "cannot make a bundle of %s: %s", path,
                                           why_not.message);
}
