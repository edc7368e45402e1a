#ifndef HL_ONNXRUNTIME_CAPABILITY_H
#define HL_ONNXRUNTIME_CAPABILITY_H

#include "frontends/onnxruntime/place.h"

typedef struct ox_session ox_session;

// The latest answer to ONNX Runtime. It also asks before it inlines a model's functions, and then
// asks again, so an answer counts only once it is compiled, or the session runs or ends.
typedef struct ox_offer {
    ox_model model;
    ox_placement *placements;
} ox_offer;

OrtStatus *ox_get_capability(OrtEp *base, const OrtGraph *graph, OrtEpGraphSupportInfo *support);

// Tells the report and the observer of the offer, if there is one, and applies `strict`.
void ox_settle_offer(ox_session *session);

#endif
