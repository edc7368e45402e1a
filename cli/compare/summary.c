// What `compare` found, for people and for programs.
#include <stdlib.h>

#include "cli/compare/job.h"
#include "cli/page/page.h"

enum { OP_COLUMNS = 18, MOST_OUTPUTS_ON_PAGE = 4 };

static json_t *summarise(const hl_comparison *job) {
    json_t *layers = json_array(), *first_wrong = NULL;
    json_int_t unpaired = 0;
    for (size_t i = 0; i < hl_layers_count(job->layers); i++) {
        const hl_layer_result result = hl_layers_at(job->layers, i);
        if (!result.paired) {
            unpaired++;
            continue;
        }
        const bool wrong = result.sqnr < job->threshold;
        json_t *layer = json_pack("{so so so so? sb}", "name", hl_json_text(result.node), "op",
                                  hl_json_text(result.op), "tensor", hl_json_text(result.name),
                                  "sqnr", json_real(result.sqnr), "wrong", wrong);
        json_array_append_new(layers, layer);
        first_wrong = wrong && !first_wrong ? layer : first_wrong;
    }
    return json_pack("{ss? sb sI sI sf so sO? sI sI so*}", "route", *job->route ? job->route : NULL,
                     "emulated", job->emulated, "runs", (json_int_t)job->runs.count, "layer_runs",
                     (json_int_t)job->layer_runs, "threshold", job->threshold, "layers", layers,
                     "first_wrong", first_wrong, "unpaired", unpaired, "declined",
                     (json_int_t)job->declined, "outputs",
                     job->scores ? hl_scores_to_json(job->scores) : NULL);
}

typedef struct figure {
    const char *label;
    char value[32], detail[80];
} figure;

enum { MOST_FIGURES = 5 };

static figure *start_figure(figure *at, const char *label, const char *unit, double value) {
    *at = (figure){.label = label};
    snprintf(at->value, sizeof at->value, "%.1f%s", value, unit);
    return at;
}

// Gives their count.
static size_t list_figures(const json_t *output, figure figures[MOST_FIGURES]) {
    size_t count = 0;
    if (json_object_get(output, "agreement")) {
        figure *f = start_figure(&figures[count++], "Top-1 agreement", "%",
                                 100 * hl_number_of(output, "agreement"));
        snprintf(f->detail, sizeof f->detail, "%lld of %lld", hl_count_of(output, "agreed"),
                 hl_count_of(output, "rows"));
    }
    if (json_object_get(output, "accuracy")) {
        figure *f = start_figure(&figures[count++], "Accuracy", "%",
                                 100 * hl_number_of(output, "accuracy"));
        snprintf(f->detail, sizeof f->detail, "float has %.1f%%, of %lld labelled",
                 100 * hl_number_of(output, "reference_accuracy"), hl_count_of(output, "labelled"));
    }
    if (json_object_get(output, "iou")) {
        figure *f =
            start_figure(&figures[count++], "Mean IoU", "%", 100 * hl_number_of(output, "iou"));
        snprintf(f->detail, sizeof f->detail, "classes: %zu; pixels that agree: %.2f%%",
                 json_array_size(json_object_get(output, "classes")),
                 100 * hl_number_of(output, "pixel_agreement"));
    }
    if (json_object_get(output, "sqnr")) {
        figure *f =
            start_figure(&figures[count++], "Centred SQNR", " dB", hl_number_of(output, "sqnr"));
        if (!json_is_real(json_object_get(output, "sqnr")))
            snprintf(f->value, sizeof f->value, "%s",
                     json_is_true(json_object_get(output, "exact")) ? "exact" : "-inf");
        snprintf(f->detail, sizeof f->detail, "mean cosine %.5f", hl_number_of(output, "cosine"));
    }
    return count;
}

static void print_outputs(const json_t *outputs) {
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        const json_t *output = json_array_get(outputs, i);
        hl_print_text(stdout, "Output '%s', against float:", hl_text_of(output, "name"));
        putchar('\n');
        figure figures[MOST_FIGURES];
        for (size_t k = 0, count = list_figures(output, figures); k < count; k++)
            printf("  %-16s %8s  (%s)\n", figures[k].label, figures[k].value, figures[k].detail);
        putchar('\n');
    }
}

