// Flags. Besides a command's own, there is one for each option of the library's table.
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/cli.h"

enum { MAX_FLAGS = 96, PROCEED = -1 };
enum {
    FLAG_HELP = 'h',
    FLAG_OUTPUT = 'o',
    FLAG_JSON = 256,
    FLAG_SEED,
    FLAG_CONFIG,
    FLAG_FIRST_OPTION
};
enum { FLAG_FIRST_OWN = FLAG_FIRST_OPTION + MAX_FLAGS };

typedef struct flags {
    struct option list[MAX_FLAGS + 1];
    char names[MAX_FLAGS][32];
    size_t count;
    hl_option_info own[MAX_FLAGS];          // It ends with {0}.
    const char *config, *values[MAX_FLAGS]; // By option.
} flags;

static bool is_switch(const hl_option_info *option) {
    return strcmp(option->values, "false|true") == 0 || strcmp(option->values, "true|false") == 0;
}

static void add_flag(flags *f, const char *name, int has_argument, int id) {
    char *spelt = f->names[f->count];
    snprintf(spelt, sizeof *f->names, "%s", name);
    for (char *c = spelt; (c = strchr(c, '_'));)
        *c = '-';
    f->list[f->count++] = (struct option){spelt, has_argument, NULL, id};
}

static const hl_option_info *find_flag(const hl_option_info *list, const char *name) {
    while (list->name && strcmp(list->name, name) != 0)
        list++;
    return list->name ? list : NULL;
}

static int argument_of(const hl_option_info *flag) {
    return is_switch(flag) ? optional_argument : required_argument;
}

static void list_flags(const hl_command *command, flags *f) {
    size_t count = 0;
    for (; command->flags && command->flags[count].name; count++)
        f->own[count] = command->flags[count];
    for (size_t i = 0; command->more_flags && command->more_flags(i); i++)
        f->own[count++] = *command->more_flags(i);
    add_flag(f, "help", no_argument, FLAG_HELP);
    for (int i = 0; f->own[i].name; i++)
        add_flag(f, f->own[i].name, argument_of(&f->own[i]), FLAG_FIRST_OWN + i);
    if (command->takes_json)
        add_flag(f, "json", no_argument, FLAG_JSON);
    if (command->takes_seed)
        add_flag(f, "seed", required_argument, FLAG_SEED);
    if (command->takes_options)
        add_flag(f, "config", required_argument, FLAG_CONFIG);
    for (size_t i = 0; command->takes_options && hl_option_at(i); i++)
        if (!find_flag(f->own, hl_option_at(i)->name))
            add_flag(f, hl_option_at(i)->name, argument_of(hl_option_at(i)),
                     FLAG_FIRST_OPTION + (int)i);
}

static const hl_option_info *describe_flag(const flags *f, int id) {
    static const hl_option_info common[] = {
        {"json", "", "", "Print JSON, in the place of a table."},
        {"seed", "N", "1", "The seed of the test data."},
        {"config", "FILE", "hexlift.cfg",
         "A file of options. Variables override it, and flags override both."},
    };
    if (id >= FLAG_FIRST_OWN)
        return &f->own[id - FLAG_FIRST_OWN];
    return id < FLAG_FIRST_OPTION ? &common[id - FLAG_JSON]
                                  : hl_option_at((size_t)(id - FLAG_FIRST_OPTION));
}

static int print_help(const hl_command *command, const flags *f) {
    printf("Usage: hexlift %s [FLAG...] %s\n\n%s\n", command->name,
           command->operands ? command->operands : "", command->summary);
    for (const struct option *flag = f->list + 1; flag->name; flag++) {
        const hl_option_info *info = describe_flag(f, flag->val);
        printf("\n  %s--%s %s\n      %s", strcmp(flag->name, "output") == 0 ? "-o, " : "",
               flag->name, flag->has_arg == required_argument ? info->values : "", info->help);
        if (*info->default_value && flag->has_arg == required_argument)
            printf(" Default: %s.", info->default_value);
        putchar('\n');
    }
    return HL_EXIT_OK;
}

static int unknown_flag(const hl_command *command, const flags *f, const char *typed) {
    char known[MAX_FLAGS * 40] = "";
    for (size_t i = 0, at = 0; i < f->count; i++)
        at += (size_t)snprintf(known + at, sizeof known - at, " --%s", f->list[i].name);
    return hl_complain(HL_EXIT_USAGE, "%s has no flag '%s'; it has%s", command->name, typed, known);
}

