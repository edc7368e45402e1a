// A backend's state on the QNN route.
#ifndef HL_QNN_DEVICE_H
#define HL_QNN_DEVICE_H

#include "src/routes/qnn/cache.h"
#include "src/routes/qnn/pieces.h"

typedef struct qn_device {
    hl_options *options;
    qn_target target;
    qn_stack *stack;
    qn_cache *cache;
    hl_counts *counts;
    int log_level;
    bool is_auto;               // The user left the route to us, so HVX takes what QNN fails on.
    bool may_use_hvx;           // For the nodes that QNN declines.
    bool has_precompiled;       // A graph that another program compiled has been loaded.
    const char *hvx_only;       // NULL, or why no graph is to be compiled for QNN any more.
    void *hvx;                  // That route's device, once a node needs it.
    struct qn_shared *sessions; // Those that are in use.
    qn_loan *loans;
    bool keeps_pieces;
    uint32_t warned; // A bit for each qn_warning that has been given.
    char description[192];
} qn_device;

typedef enum qn_warning {
    QN_WARNING_HVX,
    QN_WARNING_COMPILE,
    QN_WARNING_INPUT,
    QN_WARNING_OUTPUT,
    QN_WARNING_OLD_CONTEXT,
} qn_warning;

// Each kind of warning is given once.
static inline hl_log_level qn_warning_level(qn_device *device, qn_warning kind) {
    const bool given = device->warned >> kind & 1;
    device->warned |= 1u << kind;
    return given ? HL_LOG_DEBUG : HL_LOG_WARNING;
}

#endif
