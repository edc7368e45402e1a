// run_on_host BUNDLE INPUTS OUTPUTS: runs a bundle by the quantiser's fast evaluation, for tests
// with more samples than the routes have time for. INPUTS holds each sample's inputs in turn, and
// OUTPUTS gets each one's first output.
#include <stdio.h>
#include <stdlib.h>

#include "src/bundle/bundle.h"
#include "src/quantize/host/host.h"

static hl_error error = {"a file cannot be opened or written"};

static void require(bool ok) {
    if (!ok) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static bool read_sample(const hl_bundle *bundle, FILE *file, uint8_t *memory) {
    bool whole = true;
    for (size_t i = 0; whole && i < bundle->inputs.count; i++) {
        const hl_port *port = &bundle->inputs.items[i];
        whole = fread(memory + port->offset, hl_shape_bytes(&port->shape), 1, file) == 1;
    }
    return whole;
}

int main(int argc, char **argv) {
    hl_bundle *bundle = NULL;
    qz_host *host = NULL;
    require(argc == 4 && hl_bundle_load(argv[1], &bundle, &error) == HL_OK &&
            qz_host_create(bundle->graph, &host, &error) == HL_OK);
    const hl_node *store = bundle->graph->nodes.items;
    while (!hl_is_store(store) || hl_bundle_port_of(bundle, store) != 0)
        store++;
    FILE *inputs = fopen(argv[2], "rb"), *outputs = fopen(argv[3], "wb");
    uint8_t *memory = malloc(bundle->memory_bytes);
    require(inputs && outputs && memory);
    while (read_sample(bundle, inputs, memory)) {
        const hl_value y = store->inputs[0];
        qz_host_start(host, memory);
        require(qz_host_advance(host, y, &error) == HL_OK &&
                fwrite(qz_host_data(host, y), hl_shape_bytes(&store->shape), 1, outputs) == 1);
    }
    require(fclose(inputs) == 0 && fclose(outputs) == 0);
    free(memory);
    qz_host_destroy(host);
    hl_bundle_destroy(bundle);
    return 0;
}
