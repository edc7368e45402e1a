#include "cli/compare/scores.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/model/outputs.h"

enum { MOST_MASK_CLASSES = 1 << 16 };

typedef struct overlap {
    uint64_t both, either;
} overlap;

typedef struct tally {
    size_t runs, float_runs;
    double signal, noise, cosines;
    uint64_t choices, agreed; // Of a class: for each row, or for each pixel of a mask.
    uint64_t labelled, right, reference_right;
    overlap *classes; // NULL unless it is a mask.
    size_t class_count;
    bool is_binary; // A mask of one channel, whose class 0 is the background.
} tally;

struct hl_scores {
    const hl_model *model;
    tally *tallies;
    int64_t classes; // The most of any output that gave this sample one class, or 0.
};

hl_scores *hl_scores_create(const hl_model *model) {
    hl_scores *scores = hl_allocate(1, sizeof *scores);
    *scores = (hl_scores){model, hl_allocate(model->output_count, sizeof(tally)), 0};
    return scores;
}

void hl_scores_destroy(hl_scores *scores) {
    if (!scores)
        return;
    for (size_t i = 0; i < scores->model->output_count; i++)
        free(scores->tallies[i].classes);
    free(scores->tallies);
    free(scores);
}

// Logits share an offset that decides nothing, and would flatter the plain SQNR. So each side's
// mean is removed, unless it is all that there is.
static void add_floats(tally *t, const hl_ndarray *got, const hl_ndarray *wanted) {
    double got_sum = 0, wanted_sum = 0, count = 0;
    for (size_t i = 0; i < got->count; i++) {
        const double g = hl_ndarray_at(got, i), w = hl_ndarray_at(wanted, i);
        if (isfinite(g) && isfinite(w)) {
            got_sum += g;
            wanted_sum += w;
            count++;
        } else if (g != w && !(isnan(g) && isnan(w))) {
            t->noise = INFINITY;
        }
    }
    const double wanted_mean = count > 1 ? wanted_sum / count : 0;
    const double error_mean = count > 1 ? (got_sum - wanted_sum) / count : 0;
    double dot = 0, got_energy = 0, wanted_energy = 0;
    for (size_t i = 0; i < got->count; i++) {
        const double g = hl_ndarray_at(got, i), w = hl_ndarray_at(wanted, i);
        if (!isfinite(g) || !isfinite(w))
            continue;
        t->signal += (w - wanted_mean) * (w - wanted_mean);
        t->noise += (g - w - error_mean) * (g - w - error_mean);
        dot += g * w;
        got_energy += g * g;
        wanted_energy += w * w;
    }
    const double lengths = sqrt(got_energy) * sqrt(wanted_energy);
    t->cosines += lengths > 0 ? dot / lengths : got_energy == wanted_energy;
    t->float_runs++;
}

// How an array gives a class for each place.
typedef struct reading {
    const hl_ndarray *array;
    enum { INDICES, SCORES, ONE_SCORE } kind;
    size_t classes, stride; // Of SCORES.
    double threshold;       // Of ONE_SCORE.
} reading;

static reading read_scores(const hl_ndarray *array, size_t axis) {
    reading r = {array, SCORES, (size_t)array->dims.sizes[axis], 1, 0};
    for (size_t i = axis + 1; i < array->dims.rank; i++)
        r.stride *= (size_t)array->dims.sizes[i];
    return r;
}

// Ties go to the lower class, as in ArgMax.
static int64_t class_at(const reading *r, size_t place) {
    if (r->kind == INDICES)
        return (int64_t)fmax(-1, fmin(hl_ndarray_at(r->array, place), INT32_MAX));
    if (r->kind == ONE_SCORE)
        return hl_ndarray_at(r->array, place) > r->threshold;
    const size_t first = place / r->stride * r->stride * r->classes + place % r->stride;
    size_t best = 0;
    double top = -INFINITY;
    for (size_t c = 0; c < r->classes; c++) {
        const double score = hl_ndarray_at(r->array, first + c * r->stride);
        if (score > top) {
            top = score;
            best = c;
        }
    }
    return (int64_t)best;
}

