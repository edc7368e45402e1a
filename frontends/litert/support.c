#include "frontends/litert/support.h"

#include "hexlift/backend.h"

#define LR_FIX "use LiteRT 2.4 or a later 2.x, or a hexlift that was made for this LiteRT"

hl_status lr_answer(lr_status status, const char *call, hl_error *err) {
    return status == LR_OK ? HL_OK
                           : fe_error(err, HL_UNAVAILABLE, "LiteRT answered %d to %s; " LR_FIX,
                                      (int)status, call);
}

lr_status lr_tell(hl_status status, const hl_error *err) {
    if (status == HL_OK)
        return LR_OK;
    hl_backend_log(NULL, HL_LOG_ERROR, "%s", err->message);
    // Never LR_UNSUPPORTED, which LiteRT takes for a function that is left out.
    return status == HL_INVALID     ? LR_INVALID_ARGUMENT
           : status == HL_NO_MEMORY ? LR_NO_MEMORY
                                    : LR_RUNTIME_FAILURE;
}

static lr_status wrong_version(const hl_error *err) {
    lr_tell(HL_UNAVAILABLE, err);
    return LR_WRONG_VERSION;
}

lr_status lr_check_query(int id, lr_version runtime) {
    if (runtime.major == LR_ABI_MAJOR)
        return id == LR_BASIC_INTERFACE ? LR_OK : LR_UNSUPPORTED;
    hl_error err;
    fe_error_set(&err,
                 "this LiteRT has version %d.%d of the vendor interface, and hexlift %d; " LR_FIX,
                 runtime.major, runtime.minor, LR_ABI_MAJOR);
    return wrong_version(&err);
}

lr_status lr_check_table(const lr_header *table, size_t least_bytes) {
    if (table->major == LR_ABI_MAJOR && table->bytes >= least_bytes)
        return LR_OK;
    hl_error err;
    fe_error_set(&err,
                 "this LiteRT's table of functions has version %u.%u and %u bytes, and hexlift "
                 "needs version %d and at least %zu; " LR_FIX,
                 table->major, table->minor, table->bytes, LR_ABI_MAJOR, least_bytes);
    return wrong_version(&err);
}

hl_status lr_load_options(hl_options **out_options, hl_error *err) {
    FE_TRY(hl_options_create(out_options, err));
    return hl_options_load(*out_options, NULL, err);
}

bool lr_held_type(lr_element element, hl_type *out_type) {
    static const struct {
        lr_element element;
        hl_type type;
    } types[] = {
        {LR_FLOAT32, HL_F32}, {LR_FLOAT16, HL_F16}, {LR_INT64, HL_I64}, {LR_INT32, HL_I32},
        {LR_INT16, HL_I16},   {LR_UINT16, HL_U16},  {LR_INT8, HL_I8},   {LR_UINT8, HL_U8},
        {LR_INT4, HL_I8},     {LR_BOOL, HL_U8},
    };
    for (size_t i = 0; i < FE_COUNT(types); i++) {
        if (types[i].element == element) {
            *out_type = types[i].type;
            return true;
        }
    }
    return false;
}
