#include "src/routes/qnn/forwarding.h"

#include <stdlib.h>

#include "src/rewrite/rebuild.h"

// The rows of a table that a load reads: `runs` of `length`, which start `pitch` apart. There are
// several for a transposed cache, and for one of several sequences.
typedef struct region {
    int64_t first, runs, length, pitch;
    int64_t strides[HL_MAX_RANK]; // The load's, in elements of those rows alone.
} region;

typedef struct forwarder {
    const hl_access *accesses;
    hl_value *next; // For a store, the first load that follows it. For a load, the next such.
    hl_value *forwarded;
} forwarder;

hl_value *qn_find_row_stores(const hl_graph *graph) {
    hl_value *stores = hl_zeroed(graph->nodes.count, sizeof *stores);
    hl_value *latest = hl_zeroed(graph->accesses.count, sizeof *latest); // A store is never node 0.
    for (hl_value i = 0; stores && latest && i < graph->nodes.count; i++) {
        const hl_node *node = &graph->nodes.items[i];
        if (hl_is_store(node))
            latest[node->alias] = node->op == HL_OP_STORE_ROWS ? i : 0;
        stores[i] =
            node->op == HL_OP_LOAD && latest[node->alias] ? latest[node->alias] : HL_NO_VALUE;
    }
    if (!latest) {
        free(stores);
        return NULL;
    }
    free(latest);
    return stores;
}

// Takes the load's axes that step by `pitch` rows or more as those that pick a run. Gives false if
// they do not all step by whole runs, or if the others reach beyond one.
static bool cut_into_runs(const hl_node *load, int64_t width, int64_t pitch, region *out) {
    const int64_t unit = hl_wire_unit_bytes(load->shape.type), step = pitch * width;
    int64_t last_run = 0, last_element = 0;
    for (uint32_t axis = 0; axis < load->shape.rank; axis++) {
        const int64_t stride = load->strides[axis] / unit, steps = load->shape.dims[axis] - 1;
        if (stride < step)
            last_element += steps * stride;
        else if (stride % step == 0)
            last_run += steps * (stride / step);
        else
            return false;
    }
    *out = (region){.runs = last_run + 1, .length = last_element / width + 1, .pitch = pitch};
    for (uint32_t axis = 0; axis < load->shape.rank; axis++) {
        const int64_t stride = load->strides[axis] / unit;
        out->strides[axis] = stride < step ? stride : stride / step * out->length * width;
    }
    return last_element < step;
}

// Finds the fewest rows, so that the cost follows the keys in use, and not the cache's size.
static bool find_region(const hl_node *store, const hl_node *load, int64_t distance, region *out) {
    const hl_shape *table = &store->shape;
    const int64_t rows = hl_dim(table, -2), width = hl_dim(table, -1);
    const int64_t unit = hl_wire_unit_bytes(table->type), row_bytes = width * unit;
    if (table->type != load->shape.type || (table->type != HL_F16 && table->type != HL_F32) ||
        !hl_is_dense_access(store) || hl_shape_elements(table) != rows * width ||
        rows >= INT32_MAX || distance < 0 || distance % row_bytes != 0 ||
        distance + hl_strided_extent(&load->shape, load->strides, unit) > rows * row_bytes ||
        !cut_into_runs(load, width, rows, out))
        return false;
    for (uint32_t axis = 0; axis < load->shape.rank; axis++) {
        region cut;
        if (load->strides[axis] > 0 && load->strides[axis] % row_bytes == 0 &&
            cut_into_runs(load, width, load->strides[axis] / row_bytes, &cut) &&
            cut.runs * cut.length < out->runs * out->length)
            *out = cut;
    }
    out->first = distance / row_bytes;
    return true;
}

static hl_value with_number(hl_graph *graph, hl_binary kind, hl_value x, int64_t number) {
    const hl_value constant =
        hl_graph_scalar(graph, HL_I32, hl_shape_of(graph, x).rank, (double)number);
    return hl_graph_binary(graph, kind, x, constant);
}

