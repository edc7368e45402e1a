// A libFuzzer target for Android's binary XML, and the manifest on top of it.
#include "cli/apk/manifest.h"
#include "tests/fuzz/target.h"

static void require_ascii(const hl_xml_text *text) {
    const size_t length = strnlen(text->text, sizeof text->text);
    require(length < sizeof text->text, "a text does not end");
    for (size_t i = 0; i < length; i++)
        require((unsigned char)text->text[i] < 0x80, "a text is not ASCII");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    hl_manifest manifest;
    if (hl_manifest_read((hl_span){data, bytes}, &manifest)) {
        require_ascii(&manifest.package);
        require_ascii(&manifest.split);
    }
    json_decref(manifest.native_libraries);
    return 0;
}
