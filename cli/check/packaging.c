// The manifest, and how each library was built and packed.
#include <elf.h>
#include <inttypes.h>
#include <stdlib.h>

#include "cli/check/rules.h"

enum { PAGE_BYTES = 16384 };

#define LEGACY_PACKAGING "set packaging.jniLibs.useLegacyPackaging = true in build.gradle"
#define UNPACK "call dev.hexlift.Hexlift.init(context), which unpacks it"

static bool is_hexagon(const hl_library *library) {
    return library->elf.machine == EM_QDSP6;
}

// --- The driver ---

static bool links_driver(const hl_library *library) {
    for (size_t i = 0; i < library->elf.needed_count; i++)
        if (strcmp(library->elf.needed[i], HL_DRIVER) == 0)
            return true;
    return false;
}

// Most backends load the driver at run time. One that is not known is told by its code for the DSP,
// unless that may be for the audio DSP.
static bool needs_driver(const hl_check *check) {
    const hl_app *app = check->app;
    const bool uses_audio_dsp = json_object_get(app->manifest.native_libraries, "libadsprpc.so");
    for (size_t i = 0; i < app->library_count; i++)
        if (links_driver(&app->libraries[i]) || (is_hexagon(&app->libraries[i]) && !uses_audio_dsp))
            return true;
    return check->survey.has_hexlift || check->survey.uses_htp;
}

static void check_driver(hl_check *check) {
    const hl_manifest *manifest = &check->app->manifest;
    if (manifest->target_sdk >= HL_SDK_THAT_HIDES_VENDORS && needs_driver(check) &&
        !json_object_get(manifest->native_libraries, HL_DRIVER))
        hl_add_finding(check, "uses-native-library", "AndroidManifest.xml",
                       hl_format("it does not ask for " HL_DRIVER ", the NPU's driver, which "
                                 "Android hides from apps that target SDK %d or later",
                                 HL_SDK_THAT_HIDES_VENDORS),
                       hl_format("add <uses-native-library android:name=\"" HL_DRIVER
                                 "\" android:required=\"false\"/> inside <application>"));
    const hl_library *copy = hl_app_library(check->app, HL_NPU_ABI, HL_DRIVER);
    if (copy)
        hl_add_finding(check, "bundled-driver", copy->path,
                       hl_format("it would be loaded in the place of the phone's own driver"),
                       hl_format("leave it out, with packaging.jniLibs.excludes in build.gradle"));
}

// --- One library ---

bool hl_unpacker_takes(const hl_library *library) {
    return is_hexagon(library) || hl_starts_with(library->name, "libQnn") ||
           strcmp(library->name, HL_QNN_PLUGIN) == 0 ||
           strcmp(library->name, HL_QUALCOMM_DISPATCH) == 0 ||
           strcmp(library->name, HL_QUALCOMM_COMPILER) == 0 ||
           strcmp(library->name, HL_OUR_DISPATCH) == 0 ||
           strcmp(library->name, HL_OUR_COMPILER) == 0;
}

// Other .so files are sometimes only data, which is named so to have it extracted.
static bool is_for_npu(const hl_library *library) {
    return hl_is_for_npu_abi(library) &&
           (hl_starts_with(library->name, "libQnn") || hl_is_dispatch_library(library) ||
            strcasestr(library->name, "hexlift") || strcmp(library->name, HL_QNN_PLUGIN) == 0);
}

static const char *machine_name(uint16_t machine) {
    return machine == EM_X86_64    ? "x86-64"
           : machine == EM_AARCH64 ? "arm64"
           : machine == EM_ARM     ? "32-bit Arm"
           : machine == EM_QDSP6   ? "Hexagon"
                                   : "another processor";
}

static void check_contents(hl_check *check, const hl_library *library) {
    if (!library->is_sound) {
        if (is_for_npu(library) || (*library->abi && hl_is_elf(library->entry.contents)))
            hl_add_finding(
                check, "damaged-library", library->path,
                hl_format("it is cut short or damaged, or is not a library"),
                hl_format("copy it again; if it is kept in Git LFS, run `git lfs pull`"));
        return;
    }
    const bool is_skel = hl_htp_version_of(library, "Skel") != 0;
    const uint16_t wanted = is_skel || (is_hexagon(library) && !hl_htp_version_of(library, "Stub"))
                                ? EM_QDSP6
                                : EM_AARCH64;
    if (library->elf.machine != wanted && (is_skel || strcmp(library->abi, HL_NPU_ABI) == 0))
        hl_add_finding(check, "wrong-machine", library->path,
                       hl_format("it is for %s, and must be for %s",
                                 machine_name(library->elf.machine), machine_name(wanted)),
                       hl_format("take it from a build for Android on arm64"));
}

