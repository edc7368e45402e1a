// Einsum, as transposes, sums and matrix products, from left to right.
#include <ctype.h>
#include <string.h>

#include "frontends/onnxruntime/ops/op.h"

// Each axis has a label: the last axes that "..." stands for are 0 to 7, then come A-Z and a-z.
enum { FIRST_LETTER = HL_MAX_RANK, LABELS = FIRST_LETTER + 52 };
typedef uint64_t label_set;

typedef struct term {
    int rank;
    int labels[HL_MAX_RANK];
    fe_tensor tensor;
} term;

static label_set only(int label) {
    return (label_set)1 << label;
}

static label_set labels_of(const term *t) {
    label_set set = 0;
    for (int axis = 0; axis < t->rank; axis++)
        set |= only(t->labels[axis]);
    return set;
}

static void append(fe_builder *b, term *t, int label) {
    if (t->rank == HL_MAX_RANK)
        fe_decline(b, "it needs more than %d axes; split it into several", HL_MAX_RANK);
    else
        t->labels[t->rank++] = label;
}

static void append_all(fe_builder *b, term *t, label_set set) {
    for (int label = 0; label < LABELS; label++)
        if (set & only(label))
            append(b, t, label);
}

static int count_letters(const char *text) {
    int count = 0;
    for (; *text && *text != ',' && *text != '-'; text++)
        count += isalpha((unsigned char)*text) != 0;
    return count;
}

// Reads labels up to the next comma or arrow, and gives where it stopped.
static const char *parse_term(fe_builder *b, const char *text, int dots, term *t) {
    for (; *text && *text != ',' && *text != '-'; text++) {
        if (*text >= 'A' && *text <= 'Z') {
            append(b, t, FIRST_LETTER + *text - 'A');
        } else if (*text >= 'a' && *text <= 'z') {
            append(b, t, FIRST_LETTER + 26 + *text - 'a');
        } else if (strncmp(text, "...", 3) == 0) {
            for (; dots > 0; dots--)
                append(b, t, FIRST_LETTER - dots);
            text += 2;
        } else if (*text != ' ') {
            fe_invalid(b, "its equation holds something other than letters and dots");
        }
    }
    return text;
}

static int axis_of(const term *t, int label) {
    int axis = 0;
    while (axis < t->rank && t->labels[axis] != label)
        axis++;
    return axis;
}

// Gives t the labels of `wanted`, in that order. A label that t has twice is its diagonal, and one
// that is not wanted is summed over.
static term arranged(fe_builder *b, term t, term wanted) {
    term all = wanted;
    append_all(b, &all, labels_of(&t) & ~labels_of(&wanted));
    int64_t dims[HL_MAX_RANK], strides[HL_MAX_RANK] = {0};
    int order[HL_MAX_RANK];
    for (int i = 0; i < all.rank; i++) {
        order[i] = axis_of(&t, all.labels[i]);
        dims[i] = fe_dim(&t.tensor, order[i]);
        fe_require(b, order[i] < t.rank, "its result has a label that no input has");
        for (int axis = order[i]; axis < t.rank; axis++) {
            if (t.labels[axis] != all.labels[i])
                continue;
            fe_require(b, fe_dim(&t.tensor, axis) == dims[i], "a diagonal's axes differ in size");
            strides[i] += fe_product(&t.tensor, axis + 1, t.rank);
        }
    }
    fe_tensor x = fe_shaped(b, t.tensor.type, all.rank, dims);
    if (all.rank == t.rank)
        x = fe_transpose(b, t.tensor, all.rank, order);
    else if (fe_needs_value(b, &x))
        x = fe_finish(b, x,
                      hl_graph_view(b->graph, t.tensor.value, (uint32_t)x.rank, dims, strides, 0));
    const uint32_t summed = fe_axes_from(wanted.rank, all.rank);
    wanted.tensor = fe_remove_axes(b, fe_reduce(b, HL_SUM, x, summed), summed);
    return wanted;
}

