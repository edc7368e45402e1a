#include "cli/model/outputs.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/formats/npy.h"

enum { MOST_ROWS_SHOWN = 16, MAX_STEM_BYTES = 200 };

size_t hl_class_count(const hl_ndarray *output) {
    const hl_dims *dims = &output->dims;
    if (output->type.kind != 'f' || dims->rank == 0 || output->count == 0)
        return 0;
    for (size_t i = 2; i < dims->rank; i++)
        if (dims->sizes[i] != 1)
            return 0;
    const size_t classes = (size_t)dims->sizes[dims->rank > 1];
    return classes > 1 ? classes : 0;
}

typedef struct scored {
    size_t index;
    double score;
} scored;

// Ties go to the lower class, and NaN comes last.
static int best_first(const void *left, const void *right) {
    const scored *a = left, *b = right;
    if (!isnan(a->score) != !isnan(b->score))
        return isnan(a->score) ? 1 : -1;
    if (a->score > b->score || a->score < b->score)
        return a->score > b->score ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

static json_t *best_classes(const hl_ndarray *output, size_t row, size_t top,
                            const json_t *labels) {
    const size_t count = hl_class_count(output);
    scored *classes = hl_allocate(count, sizeof *classes);
    for (size_t i = 0; i < count; i++)
        classes[i] = (scored){i, hl_ndarray_at(output, row * count + i)};
    qsort(classes, count, sizeof *classes, best_first);
    json_t *best = json_array();
    for (size_t i = 0; i < top && i < count; i++) {
        json_t *label =
            json_array_size(labels) == count ? json_array_get(labels, classes[i].index) : NULL;
        json_array_append_new(best,
                              json_pack("{sI so? sO*}", "class", (json_int_t)classes[i].index,
                                        "score", json_real(classes[i].score), "label", label));
    }
    free(classes);
    return best;
}

json_t *hl_summarise_output(const char *name, const hl_ndarray *output, size_t top,
                            const json_t *labels) {
    double least = INFINITY, most = -INFINITY;
    json_int_t non_finite = 0;
    for (size_t i = 0; i < output->count; i++) {
        const double value = hl_ndarray_at(output, i);
        if (isfinite(value)) {
            least = fmin(least, value);
            most = fmax(most, value);
        } else {
            non_finite++;
        }
    }
    json_t *summary =
        json_pack("{so ss so so? so? sI}", "name", hl_json_text(name), "type",
                  hl_dtype_name(output->type), "shape", hl_dims_to_json(&output->dims), "min",
                  json_real(least), "max", json_real(most), "non_finite", non_finite);
    const size_t classes = hl_class_count(output);
    if (classes > 0 && top > 0) {
        json_t *rows = json_array();
        for (size_t row = 0; row < output->count / classes; row++)
            json_array_append_new(rows, best_classes(output, row, top, labels));
        json_object_set_new(summary, "top", rows);
    }
    return summary;
}

static void print_classes(const json_t *classes) {
    printf("    %6s %11s\n", "Class", "Score");
    for (size_t i = 0; i < json_array_size(classes); i++) {
        const json_t *best = json_array_get(classes, i), *score = json_object_get(best, "score");
        printf("    %6lld ", hl_count_of(best, "class"));
        if (json_is_real(score))
            printf("%11.5g", json_real_value(score));
        else
            printf("%11s", "not finite");
        hl_print_text(stdout, "%s%s", json_object_get(best, "label") ? "  " : "",
                      hl_text_of(best, "label"));
        putchar('\n');
    }
}

void hl_print_output(const json_t *summary) {
    const json_t *shape = json_object_get(summary, "shape"),
                 *rows = json_object_get(summary, "top");
    hl_print_text(stdout, "  %s: %s [", hl_text_of(summary, "name"), hl_text_of(summary, "type"));
    for (size_t i = 0; i < json_array_size(shape); i++)
        printf("%s%lld", i ? ", " : "", json_integer_value(json_array_get(shape, i)));
    putchar(']');
    if (json_is_real(json_object_get(summary, "min")))
        printf(", from %g to %g", json_real_value(json_object_get(summary, "min")),
               json_real_value(json_object_get(summary, "max")));
    if (hl_count_of(summary, "non_finite") > 0)
        printf(", %lld not finite", hl_count_of(summary, "non_finite"));
    if (json_object_get(summary, "file"))
        hl_print_text(stdout, ", in %s", hl_text_of(summary, "file"));
    putchar('\n');
    for (size_t i = 0; i < json_array_size(rows) && i < MOST_ROWS_SHOWN; i++)
        print_classes(json_array_get(rows, i));
    if (json_array_size(rows) > MOST_ROWS_SHOWN)
        printf("    and %zu more rows, which --json lists\n",
               json_array_size(rows) - MOST_ROWS_SHOWN);
}

// A name such as "/head/Conv:0" must not choose the folder, nor take another output's file.
static char *path_for(const char *folder, const char *name, json_t *taken) {
    char *stem = hl_format("%.*s", MAX_STEM_BYTES, *name ? name : "_");
    for (char *c = stem; *c; c++)
        if (!isalnum((unsigned char)*c) && (c == stem || !strchr(".-", *c)))
            *c = '_';
    const json_int_t earlier = hl_count_of(taken, stem);
    json_object_set_new(taken, stem, json_integer(earlier + 1));
    char *path = earlier ? hl_format("%s/%s+%lld.npy", folder, stem, earlier)
                         : hl_format("%s/%s.npy", folder, stem);
    free(stem);
    return path;
}

int hl_save_outputs(const char *folder, const hl_ndarray *outputs, json_t *summaries) {
    json_t *taken = json_object();
    int status = HL_EXIT_OK;
    for (size_t i = 0; status == HL_EXIT_OK && i < json_array_size(summaries); i++) {
        json_t *summary = json_array_get(summaries, i);
        char *path = path_for(folder, hl_text_of(summary, "name"), taken);
        status = hl_npy_write(path, &outputs[i]);
        json_object_set_new(summary, "file", hl_json_text(path));
        free(path);
    }
    json_decref(taken);
    return status;
}
