// The loop that fails the Nth occasion of some kind, for each N, until a job has no Nth.
#ifndef HL_TESTS_FAULTS_H
#define HL_TESTS_FAULTS_H

#include "tests/c/emulator.h"
#include "tests/c/fixture.h"
#include "tests/helpers/failing_malloc.h"

static char fault[32]; // As HEXEMU_FAULT has it. The kind "malloc" is for the host's allocations.
static bool armed;
static int errors; // That faults have led to. The others were overcome.

static inline void disarm(void) {
    fail_allocation(0, false);
    unsetenv("HEXEMU_FAULT");
    armed = false;
}

// Whether a step is to be tried again. Only its first failure under a fault is allowed.
static inline bool failed_for_the_fault(bool failed, const char *step) {
    if (failed && !armed)
        fail_msg("after %s, %s fails again: %s", fault, step, err.message);
    if (failed) {
        disarm();
        errors++;
    }
    return failed;
}

// The emulator must have been loaded. Gives the number of occasions.
static inline int fail_each(const char *kind, bool lasting, void (*job)(void)) {
    errors = 0;
    for (int nth = 1;; nth++) {
        const uint64_t faults = failed_allocations() + emulator_faults();
        snprintf(fault, sizeof fault, "%s:%d%s", kind, nth, lasting ? "+" : "");
        setenv("HEXEMU_FAULT", fault, 1);
        fail_allocation(strcmp(kind, "malloc") == 0 ? (uint64_t)nth : 0, lasting);
        armed = true;
        job();
        disarm();
        if (failed_allocations() + emulator_faults() == faults) {
            print_message("%s%s: %d faults, %d errors\n", kind, lasting ? "+" : "", nth - 1,
                          errors);
            return nth - 1;
        }
    }
}

#endif