static term ordered(fe_builder *b, label_set first, label_set second, label_set third) {
    term t = {0};
    append_all(b, &t, first);
    append_all(b, &t, second);
    append_all(b, &t, third);
    return t;
}

// Merges the axes after `batch` into rows and columns, once the columns have broadcast to `other`.
static fe_tensor as_matrices(fe_builder *b, fe_tensor x, const fe_tensor *other, int batch,
                             int inner) {
    fe_tensor full = x;
    for (int i = 1; i <= inner && i <= x.rank; i++)
        if (x.dims[x.rank - i] == 1)
            full.dims[x.rank - i] = fe_dim(other, -i);
    x = fe_merge_axes(b, fe_expand(b, x, full.rank, full.dims), x.rank - inner, x.rank);
    return fe_merge_axes(b, x, batch, x.rank - 1);
}

// The product keeps the labels that are `needed` later.
static term contracted(fe_builder *b, term x, term y, label_set needed) {
    const label_set shared = labels_of(&x) & labels_of(&y);
    const label_set batch = shared & needed, inner = shared & ~needed;
    const label_set rows = labels_of(&x) & needed & ~shared;
    const label_set columns = labels_of(&y) & needed & ~shared;
    const int batch_axes = __builtin_popcountll(batch), inner_axes = __builtin_popcountll(inner);
    x = arranged(b, x, ordered(b, batch, rows, inner));
    y = arranged(b, y, ordered(b, batch, columns, inner));
    const fe_tensor left = as_matrices(b, x.tensor, &y.tensor, batch_axes, inner_axes);
    const fe_tensor right = as_matrices(b, y.tensor, &x.tensor, batch_axes, inner_axes);
    const fe_tensor product = fe_dot(b, left, right);
    term z = ordered(b, batch, rows, columns);
    int64_t dims[HL_MAX_RANK];
    for (int axis = 0; axis < z.rank; axis++) {
        const term *source = rows & only(z.labels[axis]) ? &x : &y;
        dims[axis] = axis < batch_axes ? fe_dim(&product, axis)
                                       : fe_dim(&source->tensor, axis_of(source, z.labels[axis]));
    }
    z.tensor = fe_reshape(b, product, z.rank, dims);
    return z;
}

static fe_tensor einsum(fe_builder *b) {
    const ox_attribute *equation = ox_find_attribute(b, "equation", ORT_OP_ATTR_STRING);
    const int count = b->node->input_count;
    term *terms = fe_scratch(b, count, sizeof *terms), result = {0};
    label_set *later = fe_scratch(b, count, sizeof *later), seen = 0, repeated = 0;
    if (!equation || !terms || !later)
        return fe_invalid(b, "it has no equation");
    const char *text = equation->data;
    for (int i = 0; i < count; i++) {
        terms[i].tensor = ox_input(b, i);
        text = parse_term(b, text, terms[i].tensor.rank - count_letters(text), &terms[i]);
        text += *text == ',';
        if (terms[i].rank != terms[i].tensor.rank)
            return fe_invalid(b, "its equation does not fit the rank of input %d", i);
        for (int axis = 0; axis < terms[i].rank; axis++) {
            repeated |= seen & only(terms[i].labels[axis]);
            seen |= only(terms[i].labels[axis]);
        }
    }
    const label_set dots = seen & (only(FIRST_LETTER) - 1);
    if (strncmp(text, "->", 2) == 0)
        parse_term(b, text + 2, __builtin_popcountll(dots), &result);
    else
        append_all(b, &result, dots | (seen & ~repeated));

    for (int i = count - 1; i >= 0; i--)
        later[i] = i == count - 1 ? labels_of(&result) : later[i + 1] | labels_of(&terms[i + 1]);
    term total = terms[0];
    for (int i = 1; i < count; i++)
        total = contracted(b, total, terms[i], later[i]);
    return arranged(b, total, result).tensor;
}

const ox_op ox_einsum_ops[] = {
    {"Einsum", .translate = einsum},
    {0},
};