// The DSP's loader, and LiteRT's search of a folder, cannot see into an APK. Neither can ours.
static bool must_be_a_file(const hl_check *check, const hl_library *library) {
    if (!*library->abi)
        return is_for_npu(library) && !hl_app_library(check->app, HL_NPU_ABI, library->name);
    return hl_is_for_npu_abi(library) &&
           (is_hexagon(library) || hl_is_dispatch_library(library) ||
            hl_starts_with(library->name, "libLiteRtCompilerPlugin") ||
            (check->survey.has_our_qnn_route && strcmp(library->name, HL_QNN_PLUGIN) == 0));
}

static const char *how_to_extract(const hl_library *library) {
    if (hl_unpacker_takes(library))
        return *library->abi ? LEGACY_PACKAGING ", or " UNPACK : UNPACK;
    return *library->abi ? LEGACY_PACKAGING
                         : "move it to lib/" HL_NPU_ABI ", and " LEGACY_PACKAGING;
}

static void check_extraction(hl_check *check, const hl_library *library) {
    const hl_manifest *manifest = &check->app->manifest;
    const bool is_asset = !*library->abi;
    if (manifest->unpacks || (check->app->has_unpacker && hl_unpacker_takes(library)) ||
        (manifest->extracts && !is_asset) || !must_be_a_file(check, library))
        return;
    hl_add_finding(check, "not-extracted", library->path,
                   hl_format("it must be a file on the phone, but %s, so it stays inside the APK",
                             is_asset ? "it is an asset" : "extractNativeLibs is false"),
                   hl_format("%s; if the app's own code unpacks it, say so with <meta-data "
                             "android:name=\"" HL_UNPACKS_KEY "\" android:value=\"true\"/>",
                             how_to_extract(library)));
}

// Only these ABIs have devices with such pages. Google Play looks at every file in their folders.
static bool needs_large_pages(const hl_library *library) {
    return strcmp(library->abi, HL_NPU_ABI) == 0 || strcmp(library->abi, "x86_64") == 0;
}

static void check_alignment(hl_check *check, const hl_library *library) {
    if (!library->is_sound || !needs_large_pages(library) || library->elf.alignment >= PAGE_BYTES)
        return;
    hl_add_finding(
        check, "alignment", library->path,
        hl_format("its segments are aligned to %" PRIu64 " bytes, and Google Play "
                  "requires 16 KiB%s",
                  library->elf.alignment, is_hexagon(library) ? ", even of code for the DSP" : ""),
        hl_format("%s", is_hexagon(library)
                            ? "move it to assets/ and " UNPACK
                            : "link it with -Wl,-z,max-page-size=16384, or get a release "
                              "that was"));
}

// One that is not extracted is mapped from the APK.
static void check_storage(hl_check *check, const hl_library *library) {
    if (!*library->abi || check->app->manifest.extracts)
        return;
    if (library->entry.is_compressed)
        hl_add_finding(check, "compressed", library->path,
                       hl_format("it is compressed, but extractNativeLibs is false, so Android "
                                 "will not install the app"),
                       hl_format("store it uncompressed, or " LEGACY_PACKAGING));
    else if (needs_large_pages(library) && library->entry.offset % PAGE_BYTES != 0)
        hl_add_finding(check, "zip-alignment", library->path,
                       hl_format("it starts at byte %" PRIu64 " of the APK, which is not a "
                                 "multiple of 16 KiB, and extractNativeLibs is false",
                                 library->entry.offset),
                       hl_format("run `zipalign -P 16 4` before signing, or build with Android's "
                                 "Gradle plugin 8.5.1 or later"));
}

void hl_check_packaging(hl_check *check) {
    check_driver(check);
    for (size_t i = 0; i < check->app->library_count; i++) {
        const hl_library *library = &check->app->libraries[i];
        check_contents(check, library);
        check_extraction(check, library);
        check_alignment(check, library);
        check_storage(check, library);
    }
}
