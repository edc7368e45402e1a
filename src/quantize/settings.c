#include "src/quantize/settings.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/base/array.h"
#include "src/base/error.h"
#include "src/base/options.h"

enum { PRECISION, MIN_SQNR, OBSERVER, PERCENTILE, MIN_SCALE, BIAS_CORRECTION, ERROR_FEEDBACK };

typedef struct row {
    hl_option_info info;
    enum { CHOICE, SWITCH, NUMBER } kind;
    double least, most;
} row;

static const row rows[] = {
    [PRECISION] = {{"precision", "a8w8|a16w8|fp16|auto", "a8w8",
                    "Bits of activations and weights. auto is a8w8, with the most sensitive layers "
                    "at 16 bits"},
                   .kind = CHOICE},
    [MIN_SQNR] = {{"min_sqnr", "DB", "25",
                   "The centred SQNR that auto must reach on the samples. If set, any precision "
                   "must"},
                  NUMBER,
                  0,
                  200},
    [OBSERVER] = {{"observer", "least_error|min_max|percentile", "least_error",
                   "How an activation's range is chosen"},
                  .kind = CHOICE},
    [PERCENTILE] = {{"percentile", "PERCENT", "99.999",
                     "The share of values that the percentile observer keeps in range"},
                    NUMBER,
                    50,
                    100},
    [MIN_SCALE] = {{"min_scale", "NUMBER", "1e-12", "The floor on every scale"}, NUMBER, 1e-18, 1},
    [BIAS_CORRECTION] = {{"bias_correction", "true|false", "true",
                          "Takes the mean error of rounded weights out of the bias"},
                         .kind = SWITCH},
    [ERROR_FEEDBACK] = {{"error_feedback", "true|false", "true",
                         "Rounds each weight so as to cancel the errors of those before it"},
                        .kind = SWITCH},
};

const hl_option_info *hl_quantizer_setting_at(size_t index) {
    return index < HL_COUNT(rows) ? &rows[index].info : NULL;
}

// The decimal point is a point, whatever the program's locale.
static hl_status parse_number(const row *r, const char *typed, double *out_number, hl_error *err) {
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return hl_fail_memory(err);
    char *end;
    *out_number = strtod_l(typed, &end, plain);
    freelocale(plain);
    if (*end != '\0' || !(*out_number >= r->least && *out_number <= r->most))
        return hl_fail(err, HL_INVALID, "'%.64s' is not a value of %s; use a number from %g to %g",
                       typed, r->info.name, r->least, r->most);
    return HL_OK;
}

// Gives a number, a switch's 0 or 1, or a choice's position.
static hl_status parse(const row *r, const char *typed, double *out_number, hl_error *err) {
    if (r->kind == NUMBER)
        return parse_number(r, typed, out_number, err);
    const int position =
        hl_find_choice(r->kind == SWITCH ? HL_SWITCH_WORDS : r->info.values, typed);
    if (position < 0)
        return hl_fail(err, HL_INVALID, "'%.64s' is not a value of %s; use one of %s", typed,
                       r->info.name, r->info.values);
    *out_number = r->kind == SWITCH ? position % 2 : position;
    return HL_OK;
}

static hl_status assign(qz_settings *s, size_t setting, const char *typed, hl_error *err) {
    double number = 0;
    HL_TRY(parse(&rows[setting], *typed ? typed : rows[setting].info.default_value, &number, err));
    switch (setting) {
    case PRECISION:
        s->precision = (qz_precision)number;
        break;
    case MIN_SQNR:
        s->min_sqnr = number;
        s->has_min_sqnr = *typed != '\0';
        break;
    case OBSERVER:
        s->observer = (qz_observer)number;
        break;
    case PERCENTILE:
        s->percentile = number;
        break;
    case MIN_SCALE:
        s->min_scale = (float)number;
        break;
    case BIAS_CORRECTION:
        s->bias_correction = number != 0;
        break;
    default:
        s->error_feedback = number != 0;
    }
    return HL_OK;
}

hl_status qz_settings_reset(qz_settings *settings, hl_error *err) {
    for (size_t i = 0; i < HL_COUNT(rows); i++)
        HL_TRY(assign(settings, i, "", err));
    return HL_OK;
}

static hl_status unknown_name(const char *name, hl_error *err) {
    char names[sizeof(hl_error)] = "";
    for (size_t i = 0, at = 0; i < HL_COUNT(rows) && at < sizeof names; i++)
        at += (size_t)snprintf(names + at, sizeof names - at, "%s%s", i ? ", " : "",
                               rows[i].info.name);
    return hl_fail(err, HL_INVALID, "the quantiser has no setting '%.64s'; it has %s", name, names);
}

hl_status qz_settings_set(qz_settings *settings, const char *name, const char *value,
                          hl_error *err) {
    size_t setting = 0;
    while (setting < HL_COUNT(rows) && hl_find_choice(rows[setting].info.name, name) < 0)
        setting++;
    if (setting == HL_COUNT(rows))
        return unknown_name(name, err);
    char *copy = strdup(value);
    const hl_status status =
        copy ? assign(settings, setting, hl_trim(copy), err) : hl_fail_memory(err);
    free(copy);
    return status;
}
