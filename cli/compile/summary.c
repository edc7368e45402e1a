// What `compile` made, and the proof of its accuracy.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/compile/job.h"
#include "cli/model/bundle.h"
#include "cli/page/page.h"
#include "cli/placement.h"

enum { WORST_SHOWN = 5, MOST_REMARKS_SHOWN = 20, OP_COLUMNS = 18 };

static json_t *list_ports(const hl_bundle *bundle,
                          const hl_port *(*port_at)(const hl_bundle *, size_t)) {
    json_t *ports = json_array();
    const hl_port *port;
    for (size_t i = 0; (port = port_at(bundle, i)); i++) {
        const hl_model_input tensor = hl_describe_port(port);
        json_array_append_new(ports, json_pack("{so ss? so}", "name", hl_json_text(port->name),
                                               "type", hl_dtype_name(tensor.type), "shape",
                                               hl_dims_to_json(&tensor.dims)));
    }
    return ports;
}

static json_t *list_layers(const hl_quantizer *quantizer) {
    json_t *layers = json_array();
    const hl_layer_info *layer;
    for (size_t i = 0; quantizer && (layer = hl_quantizer_layer(quantizer, i)); i++)
        json_array_append_new(
            layers, json_pack("{so so si si so? sb so?}", "name", hl_json_text(layer->name), "op",
                              hl_json_text(layer->op), "activation_bits",
                              (int)layer->activation_bits, "weight_bits", (int)layer->weight_bits,
                              "sqnr", json_real(layer->sqnr), "exact", layer->sqnr == INFINITY,
                              "remark", layer->remark ? hl_json_text(layer->remark) : NULL));
    return layers;
}

// The newest release that any context needs, or NULL.
static const char *least_qnn(const hl_bundle *bundle) {
    const char *least = NULL;
    const hl_context_info *context;
    for (size_t i = 0; (context = hl_bundle_context(bundle, i)); i++)
        if (!least || strverscmp(context->qnn_version, least) > 0)
            least = context->qnn_version;
    return least;
}

static json_t *describe(const hl_compilation *job) {
    const hl_bundle *bundle = job->model.bundle;
    const char *qnn = least_qnn(bundle);
    return json_pack(
        "{so so ss sI sI ss? sI so? so so so so so?}", "model", hl_json_text(job->source), "file",
        hl_json_text(job->output), "kind",
        hl_has_suffix(job->output, ".hxl") ? "bundle"
        : job->plain                       ? "plain ONNX model"
                                           : "EPContext model",
        "model_bytes", (json_int_t)job->source_bytes, "bytes", (json_int_t)job->output_bytes,
        "precision", job->quantizer ? job->precision : NULL, "samples",
        (json_int_t)job->samples.count, "sqnr",
        job->quantizer ? json_real(hl_quantizer_sqnr(job->quantizer)) : NULL, "inputs",
        list_ports(bundle, hl_bundle_input), "outputs", list_ports(bundle, hl_bundle_output),
        "layers", list_layers(job->quantizer), "contexts", hl_list_contexts(bundle), "least_qnn",
        qnn ? hl_json_text(qnn) : NULL);
}

static void print_ports(const char *kind, const json_t *ports) {
    for (size_t i = 0; i < json_array_size(ports); i++) {
        const json_t *port = json_array_get(ports, i);
        char *shape = json_dumps(json_object_get(port, "shape"), 0);
        hl_print_text(stdout, "  %s '%s': %s %s", kind, hl_text_of(port, "name"),
                      hl_text_of(port, "type"), shape ? shape : "");
        putchar('\n');
        free(shape);
    }
}

static void print_bits(const json_t *layers) {
    size_t narrow = 0, wide = 0;
    for (size_t i = 0; i < json_array_size(layers); i++) {
        narrow += hl_count_of(json_array_get(layers, i), "activation_bits") == 8;
        wide += hl_count_of(json_array_get(layers, i), "activation_bits") == 16;
    }
    printf("Layers: %zu in 8 bits, %zu in 16 bits, %zu in float.\n", narrow, wide,
           json_array_size(layers) - narrow - wide);
}

static json_t *choose_worst(const json_t *layers) {
    json_t *worst = json_array();
    for (size_t i = 0; i < json_array_size(layers); i++) {
        json_t *layer = json_array_get(layers, i);
        if (!json_is_real(json_object_get(layer, "sqnr")))
            continue;
        size_t at = json_array_size(worst);
        while (at > 0 &&
               hl_number_of(json_array_get(worst, at - 1), "sqnr") > hl_number_of(layer, "sqnr"))
            at--;
        json_array_insert(worst, at, layer);
        json_array_remove(worst, WORST_SHOWN);
    }
    return worst;
}

