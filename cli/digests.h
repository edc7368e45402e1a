// Comparing a self-test, bit for bit, with one that ran elsewhere: a device has no emulator, so the
// emulator's results reach it as the file that `selftest --json` prints.
#ifndef HL_CLI_DIGESTS_H
#define HL_CLI_DIGESTS_H

#include <jansson.h>
#include <stdint.h>

// Reads and checks such a file, and gives the exit status. The caller releases *out_record.
int hl_record_read(const char *path, json_t **out_record);

// The digests of an op's cases, in the order of its sweep; or NULL if the record lacks the op.
const json_t *hl_record_cases(const json_t *record, const char *op);

// As it stands in a record.
json_t *hl_digest_json(uint64_t digest);

#endif
