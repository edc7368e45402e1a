// Allocations that fail on request, in a program that is linked with --wrap for each of them. Only
// the program's own objects are affected, and so neither the C library nor the emulator.
#ifndef HL_TESTS_FAILING_MALLOC_H
#define HL_TESTS_FAILING_MALLOC_H

#include <stdbool.h>
#include <stdint.h>

// Fails the Nth allocation from now, and if `lasting`, all after it. An N of 0 fails none.
void fail_allocation(uint64_t nth, bool lasting);

// How many have ever been failed.
uint64_t failed_allocations(void);

#endif
