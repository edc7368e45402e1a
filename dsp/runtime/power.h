#ifndef HL_DSP_POWER_H
#define HL_DSP_POWER_H

#include <stdbool.h>
#include <stdint.h>

// Holds the DSP at a voltage corner on behalf of `client`. Returns whether the firmware agreed.
bool hl_power_vote(void *client, uint8_t corner, uint32_t sleep_latency_us);

// Hands the choice of clock back to the firmware.
void hl_power_release(void *client);

#endif
