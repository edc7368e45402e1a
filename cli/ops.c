// The list is made by asking each route about a small graph, so it cannot go out of date.
#include <strings.h>

#include "cli/cli.h"
#include "cli/harness/harness.h"

static const char *const routes[] = {"hvx", "qnn", "reference"};
enum { ROUTE_COUNT = sizeof routes / sizeof *routes, NAME_WIDTH = 18, ROUTE_WIDTH = 42 };

int hl_check_op_names(const hl_arguments *arguments) {
    for (char **name = arguments->operands; *name; name++) {
        if (**name == '-')
            return hl_complain(HL_EXIT_USAGE, "put '%s' before the names of ops", *name);
        if (!hl_case_op_named(*name))
            return hl_complain(HL_EXIT_USAGE, "there is no op '%s'; `hexlift ops` lists them",
                               *name);
    }
    return HL_EXIT_OK;
}

bool hl_op_picked(const hl_arguments *arguments, const char *name) {
    for (char **picked = arguments->operands; *picked; picked++)
        if (strcasecmp(*picked, name) == 0)
            return true;
    return !*arguments->operands;
}

static json_t *accepted_types(const hl_case_op *op, const char *route) {
    json_t *types = json_array();
    hl_case c = {.op = op, .rows = 2, .length = 64, .columns = 2, .heads = 1};
    hl_case_sample(op, 0, &c);
    c.flags = 0; // The plain form takes the most types.
    const int64_t length = c.length;
    for (c.type = 0; hl_type_name(c.type); c.type++) {
        const int64_t block = hl_type_block_elements(c.type);
        c.length = (length + block - 1) / block * block;
        if (hl_case_accepted(&c, route))
            json_array_append_new(types, json_string(hl_type_name(c.type)));
    }
    return types;
}

// Prints a line of an op's types, from next[route] on. Returns whether any are left.
static bool print_types(const json_t *op, int column, size_t next[ROUTE_COUNT]) {
    bool any_left = false;
    for (int r = 0; r < ROUTE_COUNT; r++) {
        const json_t *types = json_object_get(json_object_get(op, "routes"), routes[r]);
        const int start = NAME_WIDTH + ROUTE_WIDTH * r;
        for (; next[r] < json_array_size(types); next[r]++) {
            const json_t *type = json_array_get(types, next[r]);
            if (column + 2 + (int)json_string_length(type) > start + ROUTE_WIDTH)
                break;
            column +=
                printf("%*s %s", column < start ? start - column : 0, "", json_string_value(type));
        }
        any_left |= next[r] < json_array_size(types);
    }
    putchar('\n');
    return any_left;
}

static void print_table(const json_t *ops) {
    printf("%-*s", NAME_WIDTH + 1, "Op");
    for (int r = 0; r < ROUTE_COUNT; r++)
        printf("%-*s", r + 1 < ROUTE_COUNT ? ROUTE_WIDTH : 0, routes[r]);
    putchar('\n');
    for (size_t i = 0; i < json_array_size(ops); i++) {
        const json_t *op = json_array_get(ops, i);
        size_t next[ROUTE_COUNT] = {0};
        for (int column = printf("%s", json_string_value(json_object_get(op, "op")));
             print_types(op, column, next);)
            column = 0;
    }
    puts(
        "\nThe types are those of the weights, the cache or the table, else of the first operand.\n"
        "load converts them to f32, and store converts from it.\n"
        "qnn computes floats in FP16 and integers in 32 bits, and leaves the rest to hvx.");
}

static int run(const hl_arguments *arguments) {
    json_t *ops = json_array();
    for (size_t op = 0; hl_case_op_at(op); op++) {
        json_t *by_route = json_object();
        for (int r = 0; r < ROUTE_COUNT; r++)
            json_object_set_new(by_route, routes[r], accepted_types(hl_case_op_at(op), routes[r]));
        json_array_append_new(
            ops, json_pack("{ss so}", "op", hl_case_op_at(op)->name, "routes", by_route));
    }
    if (arguments->json) {
        hl_print_json(json_pack("{so}", "ops", ops));
    } else {
        print_table(ops);
        json_decref(ops);
    }
    return HL_EXIT_OK;
}

const hl_command hl_ops_command = {.name = "ops",
                                   .summary = "List the ops and types that each route takes.",
                                   .takes_json = true,
                                   .run = run};
