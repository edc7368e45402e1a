// The list is made by asking each route about a small graph, so it cannot go out of date.
#include <string.h>

#include "cli/cli.h"
#include "cli/harness/harness.h"

static const char *const routes[] = {"hvx", "reference"};
enum { ROUTE_COUNT = sizeof routes / sizeof *routes };

static json_t *accepted_types(hl_case_op op, const char *route) {
    json_t *types = json_array();
    for (int type = 0; hl_type_name((hl_type)type); type++)
        if (hl_case_accepted(&(hl_case){op, (hl_type)type, 2, 64, 2, 1, 0, HL_DATA_TYPICAL}, route))
            json_array_append_new(types, json_string(hl_type_name((hl_type)type)));
    return types;
}

static void print_table(const json_t *ops) {
    printf("%-13s%-29s%s\n", "Op", routes[0], routes[1]);
    for (size_t i = 0; i < json_array_size(ops); i++) {
        const json_t *op = json_array_get(ops, i);
        int column = printf("%s", json_string_value(json_object_get(op, "op")));
        for (int r = 0; r < ROUTE_COUNT; r++) {
            const json_t *types = json_object_get(json_object_get(op, "routes"), routes[r]);
            column += printf("%*s", 12 + 29 * r - column, "");
            for (size_t j = 0; j < json_array_size(types); j++)
                column += printf(" %s", json_string_value(json_array_get(types, j)));
        }
        putchar('\n');
    }
    puts(
        "\nThe types are those of the weights, the cache or the table, else of the first operand.\n"
        "load converts them to f32, and store converts from it.");
}

static int run(const hl_arguments *arguments) {
    json_t *ops = json_array();
    for (int op = 0; op < HL_CASE_OP_COUNT; op++) {
        json_t *by_route = json_object();
        for (int r = 0; r < ROUTE_COUNT; r++)
            json_object_set_new(by_route, routes[r], accepted_types((hl_case_op)op, routes[r]));
        json_array_append_new(
            ops, json_pack("{ss so}", "op", hl_case_op_name((hl_case_op)op), "routes", by_route));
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
