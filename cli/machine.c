#include "cli/machine.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/utsname.h>

#ifdef __ANDROID__
#include <sys/system_properties.h>
#endif

#include "cli/cli.h"

static char *describe_system(void) {
    struct utsname kernel = {0};
    uname(&kernel);
#ifdef __ANDROID__
    char model[PROP_VALUE_MAX], release[PROP_VALUE_MAX];
    __system_property_get("ro.product.model", model);
    __system_property_get("ro.build.version.release", release);
    return hl_format("Android %s on %s, Linux %s %s", release, model, kernel.release,
                     kernel.machine);
#else
    return hl_format("%s %s %s", kernel.sysname, kernel.release, kernel.machine);
#endif
}

json_t *hl_describe_machine(void) {
    char *system = describe_system();
    json_t *description =
        json_pack("{ss so so}", "version", hl_version(), "build",
                  json_sprintf("%016" PRIx64, hl_build_id()), "system", hl_json_text(system));
    free(system);
    return description;
}

void hl_print_machine(const json_t *description) {
    hl_print_text(stdout, "hexlift %s, build %s, %s", hl_text_of(description, "version"),
                  hl_text_of(description, "build"), hl_text_of(description, "system"));
    putchar('\n');
}
