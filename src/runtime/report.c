#include "src/runtime/report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/files.h"
#include "src/base/json.h"

typedef struct identity {
    const hl_report *report;
    const char *name, *op, *reason;
    uint32_t occurrence;
} identity;

static hl_status cannot_write(const char *path, int error, hl_error *err) {
    return hl_fail(err, HL_UNAVAILABLE,
                   "cannot write the report to %.500s: %s; set the option report to a file in a "
                   "folder that this user can write",
                   path, strerror(error));
}

hl_status hl_report_start(hl_report *report, const char *path, hl_error *err) {
    if (!*path)
        return HL_OK;
    int error = hl_absolute_path(report->path, path);
    if (error == 0)
        error = hl_probe_file(report->path);
    return error == 0 ? HL_OK : cannot_write(path, error, err);
}

static void release_entry(const hl_report_entry *entry) {
    free(entry->name);
    free(entry->op);
    free(entry->reason);
}

void hl_report_release(hl_report *report) {
    for (size_t i = 0; i < report->entries.count; i++)
        release_entry(&report->entries.items[i]);
    free(report->entries.items);
    free(report->lookup.slots);
    for (size_t i = 0; i < report->bundles.count; i++)
        free(report->bundles.items[i].text);
    free(report->bundles.items);
}

static bool is_entry(const void *wanted, uint32_t position) {
    const identity *id = wanted;
    const hl_report_entry *entry = &id->report->entries.items[position];
    return entry->occurrence == id->occurrence && entry->declined == (id->reason != NULL) &&
           strcmp(entry->name, id->name) == 0 && strcmp(entry->op, id->op) == 0;
}

// Returns NULL if there is no memory. The entry stays where it is until the next one is added.
static hl_report_entry *find_or_add(hl_report *report, identity id) {
    const uint64_t hash =
        hl_hash(hl_hash(id.occurrence, id.name, strlen(id.name)), id.op, strlen(id.op));
    const uint32_t position = hl_lookup_find(&report->lookup, hash, is_entry, &id);
    if (position != HL_NOT_FOUND)
        return &report->entries.items[position];
    const hl_report_entry entry = {.name = strdup(id.name),
                                   .op = strdup(id.op),
                                   .declined = id.reason != NULL,
                                   .reason = id.reason ? strdup(id.reason) : NULL,
                                   .occurrence = id.occurrence};
    if (!entry.name || !entry.op || !entry.reason != !id.reason ||
        !HL_RESERVE(report->entries, 1) ||
        !hl_lookup_add(&report->lookup, hash, (uint32_t)report->entries.count)) {
        release_entry(&entry);
        return NULL;
    }
    report->declined += id.reason != NULL;
    report->entries.items[report->entries.count] = entry;
    return &report->entries.items[report->entries.count++];
}

hl_status hl_report_add_plan(hl_report *report, const hl_graph *graph,
                             const hl_kernel_names *kernels, uint32_t *out_entries, hl_error *err) {
    report->plans++;
    for (uint32_t i = 0; i < graph->origins.count; i++) {
        identity id = {report, hl_origin_name(graph, i), hl_origin_op(graph, i), NULL, 0};
        hl_report_entry *entry = find_or_add(report, id);
        if (entry) {
            id.occurrence = entry->counted_in == report->plans ? entry->count : 0;
            entry->counted_in = report->plans;
            entry->count = id.occurrence + 1;
            entry = find_or_add(report, id);
        }
        if (!entry)
            return hl_fail_memory(err);
        entry->kernel = kernels[*kernels[i].text ? i : graph->origins.items[i].fused_into];
        if (kernels[i].why_hvx && !entry->reason)
            entry->reason = strdup(kernels[i].why_hvx);
        if (kernels[i].why_hvx && !entry->reason)
            return hl_fail_memory(err);
        out_entries[i] = (uint32_t)(entry - report->entries.items);
    }
    return HL_OK;
}

