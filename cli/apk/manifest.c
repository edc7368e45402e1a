#include "cli/apk/manifest.h"

// From android.R.attr.
enum {
    ID_NAME = 0x01010003,
    ID_VALUE = 0x01010024,
    ID_MIN_SDK = 0x0101020c,
    ID_VERSION_CODE = 0x0101021b,
    ID_TARGET_SDK = 0x01010270,
    ID_EXTRACT_NATIVE_LIBS = 0x010104ea,
    ID_IS_SPLIT_REQUIRED = 0x01010591,
    ID_REQUIRED_SPLIT_TYPES = 0x0101064e,
};

enum { PREVIEW_SDK = 10000 }; // What Android counts a code name as.

static uint32_t number_or(hl_xml *xml, hl_manifest *m, uint32_t id, uint32_t otherwise) {
    const hl_xml_value value = hl_xml_android_attribute(xml, id);
    m->has_references |= value.kind == HL_XML_OTHER;
    return value.kind == HL_XML_NUMBER ? value.number : otherwise;
}

static void read_root(hl_xml *xml, hl_manifest *m) {
    m->package = hl_xml_plain_attribute(xml, "package").string;
    m->split = hl_xml_plain_attribute(xml, "split").string;
    m->version_code = number_or(xml, m, ID_VERSION_CODE, 0);
    m->needs_splits = number_or(xml, m, ID_IS_SPLIT_REQUIRED, false) ||
                      *hl_xml_android_attribute(xml, ID_REQUIRED_SPLIT_TYPES).string.text;
}

static void read_sdk(hl_xml *xml, hl_manifest *m) {
    const hl_xml_kind kind = hl_xml_android_attribute(xml, ID_TARGET_SDK).kind;
    m->target_sdk = kind == HL_XML_ABSENT ? number_or(xml, m, ID_MIN_SDK, 1)
                                          : number_or(xml, m, ID_TARGET_SDK, PREVIEW_SDK);
}

static void read_application(hl_xml *xml, hl_manifest *m) {
    m->extracts = number_or(xml, m, ID_EXTRACT_NATIVE_LIBS, true);
    m->needs_splits |= number_or(xml, m, ID_IS_SPLIT_REQUIRED, false) != 0;
}

static void read_in_application(hl_xml *xml, const char *element, hl_manifest *m) {
    const hl_xml_text name = hl_xml_android_attribute(xml, ID_NAME).string;
    if (strcmp(element, "uses-native-library") == 0)
        json_object_set_new(m->native_libraries, name.text, json_true());
    else if (strcmp(element, "meta-data") == 0 && strcmp(name.text, HL_UNPACKS_KEY) == 0)
        m->unpacks = number_or(xml, m, ID_VALUE, false);
}

// Android ignores an element that is in the wrong place, and so does this.
bool hl_manifest_read(hl_span file, hl_manifest *out_manifest) {
    hl_manifest *m = out_manifest;
    *m = (hl_manifest){.target_sdk = 1, .extracts = true, .native_libraries = json_object()};
    hl_xml xml = hl_xml_open(file);
    if (!hl_xml_next(&xml) || strcmp(hl_xml_name(&xml).text, "manifest") != 0)
        return false;
    read_root(&xml, m);
    bool is_in_application = false;
    while (hl_xml_next(&xml)) {
        const hl_xml_text name = hl_xml_name(&xml);
        if (xml.depth <= 2)
            is_in_application = xml.depth == 2 && strcmp(name.text, "application") == 0;
        if (xml.depth == 2 && strcmp(name.text, "uses-sdk") == 0)
            read_sdk(&xml, m);
        else if (xml.depth == 2 && is_in_application)
            read_application(&xml, m);
        else if (xml.depth == 3 && is_in_application)
            read_in_application(&xml, name.text, m);
    }
    return !xml.failed && *m->package.text;
}