// Probabilities are cut at a half, and logits at 0.
static double threshold_of(const hl_ndarray *scores) {
    for (size_t i = 0; i < scores->count; i++)
        if (hl_ndarray_at(scores, i) < 0 || hl_ndarray_at(scores, i) > 1)
            return 0;
    return 0.5;
}

static bool is_argmax_of(const hl_dims *indices, const hl_dims *scores, size_t axis) {
    hl_dims kept = *scores, dropped = {.rank = 0};
    kept.sizes[axis] = 1;
    for (size_t i = 0; i < scores->rank; i++)
        if (i != axis)
            dropped.sizes[dropped.rank++] = scores->sizes[i];
    return scores->sizes[axis] > 1 &&
           (hl_dims_match(&kept, indices) || hl_dims_match(&dropped, indices));
}

typedef struct readings {
    reading got, wanted;
    size_t places; // 0 if the output has no classes.
    bool is_mask;
} readings;

static size_t long_axes(const hl_dims *dims) {
    size_t count = 0;
    for (size_t i = 0; i < dims->rank; i++)
        count += dims->sizes[i] > 1;
    return count;
}

// The model gives indices, and the reference gives either the same or the scores behind them.
static readings read_indices(const hl_ndarray *got, const hl_ndarray *wanted,
                             const hl_frame *frame) {
    readings r = {{.array = got},
                  {.array = wanted},
                  got->count,
                  got->dims.rank >= 2 && long_axes(&got->dims) >= 2};
    if (wanted->type.kind != 'f' && hl_dims_match(&wanted->dims, &got->dims))
        return r;
    const size_t rank = wanted->dims.rank, usual = rank ? hl_class_axis(&wanted->dims, frame) : 0;
    for (size_t i = 0; i < rank; i++)
        if (is_argmax_of(&got->dims, &wanted->dims, (usual + i) % rank)) {
            r.wanted = read_scores(wanted, (usual + i) % rank);
            return r;
        }
    return (readings){0};
}

static readings choose_readings(const hl_ndarray *got, const hl_ndarray *wanted,
                                const hl_frame *frame) {
    const bool alike = hl_dims_match(&wanted->dims, &got->dims), is_float = got->type.kind == 'f';
    if (got->count == 0 || (!alike && is_float))
        return (readings){0};
    if (alike && hl_class_count(wanted) > 0) {
        const size_t axis = wanted->dims.rank > 1;
        return (readings){read_scores(got, axis), read_scores(wanted, axis),
                          got->count / hl_class_count(wanted), false};
    }
    if (alike && hl_may_be_scores(wanted->type) && hl_is_score_map(&wanted->dims, frame)) {
        const size_t axis = hl_class_axis(&wanted->dims, frame);
        const size_t classes = (size_t)wanted->dims.sizes[axis];
        if (classes > 1)
            return (readings){read_scores(got, axis), read_scores(wanted, axis),
                              got->count / classes, true};
        if (is_float && got->count > 1) {
            const double threshold = threshold_of(wanted);
            return (readings){{got, ONE_SCORE, .threshold = threshold},
                              {wanted, ONE_SCORE, .threshold = threshold},
                              got->count,
                              true};
        }
    }
    return is_float ? (readings){0} : read_indices(got, wanted, frame);
}

static void add_pixel(tally *t, int64_t got, int64_t wanted) {
    if (got < 0 || wanted < 0 || got >= MOST_MASK_CLASSES || wanted >= MOST_MASK_CLASSES)
        return;
    const size_t needed = (size_t)(got > wanted ? got : wanted) + 1;
    if (needed > t->class_count) {
        t->classes = hl_reallocate(t->classes, needed, sizeof *t->classes);
        memset(t->classes + t->class_count, 0, (needed - t->class_count) * sizeof *t->classes);
        t->class_count = needed;
    }
    t->classes[got].either++;
    ++*(got == wanted ? &t->classes[got].both : &t->classes[wanted].either);
}

