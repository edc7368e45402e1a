#include "cli/cli.h"

static int run(const hl_arguments *arguments) {
    puts("| Option | Values | Default | Meaning |\n|---|---|---|---|");
    const hl_option_info *option;
    for (size_t i = 0; (option = hl_option_at(i)); i++) {
        printf("| `%s` | ", option->name);
        for (const char *c = option->values; *c; c++)
            *c == '|' ? fputs(", ", stdout) : putchar(*c);
        printf(" | %s | %s |\n", option->default_value, option->help);
    }
    return HL_EXIT_OK;
}

const hl_command hl_options_command = {
    .name = "options", .summary = "Print the table of options, as Markdown.", .run = run};