void hl_report_add_run(hl_report *report, size_t origins, const uint32_t *entries,
                       const uint64_t *macs, const hl_run *run) {
    report->runs++;
    for (size_t i = 0; i < origins; i++) {
        hl_report_entry *entry = &report->entries.items[entries[i]];
        entry->macs += macs[i];
        entry->packets += run->packets[i];
        entry->cycles += run->cycles[i];
        report->qnn_macs += report->counts.has_qnn && !entry->reason ? macs[i] : 0;
        report->macs += macs[i];
    }
}

void hl_report_add_declined(hl_report *report, const char *name, const char *op,
                            const char *reason) {
    find_or_add(report, (identity){report, name, op, reason, 0});
}

bool hl_report_add_bundle(hl_report *report, const char *context, const char *reason) {
    const char *text = context ? context : reason;
    for (size_t i = 0; i < report->bundles.count; i++)
        if (strcmp(report->bundles.items[i].text, text) == 0)
            return true;
    char *copy = HL_RESERVE(report->bundles, 1) ? strdup(text) : NULL;
    if (copy)
        report->bundles.items[report->bundles.count++] = (hl_report_bundle){!context, copy};
    return copy != NULL;
}

uint64_t hl_report_value(const hl_report *report, hl_total total) {
    const uint64_t values[] = {
        [HL_TOTAL_PLACED] = report->entries.count - report->declined,
        [HL_TOTAL_DECLINED] = report->declined,
        [HL_TOTAL_RUNS] = report->runs,
        [HL_TOTAL_PLANS] = report->plans,
        [HL_TOTAL_RPC_CALLS] = report->counts.rpc_calls,
        [HL_TOTAL_MACS] = report->macs,
        [HL_TOTAL_PACKETS] = report->counts.packets,
        [HL_TOTAL_CRITICAL_PACKETS] = report->counts.critical_packets,
        [HL_TOTAL_ACTIVATION_BYTES] = report->counts.activation_bytes,
        [HL_TOTAL_LIVE_BYTES] = report->counts.live_bytes,
        [HL_TOTAL_QNN_GRAPHS] = report->counts.qnn_graphs,
        [HL_TOTAL_QNN_COMPILES] = report->counts.qnn_compiles,
        [HL_TOTAL_QNN_RUNS] = report->counts.qnn_runs,
        [HL_TOTAL_QNN_CONTEXT_BYTES] = report->counts.qnn_context_bytes,
        [HL_TOTAL_QNN_MACS] = report->qnn_macs,
        [HL_TOTAL_QNN_MICROSECONDS] = report->counts.qnn_microseconds,
        [HL_TOTAL_QNN_CYCLES] = report->counts.qnn_cycles,
    };
    return (size_t)total < HL_COUNT(values) ? values[total] : 0;
}

static void print_text(FILE *out, const char *before, const char *key, const char *text) {
    fprintf(out, "%s\"%s\": ", before, key);
    if (text)
        hl_json_string(out, text);
    else
        fputs("null", out);
}

static void print_entry(FILE *out, const hl_report *report, const hl_report_entry *entry,
                        const char *route) {
    print_text(out, "{", "name", entry->name);
    print_text(out, ", ", "op", entry->op);
    print_text(out, ", ", "route", entry->declined ? "cpu" : entry->reason ? "hvx" : route);
    print_text(out, ", ", "reason", entry->reason);
    print_text(out, ", ", "kernel",
               entry->declined       ? NULL
               : *entry->kernel.text ? entry->kernel.text
                                     : "none");
    if (!entry->declined)
        fprintf(out, ", \"macs\": %" PRIu64, entry->macs);
    if (!entry->declined && report->counts.has_packets &&
        (entry->reason || !report->counts.has_qnn))
        fprintf(out, ", \"packets\": %" PRIu64, entry->packets);
    if (!entry->reason && report->counts.has_cycles)
        fprintf(out, ", \"cycles\": %" PRIu64, entry->cycles);
    fputc('}', out);
}