static void add_label(hl_scores *scores, tally *t, const readings *r, int64_t label) {
    const int64_t classes = r->wanted.kind == SCORES ? (int64_t)r->wanted.classes : INT32_MAX;
    scores->classes = classes > scores->classes ? classes : scores->classes;
    if (label == HL_NO_LABEL || label >= classes)
        return;
    t->labelled++;
    t->right += class_at(&r->got, 0) == label;
    t->reference_right += class_at(&r->wanted, 0) == label;
}

bool hl_scores_add(hl_scores *scores, size_t output, const hl_sample *sample, const hl_ndarray *got,
                   const hl_ndarray *wanted) {
    tally *t = &scores->tallies[output];
    const bool has_floats = got->type.kind == 'f' && wanted->type.kind == 'f' &&
                            hl_dims_match(&wanted->dims, &got->dims);
    if (has_floats)
        add_floats(t, got, wanted);
    const readings r = choose_readings(got, wanted, &sample->frame);
    for (size_t place = 0; place < r.places; place++) {
        const int64_t ours = class_at(&r.got, place), theirs = class_at(&r.wanted, place);
        t->agreed += ours == theirs;
        if (r.is_mask)
            add_pixel(t, ours, theirs);
    }
    t->choices += r.places;
    t->is_binary |= r.got.kind == ONE_SCORE || (r.is_mask && got->type.kind == 'b');
    if (r.places == 1)
        add_label(scores, t, &r, sample->label);
    t->runs += has_floats || r.places > 0;
    return has_floats || r.places > 0;
}

int hl_scores_check_label(hl_scores *scores, const hl_sample *sample) {
    const int64_t classes = scores->classes;
    scores->classes = 0;
    if (sample->label == HL_NO_LABEL || sample->label < classes)
        return HL_EXIT_OK;
    if (classes == 0)
        return hl_complain(HL_EXIT_FAILED,
                           "%s has no output that gives a sample one class; leave --labels out",
                           scores->model->path);
    return hl_complain(HL_EXIT_FAILED,
                       "the label of %s is %" PRId64 ", but %s has %" PRId64
                       " classes; count them from 0",
                       sample->path, sample->label, scores->model->path, classes);
}

static void describe_mask(const tally *t, json_t *item) {
    json_t *classes = json_array();
    double sum = 0;
    for (size_t c = t->is_binary; c < t->class_count; c++) {
        if (t->classes[c].either == 0)
            continue;
        const double iou = (double)t->classes[c].both / (double)t->classes[c].either;
        json_array_append_new(classes, json_pack("{sI sf}", "class", (json_int_t)c, "iou", iou));
        sum += iou;
    }
    const size_t count = json_array_size(classes);
    json_object_update_new(
        item, json_pack("{sf sf so}", "iou", count ? sum / (double)count : 1, "pixel_agreement",
                        (double)t->agreed / (double)t->choices, "classes", classes));
}

static json_t *describe(const char *name, const tally *t) {
    json_t *item = json_pack("{so}", "name", hl_json_text(name));
    if (t->float_runs > 0)
        json_object_update_new(item, json_pack("{so? sb so?}", "sqnr",
                                               json_real(10 * log10(t->signal / t->noise)), "exact",
                                               t->noise == 0, "cosine",
                                               json_real(t->cosines / (double)t->float_runs)));
    if (t->classes)
        describe_mask(t, item);
    else if (t->choices > 0)
        json_object_update_new(
            item, json_pack("{sf sI sI}", "agreement", (double)t->agreed / (double)t->choices,
                            "agreed", (json_int_t)t->agreed, "rows", (json_int_t)t->choices));
    if (t->labelled > 0)
        json_object_update_new(
            item, json_pack("{sf sf sI}", "accuracy", (double)t->right / (double)t->labelled,
                            "reference_accuracy", (double)t->reference_right / (double)t->labelled,
                            "labelled", (json_int_t)t->labelled));
    return item;
}

json_t *hl_scores_to_json(const hl_scores *scores) {
    json_t *items = json_array();
    for (size_t i = 0; i < scores->model->output_count; i++)
        if (scores->tallies[i].runs > 0)
            json_array_append_new(items,
                                  describe(scores->model->output_names[i], &scores->tallies[i]));
    return items;
}
