#include "cli/inspect/description.h"

#include <stdlib.h>
#include <string.h>

static void print_ports(const char *label, const json_t *ports) {
    for (size_t i = 0; i < json_array_size(ports); i++) {
        const json_t *port = json_array_get(ports, i);
        hl_print_text(stdout, "%-9s'%s': %s ", label, hl_text_of(port, "name"),
                      hl_text_of(port, "type"));
        hl_print_value(json_object_get(port, "shape"));
        putchar('\n');
    }
}

// `name` is NULL for an item of a list.
static void print_tree(const char *name, const json_t *value, int indent) {
    printf("%*s%s", indent, "", name ? name : "-");
    if (json_object_size(value) == 0 && json_array_size(value) == 0) {
        fputs(name ? " = " : " ", stdout);
        hl_print_value(value);
    }
    putchar('\n');
    for (size_t i = 0; i < json_array_size(value); i++)
        print_tree(NULL, json_array_get(value, i), indent + 2);
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)value, key, member)
        print_tree(key, member, indent + 2);
}

static void print_target(const json_t *target) {
    const char *soc = hl_text_of(target, "soc"), *qnn = hl_text_of(target, "qnn_version");
    hl_print_text(stdout, "  for %s", *soc ? soc : "an unnamed chip");
    if (hl_count_of(target, "hexagon_version"))
        printf(", Hexagon v%lld", hl_count_of(target, "hexagon_version"));
    if (hl_count_of(target, "vtcm_mib"))
        printf(", %lld MiB of VTCM", hl_count_of(target, "vtcm_mib"));
    printf("%s%s%s\n", json_is_true(json_object_get(target, "needs_fp16")) ? ", FP16" : "",
           *qnn ? ", QNN " : "", qnn);
}

static bool need_the_same(const json_t *a, const json_t *b) {
    static const char *const keys[] = {"kind", "backend", "file", "targets", "spec"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        const json_t *first = json_object_get(a, keys[i]), *second = json_object_get(b, keys[i]);
        if (first != second && !json_equal(first, second))
            return false;
    }
    return true;
}

// A language model has dozens of parts that differ only in name and size. Gives how many there are.
static size_t print_parts_from(const json_t *parts, size_t first) {
    const json_t *part = json_array_get(parts, first), *targets = json_object_get(part, "targets");
    size_t count = 0;
    uint64_t bytes = 0;
    for (; first + count < json_array_size(parts) &&
           need_the_same(part, json_array_get(parts, first + count));
         count++)
        bytes += (uint64_t)hl_count_of(json_array_get(parts, first + count), "bytes");
    putchar('\n');
    hl_print_text(stdout, "'%s'", hl_text_of(part, "name"));
    if (count > 1)
        printf(" and %zu more", count - 1);
    const char *file = hl_text_of(part, "file");
    hl_print_text(stdout, ": %s, %s, %s%s%s", hl_text_of(part, "backend"), hl_text_of(part, "kind"),
                  hl_describe_bytes(bytes).text, *file ? " in " : "", file);
    putchar('\n');
    for (size_t i = 0; i < json_array_size(targets); i++)
        print_target(json_array_get(targets, i));
    if (json_object_get(part, "spec")) {
        char *name = hl_format("qc_compiler_spec, in the layout of ExecuTorch %s",
                               hl_text_of(part, "spec_layout"));
        print_tree(name, json_object_get(part, "spec"), 2);
        free(name);
    }
    return count;
}

void hl_print_description(const json_t *description) {
    hl_print_text(stdout, "File     %s (%s, %s)", hl_text_of(description, "file"),
                  hl_text_of(description, "format"),
                  hl_describe_bytes((uint64_t)hl_count_of(description, "bytes")).text);
    putchar('\n');
    hl_print_list("Runtime", "", json_object_get(description, "runtime"));
    const bool is_portable = json_is_true(json_object_get(description, "portable"));
    if (*hl_text_of(description, "least_qnn"))
        printf("QNN      %s or later%s\n", hl_text_of(description, "least_qnn"),
               is_portable ? ", to use its contexts" : "");
    hl_print_list("Chips", "", json_object_get(description, "chips"));
    hl_print_list("Hexagon", "v", json_object_get(description, "hexagon_versions"));
    printf("Portable %s\n", is_portable ? "yes" : "no");
    print_ports("Input", json_object_get(description, "inputs"));
    print_ports("Output", json_object_get(description, "outputs"));

    const json_t *parts = json_object_get(description, "parts"),
                 *verdict = json_object_get(description, "verdict");
    for (size_t i = 0; i < json_array_size(parts);)
        i += print_parts_from(parts, i);
    if (verdict) {
        const char *soc = hl_text_of(verdict, "soc");
        putchar('\n');
        hl_print_text(stdout, "It %s %s: %s.",
                      json_is_true(json_object_get(verdict, "runs")) ? "suits" : "does not suit",
                      *soc ? soc : "a phone with no NPU", hl_text_of(verdict, "reason"));
        putchar('\n');
    }
}