static void print_layers(const json_t *layers) {
    printf("%8s  %-*s %s\n", "SQNR, dB", OP_COLUMNS, "Op", "Node");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i), *sqnr = json_object_get(layer, "sqnr");
        const bool wrong = json_is_true(json_object_get(layer, "wrong"));
        if (json_is_real(sqnr))
            printf("%8.1f", json_real_value(sqnr));
        else
            printf("%8s", wrong ? "-inf" : "exact");
        hl_print_text(stdout, "%s %-*s %s", wrong ? "!" : " ", OP_COLUMNS, hl_text_of(layer, "op"),
                      hl_text_of(layer, "name"));
        putchar('\n');
    }
    putchar('\n');
}

static void print_verdict(const hl_comparison *job, const json_t *first) {
    if (json_is_null(first))
        printf("No layer is below %g dB.", job->threshold);
    else
        hl_print_text(stdout, "The first layer below %g dB is %s '%s'", job->threshold,
                      hl_text_of(first, "op"), hl_text_of(first, "name"));
    if (!json_is_null(first) && job->model.bundle)
        putchar('.');
    else if (!json_is_null(first))
        hl_print_text(stdout, ", which makes '%s'.", hl_text_of(first, "tensor"));
    putchar('\n');
}

static void print_summary(const hl_comparison *job, const json_t *summary) {
    const json_t *layers = json_object_get(summary, "layers");
    if (json_array_size(layers) > 0)
        print_layers(layers);
    print_outputs(json_object_get(summary, "outputs"));
    printf("Route: %s. Runs: %zu.", job->route, job->runs.count);
    if (job->layer_runs > 0 && job->layer_runs < job->runs.count)
        printf(" The layers are of the first %zu; --layers N takes more.", job->layer_runs);
    putchar('\n');
    if (hl_count_of(summary, "unpaired") > 0)
        printf("Not compared: %lld layers, which the reference lacks or has in another size.\n",
               hl_count_of(summary, "unpaired"));
    if (job->declined > 0 && job->layer_runs > 0)
        printf("Not compared: %zu nodes that are left to the CPU; see `hexlift explain`.\n",
               job->declined);
    if (job->emulated)
        puts("Emulated: nothing ran on a real chip.");
    if (json_array_size(layers) > 0)
        print_verdict(job, json_object_get(summary, "first_wrong"));
}

static int write_page(const hl_comparison *job, const char *path, const json_t *summary,
                      const json_t *report) {
    const json_t *outputs = json_object_get(summary, "outputs");
    const hl_page page = {.command = "compare",
                          .model = job->model.path,
                          .figures = json_array(),
                          .report = report,
                          .layers = json_object_get(summary, "layers"),
                          .threshold = job->threshold};
    for (size_t i = 0; i < json_array_size(outputs) && i < MOST_OUTPUTS_ON_PAGE; i++) {
        const json_t *output = json_array_get(outputs, i);
        figure figures[MOST_FIGURES];
        for (size_t k = 0, count = list_figures(output, figures); k < count; k++) {
            char *label = json_array_size(outputs) > 1 ? hl_format("%s of '%s'", figures[k].label,
                                                                   hl_text_of(output, "name"))
                                                       : hl_format("%s", figures[k].label);
            hl_add_figure(&page, label, figures[k].value, figures[k].detail);
            free(label);
        }
    }
    const int status = hl_write_page(path, &page);
    json_decref(page.figures);
    return status;
}

int hl_compare_judge(const hl_comparison *job, const hl_report_file *file, const json_t *report) {
    json_t *summary = summarise(job);
    int status =
        json_is_null(json_object_get(summary, "first_wrong")) ? HL_EXIT_OK : HL_EXIT_FAILED;
    if (job->layer_runs > 0 && json_array_size(json_object_get(summary, "layers")) == 0)
        status =
            hl_complain(HL_EXIT_FAILED, "no layer of %s could be compared: %s", job->model.path,
                        hl_layers_count(job->layers) > 0
                            ? "the reference has none of its tensors; give --reference the "
                              "float model that it was made from, or --layers 0"
                            : "hexlift runs none of them; see `hexlift explain`");
    else if (job->arguments->json)
        hl_print_json(json_incref(summary));
    else
        print_summary(job, summary);
    if (*file->page && write_page(job, file->page, summary, report) != HL_EXIT_OK)
        status = HL_EXIT_FAILED;
    json_decref(summary);
    return status;
}