static void print_worst(const json_t *layers) {
    json_t *worst = choose_worst(layers);
    if (json_array_size(worst) > 0)
        printf("\nThe worst layers, with the error that they inherit:\n%8s  %5s  %-*s %s\n",
               "SQNR, dB", "Bits", OP_COLUMNS, "Op", "Node");
    for (size_t i = 0; i < json_array_size(worst); i++) {
        const json_t *layer = json_array_get(worst, i);
        const json_int_t bits = hl_count_of(layer, "activation_bits");
        hl_print_text(stdout, "%8.1f  %5s  %-*s %s", hl_number_of(layer, "sqnr"),
                      bits == 0   ? "float"
                      : bits == 8 ? "8"
                                  : "16",
                      OP_COLUMNS, hl_text_of(layer, "op"), hl_text_of(layer, "name"));
        putchar('\n');
    }
    json_decref(worst);
}

static void print_remarks(const json_t *layers) {
    int count = 0;
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i);
        if (!*hl_text_of(layer, "remark") || count++ >= MOST_REMARKS_SHOWN)
            continue;
        if (count == 1)
            puts("\nRemarks:");
        hl_print_text(stdout, "  %s '%s': %s", hl_text_of(layer, "op"), hl_text_of(layer, "name"),
                      hl_text_of(layer, "remark"));
        putchar('\n');
    }
    if (count > MOST_REMARKS_SHOWN)
        printf("  and %d more, which --json or --report FILE lists\n", count - MOST_REMARKS_SHOWN);
}

static void print_accuracy(const hl_compilation *job, const json_t *summary) {
    const json_t *layers = json_object_get(summary, "layers");
    const double sqnr = hl_quantizer_sqnr(job->quantizer);
    const char *reference = job->came_quantized ? "the source model" : "float";
    printf("\nPrecision: %s. ", hl_text_of(summary, "precision"));
    print_bits(layers);
    if (isfinite(sqnr))
        printf("Centred SQNR of the worst output against %s: %.1f dB, on the calibration "
               "samples (%zu).\n",
               reference, sqnr, job->samples.count);
    else if (sqnr > 0)
        printf("The outputs equal %s's on the calibration samples (%zu).\n", reference,
               job->samples.count);
    print_worst(layers);
    print_remarks(layers);
    puts("\nTo measure it on the NPU, with other samples, use `hexlift compare`.");
}

static void print_summary(const hl_compilation *job, const json_t *summary) {
    hl_print_text(stdout, "Wrote the %s %s: %s, from %s.", hl_text_of(summary, "kind"), job->output,
                  hl_describe_bytes(job->output_bytes).text,
                  hl_describe_bytes(job->source_bytes).text);
    putchar('\n');
    print_ports("Input", json_object_get(summary, "inputs"));
    print_ports("Output", json_object_get(summary, "outputs"));
    if (job->quantizer)
        print_accuracy(job, summary);
    else if (job->plain)
        puts("\nIts float weights are rounded to FP16. To quantise it, give --calibrate DIR.");
    else
        puts("\nIts numbers are the model's own. To quantise it, give --calibrate DIR.");
    hl_print_contexts(json_object_get(summary, "contexts"));
    if (*hl_text_of(summary, "least_qnn")) {
        hl_print_text(stdout, "The least QNN runtime for them all is %s.",
                      hl_text_of(summary, "least_qnn"));
        puts(" On other chips, or with an older QNN, the portable graph is used.");
    }
}

static int write_page(const hl_compilation *job, const json_t *summary) {
    hl_placement placement = hl_placement_create(job->arguments->options);
    int status = hl_place_bundle(&job->model, job->arguments->options, &placement);
    json_t *report = hl_placement_to_json(&placement);
    const hl_page page = {.command = "compile",
                          .model = job->output,
                          .figures = json_array(),
                          .report = report,
                          .layers = json_object_get(summary, "layers"),
                          .threshold = NAN};
    char text[64];
    if (job->quantizer)
        hl_add_figure(&page, "Precision", job->precision, "");
    snprintf(text, sizeof text, "%.1f dB", hl_number_of(summary, "sqnr"));
    if (json_is_real(json_object_get(summary, "sqnr")))
        hl_add_figure(&page, "Centred SQNR", text, "on the calibration samples");
    snprintf(text, sizeof text, "from %s", hl_describe_bytes(job->source_bytes).text);
    hl_add_figure(&page, "Size", hl_describe_bytes(job->output_bytes).text, text);
    if (status == HL_EXIT_OK)
        status = hl_write_page(job->report, &page);
    json_decref(page.figures);
    json_decref(report);
    hl_placement_free(&placement);
    return status;
}

int hl_compile_summarise(const hl_compilation *job) {
    json_t *summary = describe(job);
    if (job->arguments->json)
        hl_print_json(json_incref(summary));
    else
        print_summary(job, summary);
    int status = HL_EXIT_OK;
    if (*job->report)
        status = hl_is_page(job->report) ? write_page(job, summary)
                                         : hl_write_json_report(job->report, summary);
    json_decref(summary);
    return status;
}
