// What a compiled model needs, and whether a chip has it.
#include <string.h>
#include <strings.h>

#include "cli/inspect/description.h"

static const hl_option_info flags[] = {
    {"soc", "NAME", "",
     "Also say whether it suits this chip, or with none, a phone that has no NPU. If it does not, "
     "the exit status is 1."},
    {"qnn_version", "X.Y", "", "The release of QNN that the app has, for the verdict of --soc."},
    {0},
};

typedef struct device {
    bool is_given;
    const hl_chip *chip; // NULL for none.
    const char *qnn_version;
} device;

static bool is_version(const char *text) {
    text += strspn(text, "vV");
    const size_t digits = strspn(text, "0123456789");
    return digits > 0 && text[digits] == '.' && strspn(text + digits + 1, "0123456789") > 0;
}

static int read_device(const hl_arguments *arguments, device *out) {
    const char *soc = hl_flag_value(arguments, "soc");
    *out = (device){hl_flag_given(arguments, "soc"), NULL, hl_flag_value(arguments, "qnn_version")};
    if (hl_flag_given(arguments, "qnn_version") && !(out->is_given && is_version(out->qnn_version)))
        return hl_complain(HL_EXIT_USAGE,
                           "--qnn-version takes a release such as 2.51, and needs --soc");
    if (!out->is_given || strcasecmp(soc, "none") == 0)
        return HL_EXIT_OK;
    if (!*soc)
        return hl_complain(HL_EXIT_USAGE, "--soc is empty; name a chip, such as SM8750");
    hl_error err;
    return hl_chip_find(soc, &out->chip, &err) == HL_OK
               ? HL_EXIT_OK
               : hl_complain(HL_EXIT_USAGE, "%s", err.message);
}

// Ours is the one format that can be checked in full.
static int add_bundle(json_t *description, const char *path) {
    hl_bundle *bundle;
    hl_error err;
    if (hl_bundle_load(path, &bundle, &err) != HL_OK)
        return hl_complain(HL_EXIT_FAILED, "%s", err.message);
    hl_describe_bundle(description, bundle);
    hl_bundle_destroy(bundle);
    return HL_EXIT_OK;
}

static bool add_verdict(json_t *description, const hl_needs *needs, const device *d) {
    static const char *const fits[] = {
        [HL_FIT_NONE] = "none",         [HL_FIT_OLDER] = "older",     [HL_FIT_CPU] = "cpu",
        [HL_FIT_PORTABLE] = "portable", [HL_FIT_VERSION] = "version", [HL_FIT_CHIP] = "chip",
    };
    hl_error why;
    const hl_fit fit = hl_needs_fit(needs, d->chip, d->qnn_version, &why);
    json_object_set_new(description, "verdict",
                        json_pack("{ss? sb ss so}", "soc", d->chip ? d->chip->name : NULL, "runs",
                                  fit != HL_FIT_NONE, "fit", fits[fit], "reason",
                                  hl_json_text(why.message)));
    return fit != HL_FIT_NONE;
}

static int run(const hl_arguments *arguments) {
    const char *path = arguments->operands[0];
    if (arguments->operands[1])
        return hl_complain(HL_EXIT_USAGE,
                           "inspect takes one file, and '%s' is another; put quotes around a name "
                           "with spaces, or choose among files with `hexlift soc --pick`",
                           arguments->operands[1]);
    device d;
    HL_CLI_TRY(read_device(arguments, &d));
    hl_needs *needs;
    hl_error err;
    if (hl_needs_read(&(hl_variant){.path = path}, &needs, &err) != HL_OK)
        return hl_complain(HL_EXIT_FAILED, "%s", err.message);
    json_t *description = hl_describe_needs(path, needs);
    int status =
        hl_needs_format(needs) == HL_FILE_BUNDLE ? add_bundle(description, path) : HL_EXIT_OK;
    if (status == HL_EXIT_OK) {
        if (d.is_given && !add_verdict(description, needs, &d))
            status = HL_EXIT_FAILED;
        if (arguments->json)
            hl_print_json(json_incref(description));
        else
            hl_print_description(description);
    }
    json_decref(description);
    hl_needs_destroy(needs);
    return status;
}

const hl_command hl_inspect_command = {
    .name = "inspect",
    .operands = "FILE",
    .summary = "Say what a .hxl, .pte, .tflite, .litertlm or EPContext model needs.",
    .flags = flags,
    .takes_json = true,
    .run = run,
};
