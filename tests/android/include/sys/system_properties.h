// Stands in for the NDK's header. A property's value is its name.
#include <stdio.h>

enum { PROP_VALUE_MAX = 92 };

static inline int __system_property_get(const char *name, char *value) {
    return snprintf(value, PROP_VALUE_MAX, "%s", name);
}
