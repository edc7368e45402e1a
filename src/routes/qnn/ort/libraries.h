// The files that QNN needs. They are checked before they are loaded, as the loader calls a library
// for another processor missing and crashes on a short one, and QNN calls a missing skel a bad
// configuration.
#ifndef HL_QNN_ORT_LIBRARIES_H
#define HL_QNN_ORT_LIBRARIES_H

#include "src/routes/qnn/target.h"

#define QN_SAVER "libQnnSaver.so"
#define QN_IR "libQnnIr.so"

const char *qn_backend_library(const hl_options *options);

// Names all that are missing, or else the first that is unfit. On a device, it puts the folder on
// the DSP's search path, and checks that no other release of the skel comes before it.
hl_status qn_libraries_check(const char *folder, const hl_options *options, const qn_target *target,
                             hl_error *err);

// Loads QNN for good. The plugin would load and unload 100 MB for each graph.
hl_status qn_libraries_keep(const char *folder, const hl_options *options, bool simulated,
                            hl_error *err);

#endif