// The place of each index among the region's rows, or for one outside it, the place after them.
// It is all in integers, as FP16 stops counting at 2048.
static hl_value places_in(hl_graph *graph, const region *r, hl_value indices) {
    const int64_t spare = r->runs * r->length;
    hl_value row = hl_graph_cast(graph, indices, HL_I32);
    if (r->first > 0) {
        row = with_number(graph, HL_SUB, row, r->first);
        const hl_value beyond = hl_graph_scalar(graph, HL_I32, hl_shape_of(graph, row).rank,
                                                (double)((r->runs - 1) * r->pitch + r->length));
        row = hl_graph_select(graph, with_number(graph, HL_LESS, row, 0), beyond, row);
    }
    if (r->runs == 1)
        return with_number(graph, HL_MIN, row, spare);
    const hl_value run = with_number(graph, HL_DIV, row, r->pitch);
    const hl_value within =
        hl_graph_binary(graph, HL_SUB, row, with_number(graph, HL_MUL, run, r->pitch));
    const hl_value place =
        hl_graph_binary(graph, HL_ADD, with_number(graph, HL_MUL, run, r->length), within);
    return hl_graph_select(
        graph, with_number(graph, HL_LESS, within, r->length),
        with_number(graph, HL_MIN, place, spare),
        hl_graph_scalar(graph, HL_I32, hl_shape_of(graph, row).rank, (double)spare));
}

// The region as it is before the store, as [rows, width]. It starts where the load does.
static hl_value load_region(hl_graph *graph, hl_node load, const region *r, int64_t width) {
    const int64_t unit = hl_wire_unit_bytes(load.shape.type);
    load.shape = (hl_shape){load.shape.type, 2, {r->runs * r->length, width}};
    const hl_shape rows = load.shape;
    if (r->runs > 1)
        load.shape = (hl_shape){rows.type, 2, {r->runs, r->length * width}};
    load.strides[0] = (r->runs > 1 ? r->pitch : 1) * width * unit;
    load.strides[1] = unit;
    return hl_graph_reshape(graph, hl_graph_add(graph, load), 2, rows.dims);
}

static hl_value forward(hl_graph *graph, const hl_node *store, const hl_node *load,
                        const region *r) {
    const hl_type type = load->shape.type;
    const int64_t width = hl_dim(&store->shape, -1);
    const hl_shape x = hl_shape_of(graph, store->inputs[0]),
                   indices = hl_shape_of(graph, store->inputs[1]);
    const int64_t dims[] = {hl_dim(&x, -2), width};
    const hl_value places =
        places_in(graph, r, HL_RESHAPE(graph, store->inputs[1], hl_dim(&indices, -1), 1));
    const hl_value new_rows =
        hl_graph_reshape(graph, hl_graph_cast(graph, store->inputs[0], type), 2, dims);
    const hl_value old_rows = hl_graph_cast(graph, load_region(graph, *load, r, width), HL_F32);
    const hl_value table =
        hl_graph_pad(graph, old_rows, 0, 0, 1, hl_graph_scalar(graph, HL_F32, 2, 0));
    const hl_value rows = hl_graph_scatter_elements(graph, HL_SCATTER_REPLACE, table,
                                                    hl_graph_expand(graph, places, dims),
                                                    hl_graph_cast(graph, new_rows, HL_F32), 0);
    const hl_value kept = hl_graph_slice(graph, rows, 0, 0, r->runs * r->length, 1);
    return hl_graph_view(graph, hl_graph_cast(graph, kept, type), load->shape.rank,
                         load->shape.dims, r->strides, 0);
}

static hl_value visit(hl_rebuild *r, hl_value old) {
    const forwarder *f = r->context;
    const hl_node node = hl_renewed(r, old);
    if (f->forwarded[old])
        return f->forwarded[old];
    for (hl_value at = f->next[old]; node.op == HL_OP_STORE_ROWS && at; at = f->next[at]) {
        region rows;
        if (find_region(&node, &r->old[at], qn_distance(f->accesses, &node, &r->old[at]), &rows))
            f->forwarded[at] = forward(r->graph, &node, &r->old[at], &rows);
    }
    return hl_graph_add(r->graph, node);
}

hl_status qn_forward_rows(hl_graph *graph, const hl_access *accesses, hl_error *err) {
    const size_t count = graph->nodes.count;
    hl_value *stores = qn_find_row_stores(graph);
    forwarder f = {accesses, hl_zeroed(count, sizeof(hl_value)),
                   hl_zeroed(count, sizeof(hl_value))};
    const bool ok = stores && f.next && f.forwarded;
    for (hl_value i = (hl_value)count; ok && i-- > 0;) {
        if (stores[i] != HL_NO_VALUE) {
            f.next[i] = f.next[stores[i]];
            f.next[stores[i]] = i;
        }
    }
    const hl_status status = ok ? hl_graph_rebuild(graph, visit, &f, err) : hl_fail_memory(err);
    free(stores);
    free(f.next);
    free(f.forwarded);
    return status;
}
