#include "src/routes/qnn/target.h"

#include <string.h>

#include "src/base/error.h"
#include "src/base/options.h"
#include "src/device/detect.h"

enum { OLDEST_HTP = 68 };

static hl_status fit_htp(const hl_options *options, qn_target *target, hl_error *err) {
    const hl_chip *chip = &target->chip;
    if (chip->hexagon_version != 0 && chip->hexagon_version < OLDEST_HTP)
        return hl_fail(err, HL_UNAVAILABLE,
                       "this DSP is Hexagon v%u, and QNN's HTP needs v%d or later; use the CPU on "
                       "this device",
                       chip->hexagon_version, OLDEST_HTP);
    // On a device, QNN finds out for itself which chip it has.
    if (chip->qnn_id == 0 && !target->has_dsp)
        return hl_fail(err, HL_UNSUPPORTED,
                       "QNN's id for %s is not published, so QNN cannot compile for it away from "
                       "the device; set soc to v%u, or route to hvx",
                       chip->name, chip->hexagon_version);
    if (chip->has_fp16 || chip->qnn_id == 0)
        return HL_OK;
    if (hl_option_is(options, HL_OPTION_PRECISION, "fp16"))
        return hl_fail(err, HL_UNSUPPORTED,
                       "precision is fp16, but QNN has no FP16 on %s; quantise the model and unset "
                       "precision, or set route to hvx",
                       chip->name);
    target->no_floats = "QNN has no FP16 on this chip; quantise the model, or set route to hvx";
    return HL_OK;
}

hl_status qn_target_choose(const hl_options *options, qn_target *out_target, hl_error *err) {
    *out_target =
        (qn_target){.floats = QN_F16, .single_heads = hl_option_number(options, HL_OPTION_MHA2SHA)};
    hl_chip_source source;
    HL_TRY(hl_chip_detect(options, &out_target->chip, &source, err));
    out_target->has_dsp = source != HL_CHIP_EMULATED;
    if (hl_option_is(options, HL_OPTION_PRECISION, "quantized"))
        out_target->no_floats = "precision is quantized; quantise the model, or unset precision";
    if (!hl_option_is(options, HL_OPTION_BACKEND, "gpu"))
        return fit_htp(options, out_target, err);
    if (hl_option_is(options, HL_OPTION_PRECISION, "fp32"))
        out_target->floats = QN_F32;
    return HL_OK;
}