static int read_seed(const char *text, hl_arguments *arguments) {
    char *end;
    errno = 0;
    const long long seed = strtoll(text, &end, 10);
    if (end == text || *end || errno != 0 || seed < 0)
        return hl_complain(HL_EXIT_USAGE, "'%s' is not a seed; use a whole number from 0 up", text);
    arguments->seed = (uint64_t)seed;
    arguments->seed_given = true;
    return PROCEED;
}

// Gives PROCEED, or an exit status.
static int parse(const hl_command *command, flags *f, int argc, char **argv,
                 hl_arguments *arguments) {
    const char *letters = command->operands_have_flags  ? "+:h"
                          : find_flag(f->own, "output") ? ":ho:"
                                                        : ":h";
    int status = PROCEED;
    for (int id;
         status == PROCEED && (id = getopt_long(argc, argv, letters, f->list, NULL)) != -1;) {
        if (id == FLAG_HELP)
            status = print_help(command, f);
        else if (id == FLAG_JSON)
            arguments->json = true;
        else if (id == FLAG_SEED)
            status = read_seed(optarg, arguments);
        else if (id == FLAG_CONFIG)
            f->config = optarg;
        else if (id == FLAG_OUTPUT)
            arguments->flags[arguments->flag_count++] = (hl_flag){"output", optarg};
        else if (id >= FLAG_FIRST_OWN)
            arguments->flags[arguments->flag_count++] =
                (hl_flag){describe_flag(f, id)->name, optarg ? optarg : "true"};
        else if (id >= FLAG_FIRST_OPTION)
            f->values[id - FLAG_FIRST_OPTION] = optarg ? optarg : "true";
        else if (id == ':')
            status = hl_complain(HL_EXIT_USAGE, "%s needs a value; see `hexlift %s --help`",
                                 argv[optind - 1], command->name);
        else
            status =
                unknown_flag(command, f,
                             optopt > 0 && optopt < FLAG_JSON ? (char[]){'-', (char)optopt, '\0'}
                                                              : argv[optind - 1]);
    }
    arguments->operands = argv + optind;
    const bool missing = command->operands && *command->operands != '[' && !*arguments->operands;
    if (status == PROCEED && (missing || (!command->operands && *arguments->operands)))
        return hl_complain(HL_EXIT_USAGE, "usage: hexlift %s [FLAG...] %s", command->name,
                           command->operands ? command->operands : "");
    return status;
}

static int read_options(const flags *f, hl_options **out_options) {
    hl_error err;
    hl_status status = hl_options_create(out_options, &err);
    if (status == HL_OK)
        status = hl_options_load(*out_options, f->config, &err);
    for (size_t i = 0; status == HL_OK && hl_option_at(i); i++)
        if (f->values[i])
            status = hl_options_set(*out_options, hl_option_at(i)->name, f->values[i], &err);
    return status == HL_OK ? PROCEED : hl_complain(HL_EXIT_USAGE, "%s", err.message);
}

const char *hl_flag_value(const hl_arguments *arguments, const char *name) {
    for (size_t i = arguments->flag_count; i-- > 0;)
        if (strcmp(arguments->flags[i].name, name) == 0)
            return arguments->flags[i].value;
    return find_flag(arguments->known_flags, name)->default_value;
}

bool hl_flag_given(const hl_arguments *arguments, const char *name) {
    for (size_t i = 0; i < arguments->flag_count; i++)
        if (strcmp(arguments->flags[i].name, name) == 0)
            return true;
    return false;
}

int hl_flag_count(const hl_arguments *arguments, const char *name, size_t *out_count) {
    const char *text = hl_flag_value(arguments, name);
    char *end;
    const long long count = strtoll(text, &end, 10);
    if (end == text || *end || count < 0)
        return hl_complain(HL_EXIT_USAGE, "--%s cannot be '%s'; use a whole number from 0 up", name,
                           text);
    *out_count = (size_t)count;
    return HL_EXIT_OK;
}

int hl_flag_switch(const hl_arguments *arguments, const char *name, bool *out_on) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    const char *text = hl_flag_value(arguments, name);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strcasecmp(text, words[i]) == 0) {
            *out_on = i % 2;
            return HL_EXIT_OK;
        }
    return hl_complain(HL_EXIT_USAGE, "--%s cannot be '%s'; use true or false", name, text);
}

int hl_invoke(const hl_command *command, int argc, char **argv) {
    flags f = {0};
    hl_arguments arguments = {
        .seed = 1, .flags = hl_allocate((size_t)argc, sizeof(hl_flag)), .known_flags = f.own};
    list_flags(command, &f);
    int status = parse(command, &f, argc, argv, &arguments);
    if (status == PROCEED && command->takes_options)
        status = read_options(&f, &arguments.options);
    if (status == PROCEED)
        status = command->run(&arguments);
    hl_options_destroy(arguments.options);
    free(arguments.flags);
    return status;
}
