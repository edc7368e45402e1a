// A FastRPC handle on which every wait has a deadline.
//
// FastRPC's calls block for as long as the DSP takes, so a thread of the channel makes them, on
// copies of the buffers. If one never returns, that thread is left behind, touching nothing of
// ours.
#ifndef HL_DEVICE_CHANNEL_H
#define HL_DEVICE_CHANNEL_H

#include "src/device/driver.h"

typedef struct hl_channel hl_channel;

// *out_error is FastRPC's error number, or 0 if it gave none.
hl_status hl_channel_open(const hl_driver *driver, const char *uri, double seconds,
                          hl_channel **out_channel, int *out_error, hl_error *err);
void hl_channel_close(hl_channel *channel); // Accepts NULL.

uint64_t hl_channel_handle(const hl_channel *channel);

// Calls a method with one input and one output. After HL_DEVICE_FAILED the channel can only be
// closed.
hl_status hl_channel_call(hl_channel *channel, uint32_t scalars, const void *in, size_t in_bytes,
                          void *out, size_t out_bytes, double seconds, hl_error *err);

#endif