static void print_totals(FILE *out, const hl_report *report) {
    const hl_counts *counts = &report->counts;
    const struct {
        const char *name;
        bool is_counted;
    } totals[] = {
        [HL_TOTAL_PLACED] = {"placed", true},
        [HL_TOTAL_DECLINED] = {"declined", true},
        [HL_TOTAL_RUNS] = {"runs", true},
        [HL_TOTAL_PLANS] = {"plans", true},
        [HL_TOTAL_RPC_CALLS] = {"rpc_calls", counts->has_rpc_calls},
        [HL_TOTAL_MACS] = {"macs", true},
        [HL_TOTAL_PACKETS] = {"packets", counts->has_packets},
        [HL_TOTAL_CRITICAL_PACKETS] = {"critical_packets", counts->has_packets},
        [HL_TOTAL_ACTIVATION_BYTES] = {"activation_bytes", counts->has_rpc_calls},
        [HL_TOTAL_LIVE_BYTES] = {"live_bytes", counts->has_rpc_calls},
        [HL_TOTAL_QNN_GRAPHS] = {"qnn_graphs", counts->has_qnn},
        [HL_TOTAL_QNN_COMPILES] = {"qnn_compiles", counts->has_qnn},
        [HL_TOTAL_QNN_RUNS] = {"qnn_runs", counts->has_qnn},
        [HL_TOTAL_QNN_CONTEXT_BYTES] = {"qnn_context_bytes", counts->has_qnn},
        [HL_TOTAL_QNN_MACS] = {"qnn_macs", counts->has_qnn},
        [HL_TOTAL_QNN_MICROSECONDS] = {"qnn_microseconds", counts->has_qnn_time},
        [HL_TOTAL_QNN_CYCLES] = {"qnn_cycles", counts->has_cycles},
    };
    for (size_t i = 0; i < HL_COUNT(totals); i++)
        if (totals[i].is_counted)
            fprintf(out, "%s\"%s\": %" PRIu64, i ? ", " : "", totals[i].name,
                    hl_report_value(report, (hl_total)i));
}

static void print_bundles(FILE *out, const hl_report *report) {
    for (size_t i = 0; i < report->bundles.count; i++) {
        const hl_report_bundle *bundle = &report->bundles.items[i];
        print_text(out, i ? ", {" : ",\n  \"bundles\": [{", "context",
                   bundle->is_portable ? NULL : bundle->text);
        print_text(out, ", ", "reason", bundle->is_portable ? bundle->text : NULL);
        fputs(i + 1 < report->bundles.count ? "}" : "}]", out);
    }
}

static void print_report(FILE *out, const hl_report *report, const hl_backend_info *info) {
    print_text(out, "{\n  ", "route", info->route);
    if (info->route_reason)
        print_text(out, ",\n  ", "route_reason", info->route_reason);
    print_text(out, ",\n  ", "soc", info->soc);
    print_bundles(out, report);
    fprintf(out, ",\n  \"emulated\": %s,\n  \"threads\": %u,\n  \"nodes\": [",
            info->emulated ? "true" : "false", info->threads);
    for (size_t i = 0; i < report->entries.count; i++) {
        fputs(i ? ",\n    " : "\n    ", out);
        print_entry(out, report, &report->entries.items[i], info->route);
    }
    fputs("\n  ],\n  \"totals\": {", out);
    print_totals(out, report);
    fputs("}\n}\n", out);
}

hl_status hl_report_save(const hl_report *report, const hl_backend_info *info, hl_error *err) {
    if (!*report->path)
        return HL_OK;
    char *text = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&text, &bytes);
    if (!out)
        return hl_fail_memory(err);
    print_report(out, report, info);
    const bool failed = ferror(out);
    const int error =
        fclose(out) != 0 || failed ? ENOMEM : hl_write_file(report->path, text, bytes);
    free(text);
    return error == 0 ? HL_OK : cannot_write(report->path, error, err);
}
