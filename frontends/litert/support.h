// What both of LiteRT's libraries use. Their own names begin with lr_.
#ifndef HL_LITERT_SUPPORT_H
#define HL_LITERT_SUPPORT_H

#include "frontends/common/support.h"
#include "frontends/litert/abi.h"
#include "hexlift/graph.h"
#include "hexlift/options.h"

#define LR_MAKER "Hexlift"

// A call of LiteRT's that fails only if it is misused.
#define LR_ASK(call, err) FE_TRY(lr_answer(call, #call, err))
hl_status lr_answer(lr_status status, const char *call, hl_error *err);

// LiteRT takes only a number, so this writes the message of a failure to the log.
lr_status lr_tell(hl_status status, const hl_error *err);

// Whether a table can be given to this version of LiteRT. It logs why not.
lr_status lr_check_query(int id, lr_version runtime);
// Whether a table of LiteRT's has all that we have declared of it.
lr_status lr_check_table(const lr_header *table, size_t least_bytes);

// Those of hexlift.cfg and the variables. The caller destroys them, even on failure.
hl_status lr_load_options(hl_options **out_options, hl_error *err);

// The type that holds the elements, 4-bit ones a byte each. Gives false if there is none.
bool lr_held_type(lr_element element, hl_type *out_type);

#endif
