#include "dsp/runtime/power.h"

#include "dsp/runtime/firmware.h"

enum { REQUEST_DCVS_V2 = 7 };
enum { POLICY_POWER_SAVER = 4, POLICY_PERFORMANCE = 16 };

typedef struct dcvs_request {
    _Alignas(8) uint8_t type;
    uint8_t padding[7];
    uint8_t dcvs_enable;
    uint8_t policy;
    uint8_t set_latency;
    uint32_t latency_us;
    uint8_t set_corners;
    _Alignas(4) uint8_t target_corner;
    uint8_t min_corner;
    uint8_t max_corner;
    uint8_t larger_requests[233]; // The firmware's type is a union, of unpublished size.
} dcvs_request;

_Static_assert(offsetof(dcvs_request, latency_us) == 12, "the firmware's layout");
_Static_assert(offsetof(dcvs_request, target_corner) == 20, "the firmware's layout");

bool hl_power_vote(void *client, uint8_t corner, uint32_t sleep_latency_us) {
    dcvs_request request = {
        .type = REQUEST_DCVS_V2,
        .policy = POLICY_PERFORMANCE,
        .set_latency = 1,
        .latency_us = sleep_latency_us,
        .set_corners = 1,
        .target_corner = corner,
        .min_corner = corner,
        .max_corner = corner,
    };
    return HAP_power_set(client, &request) == 0;
}

void hl_power_release(void *client) {
    dcvs_request request = {
        .type = REQUEST_DCVS_V2,
        .dcvs_enable = 1,
        .policy = POLICY_POWER_SAVER,
        .set_latency = 1,
        .latency_us = 2000,
        .set_corners = 1, // To 0, which is no vote.
    };
    HAP_power_set(client, &request);
}
