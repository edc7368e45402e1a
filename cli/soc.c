// The chip table, which chip this machine has, and which build of a model suits it.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

static const struct {
    const char *key, *sentence;
} sources[] = {
    [HL_CHIP_EMULATED] = {"emulated", "This machine has no Hexagon DSP, and emulates"},
    [HL_CHIP_ANDROID] = {"ro.soc.model", "Android's ro.soc.model says that this is"},
    [HL_CHIP_LINUX] = {"soc0", "Linux's /sys/devices/soc0 says that this is"},
    [HL_CHIP_OPTION] = {"option", "The option soc says that this is"},
    [HL_CHIP_DSP] = {"dsp", "This chip is in no table, and its DSP says that it is"},
};

static json_t *figure_or_null(int figure) {
    return figure ? json_integer(figure) : json_null();
}

static json_t *describe(const hl_chip *chip) {
    json_t *aliases = json_array(), *ids = json_array();
    for (const char *alias = chip->aliases; *alias;) {
        const size_t length = strcspn(alias, "|");
        json_array_append_new(aliases, json_stringn(alias, length));
        alias += length + (alias[length] == '|');
    }
    for (const uint16_t *id = chip->linux_ids; *id; id++)
        json_array_append_new(ids, json_integer(*id));
    return json_pack("{ss so so so so so so}", "name", chip->name, "hexagon_version",
                     figure_or_null(chip->hexagon_version), "vtcm_mib",
                     figure_or_null(chip->vtcm_mib), "fp16",
                     chip->qnn_id ? json_boolean(chip->has_fp16) : json_null(), "qnn_id",
                     figure_or_null(chip->qnn_id), "linux_ids", ids, "aliases", aliases);
}

static void print_figure(const char *prefix, int figure, int width) {
    const int used = figure ? printf("%s%d", prefix, figure) : printf("?");
    printf("%*s", width - used, "");
}

static void print_heading(void) {
    puts("Chip      Hexagon  VTCM MiB  QNN id  FP16  Also called");
}

static void print_row(const hl_chip *chip) {
    printf("%-10s", chip->name);
    print_figure("v", chip->hexagon_version, 9);
    print_figure("", chip->vtcm_mib, 10);
    print_figure("", chip->qnn_id, 8);
    printf("%-*s", *chip->aliases ? 6 : 0, !chip->qnn_id ? "?" : chip->has_fp16 ? "yes" : "no");
    for (const char *c = chip->aliases; *c; c++)
        *c == '|' ? fputs(", ", stdout) : putchar(*c);
    putchar('\n');
}

// The operands are the words of one name, so that it needs no quotes.
static int show_named(const hl_arguments *arguments) {
    char *name = hl_format("%s", arguments->operands[0]);
    for (char **word = arguments->operands + 1; *word; word++) {
        char *longer = hl_format("%s %s", name, *word);
        free(name);
        name = longer;
    }
    const hl_chip *chip;
    hl_error err;
    const hl_status status = hl_chip_find(name, &chip, &err);
    free(name);
    if (status != HL_OK)
        return hl_complain(HL_EXIT_USAGE, "%s", err.message);
    if (arguments->json) {
        hl_print_json(describe(chip));
    } else {
        print_heading();
        print_row(chip);
    }
    return HL_EXIT_OK;
}

static void print_all_as_json(const hl_chip *here, hl_chip_source source) {
    json_t *chips = json_array(), *machine = here ? describe(here) : json_null();
    for (size_t i = 0; hl_chip_at(i); i++)
        json_array_append_new(chips, describe(hl_chip_at(i)));
    if (here)
        json_object_set_new(machine, "source", json_string(sources[source].key));
    hl_print_json(json_pack("{so so}", "machine", machine, "chips", chips));
}

static void print_all(const hl_chip *here, hl_chip_source source) {
    print_heading();
    for (size_t i = 0; hl_chip_at(i); i++)
        print_row(hl_chip_at(i));
    puts("\nFP16 is QNN's; the HVX route runs floats on every chip. A ? is not published.");
    if (here) {
        printf("\n%s:\n", sources[source].sentence);
        print_row(here);
    }
}

// Standard output has only the path, for scripts.
static int pick(const hl_arguments *arguments) {
    size_t count = 0, index;
    while (arguments->operands[count])
        count++;
    if (count == 0)
        return hl_complain(HL_EXIT_USAGE, "usage: hexlift soc [--soc NAME] --pick FILE...");
    hl_variant *variants = hl_allocate(count, sizeof *variants);
    for (size_t i = 0; i < count; i++)
        variants[i].path = arguments->operands[i];
    hl_error why;
    const hl_status status = hl_variant_pick(arguments->options, variants, count, &index, &why);
    free(variants);
    if (status != HL_OK)
        return hl_complain(HL_EXIT_FAILED, "%s", why.message);
    const char *path = arguments->operands[index];
    if (arguments->json) {
        hl_print_json(json_pack("{so sI so}", "file", hl_json_text(path), "index",
                                (json_int_t)index, "reason", hl_json_text(why.message)));
        return HL_EXIT_OK;
    }
    hl_print_text(stderr, "hexlift: %s", why.message);
    fputc('\n', stderr);
    if (isatty(STDOUT_FILENO))
        hl_print_text(stdout, "%s", path);
    else // A script needs the very bytes.
        fputs(path, stdout);
    putchar('\n');
    return HL_EXIT_OK;
}

static int run(const hl_arguments *arguments) {
    bool picks;
    HL_CLI_TRY(hl_flag_switch(arguments, "pick", &picks));
    if (picks)
        return pick(arguments);
    if (*arguments->operands)
        return show_named(arguments);
    hl_chip here;
    hl_chip_source source = HL_CHIP_EMULATED;
    hl_error err;
    const hl_status status = hl_chip_detect(arguments->options, &here, &source, &err);
    if (status == HL_INVALID)
        return hl_complain(HL_EXIT_USAGE, "%s", err.message);
    // The table is of use even where the driver is broken.
    (arguments->json ? print_all_as_json : print_all)(status == HL_OK ? &here : NULL, source);
    return status == HL_OK ? HL_EXIT_OK : hl_complain(HL_EXIT_FAILED, "%s", err.message);
}

static const hl_option_info flags[] = {
    {"pick", "false|true", "false",
     "Take files, which are builds of one model, and print the best for this machine or for "
     "--soc."},
    {0},
};

const hl_command hl_soc_command = {
    .name = "soc",
    .operands = "[NAME | --pick FILE...]",
    .summary = "List the chips and say which this machine has, or describe the one named.",
    .flags = flags,
    .takes_options = true,
    .takes_json = true,
    .run = run,
};
