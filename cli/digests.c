#include "cli/digests.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/harness/harness.h"
#include "src/base/files.h"

#define HOW_TO_MAKE "make it with `hexlift selftest --json > FILE`"

enum { MAX_RECORD_BYTES = 16 << 20 };

json_t *hl_digest_json(uint64_t digest) {
    return json_sprintf("%016" PRIx64, digest);
}

const json_t *hl_record_cases(const json_t *record, const char *op) {
    return json_object_get(json_object_get(record, "cases"), op);
}

static int parse(const char *path, json_t **out_record) {
    char *text;
    size_t bytes;
    const int error = hl_read_file(path, MAX_RECORD_BYTES, &text, &bytes);
    if (error != 0)
        return hl_complain(HL_EXIT_FAILED, "cannot read %s: %s; " HOW_TO_MAKE, path,
                           strerror(error));
    const size_t mark = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t fault;
    *out_record = json_loadb(text + mark, bytes - mark, 0, &fault);
    free(text);
    if (!*out_record)
        return hl_complain(HL_EXIT_FAILED, "%s is not JSON in UTF-8 (line %d: %s); " HOW_TO_MAKE,
                           path, fault.line, fault.text);
    return HL_EXIT_OK;
}

static int check(const char *path, json_t *record) {
    json_t *ops = json_object_get(record, "cases"), *cases;
    const json_t *seed = json_object_get(record, "seed");
    if (json_object_size(ops) == 0 || !json_is_integer(seed) || json_integer_value(seed) < 0)
        return hl_complain(HL_EXIT_FAILED, "%s is not the result of a self-test; " HOW_TO_MAKE,
                           path);
    if (strcmp(hl_text_of(record, "version"), hl_version()) != 0)
        return hl_complain(HL_EXIT_FAILED,
                           "%s is from hexlift %s, and this is %s; make it again with this release",
                           path, hl_text_of(record, "version"), hl_version());
    const char *name;
    json_object_foreach (ops, name, cases) {
        const hl_case_op *op = hl_case_op_named(name);
        if (!op || strcmp(op->name, name) != 0 || !json_is_array(cases))
            return hl_complain(HL_EXIT_FAILED,
                               "%s has an op '%s' that this build lacks; make it again with this "
                               "build",
                               path, name);
    }
    return HL_EXIT_OK;
}

int hl_record_read(const char *path, json_t **out_record) {
    HL_CLI_TRY(parse(path, out_record));
    return check(path, *out_record);
}
