// Makes std::random_device count, so that test-backend-ops draws the same inputs at each run.
#include <stdatomic.h>

__attribute__((visibility("default"))) unsigned
next_seed(void *device) __asm__("_ZNSt13random_device9_M_getvalEv");

unsigned next_seed(void *device) {
    static atomic_uint count;
    return ++count * 2654435761u; // Seeds that are close give alike first numbers.
}
