// The elements of an XML file as Android compiles it. Failures are sticky.
#ifndef HL_CLI_APK_BINARY_XML_H
#define HL_CLI_APK_BINARY_XML_H

#include "src/formats/span.h"

typedef struct hl_xml {
    hl_span rest, strings, resource_ids;
    bool failed;

    // The element that was read last.
    hl_span element;
    size_t depth; // The root's is 1.
} hl_xml;

// It is cut to this length. The names that matter are ASCII, so other characters become "?".
typedef struct hl_xml_text {
    char text[256];
} hl_xml_text;

typedef enum hl_xml_kind {
    HL_XML_ABSENT,
    HL_XML_TEXT,
    HL_XML_NUMBER, // Truth values too.
    HL_XML_OTHER,  // Such as a reference to a resource.
} hl_xml_kind;

typedef struct hl_xml_value {
    hl_xml_kind kind;
    uint32_t number;
    hl_xml_text string;
} hl_xml_value;

hl_xml hl_xml_open(hl_span file);

// Moves to the start of the next element. Gives false at the end, or if the file is damaged.
bool hl_xml_next(hl_xml *xml);

hl_xml_text hl_xml_name(hl_xml *xml);

// Android knows its own attributes by their ids, and shrinkers may remove their names.
hl_xml_value hl_xml_android_attribute(hl_xml *xml, uint32_t id);
hl_xml_value hl_xml_plain_attribute(hl_xml *xml, const char *name);

#endif
