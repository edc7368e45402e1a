// A partition's plans, one for each set of input shapes and arguments that it has lately run with.
#ifndef HL_ONNXRUNTIME_INSTANCE_H
#define HL_ONNXRUNTIME_INSTANCE_H

#include "frontends/onnxruntime/replay.h"
#include "hexlift/backend.h"

enum { OX_CACHED_SHAPES = 16 };

typedef struct ox_instance {
    struct ox_instance *next; // The most recently used comes first.
    fe_arena arena;
    ox_feed *feeds; // With data only for the arguments.
    ox_slot *slots;
    hl_buffer *buffer;
    hl_plan *plan;
} ox_instance;

// On success, the instance for these feeds is first in the list.
hl_status ox_instance_find(ox_instance **list, hl_backend *backend, const ox_script *script,
                           const ox_feed *feeds, hl_error *err);
void ox_instances_destroy(ox_instance **list);

// Whether the partition works with these feeds. It needs no device.
hl_status ox_instance_check(const hl_options *options, const ox_script *script,
                            const ox_feed *feeds, hl_fallback_fn *falls_back, void *context,
                            hl_error *err);

#endif
