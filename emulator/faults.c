// HEXEMU_FAULT is KIND for every occasion, KIND:N for the Nth, or KIND:N+ for all from the Nth on.
// The count starts again whenever the variable is seen to have changed.
#include "emulator/faults.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "emulator/cdsprpc.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char seen[64];
static uint64_t occasions, struck;

static bool is_due(const char *when, uint64_t occasion) {
    if (*when != ':')
        return true;
    char *rest;
    const uint64_t nth = strtoull(when + 1, &rest, 10);
    return *rest == '+' ? occasion >= nth : occasion == nth;
}

bool emu_fault_strikes(const char *kind) {
    const char *fault = getenv("HEXEMU_FAULT");
    fault = fault ? fault : "";
    const size_t length = strcspn(fault, ":");
    pthread_mutex_lock(&lock);
    if (strncmp(seen, fault, sizeof seen - 1) != 0) {
        snprintf(seen, sizeof seen, "%s", fault);
        occasions = 0;
    }
    const bool strikes = length == strlen(kind) && strncmp(fault, kind, length) == 0 &&
                         is_due(fault + length, ++occasions);
    struck += strikes;
    pthread_mutex_unlock(&lock);
    return strikes;
}

uint64_t hexlift_emulator_faults(void) {
    pthread_mutex_lock(&lock);
    const uint64_t count = struck;
    pthread_mutex_unlock(&lock);
    return count;
}

uint64_t emu_limit(const char *variable) {
    const char *digits = getenv(variable);
    const uint64_t bytes = digits ? strtoull(digits, NULL, 10) : 0;
    return bytes > 0 ? bytes : UINT64_MAX;
}
