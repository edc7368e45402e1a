// Stores weights and tables as FP16.
#include <math.h>

#include "src/quantize/job.h"
#include "src/rewrite/rebuild.h"

// Below the first, a tensor's largest numbers would be subnormal, and keep few of their bits.
static const float least_peak = 0x1p-14f, greatest_half = 65504;

static float peak_of(qz_range range) {
    return fmaxf(-range.low, range.high);
}

// Gives the constant as a cast of halves, or as it was if they cannot hold it.
static hl_value halve(const hl_rebuild *r, hl_value old, qz_value *user) {
    const qz_job *job = r->context;
    qz_range range = {0, 0};
    qz_range_extend(&range, qz_floats_of(job, old), qz_count(job, old));
    if (peak_of(range) > greatest_half || (peak_of(range) > 0 && peak_of(range) < least_peak)) {
        user->remark = "its weights stay float32, as they are too large or too small for FP16";
        return r->values[old];
    }
    // Every user after the first finds the halves already there.
    hl_value *halves = &job->values[old].halves;
    if (*halves == HL_NO_VALUE) {
        const hl_value rounded = hl_graph_cast(r->graph, r->values[old], HL_F16);
        hl_graph_read(r->graph, rounded);
        *halves = hl_graph_cast(r->graph, rounded, HL_F32);
    }
    user->has_halves = true;
    return *halves;
}

static hl_value visit(hl_rebuild *r, hl_value old) {
    const qz_job *job = r->context;
    const hl_node *was = &r->old[old];
    qz_value *v = &job->values[old];
    hl_node node = hl_renewed(r, old);
    for (int i = 0; i < 2; i++)
        if (qz_is_product(was) ? qz_floats_of(job, was->inputs[i])
            : i == 0           ? qz_table_of(job, was)
                               : NULL)
            node.inputs[i] = halve(r, was->inputs[i], v);
    if (peak_of(v->seen) > greatest_half)
        v->remark = "beyond FP16's range, so it overflows on QNN; use a16w8 or route=hvx";
    return job->results[old] = hl_graph_add(r->graph, node);
}

hl_status qz_emit_halves(qz_job *job, hl_error *err) {
    HL_TRY(hl_graph_clone(job->graph, &job->result, err));
    return hl_graph_rebuild(job->result, visit, job, err);
}
