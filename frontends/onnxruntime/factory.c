// The two functions that ONNX Runtime looks for, and the device that they offer.
#include <stdlib.h>

#include "frontends/onnxruntime/session.h"

enum { QUALCOMM_VENDOR_ID = 0x5143 };

typedef struct factory {
    OrtEpFactory base;
    OrtHardwareDevice *npu;
    const char *runtime_version;
} factory;

static const char *get_name(const OrtEpFactory *base) {
    return HL_ONNX_PROVIDER;
}

static const char *get_vendor(const OrtEpFactory *base) {
    return "hexlift";
}

static uint32_t get_vendor_id(const OrtEpFactory *base) {
    return 0;
}

static const char *get_version(const OrtEpFactory *base) {
    return hl_version();
}

// ONNX Runtime does not find this NPU itself. It is offered even if it will not start, so that the
// session can say why.
static OrtStatus *get_devices(OrtEpFactory *base, const OrtHardwareDevice *const *found,
                              size_t found_count, OrtEpDevice **out_devices, size_t room,
                              size_t *out_count) {
    *out_count = 0;
    if (room == 0)
        return NULL;
    OrtStatus *status =
        ort->GetEpApi()->CreateEpDevice(base, ((factory *)base)->npu, NULL, NULL, out_devices);
    *out_count = !status;
    return status;
}

static OrtStatus *create_session(OrtEpFactory *base, const OrtHardwareDevice *const *devices,
                                 const OrtKeyValuePairs *const *metadata, size_t device_count,
                                 const OrtSessionOptions *options, const OrtLogger *logger,
                                 OrtEp **out_provider) {
    ox_session *session;
    hl_error err;
    const hl_status status =
        ox_session_create(options, ((factory *)base)->runtime_version, &session, &err);
    *out_provider = (OrtEp *)session;
    return ox_to_ort(status, &err);
}

static void release_session(OrtEpFactory *base, OrtEp *provider) {
    ox_session_destroy((ox_session *)provider);
}

// To ONNX Runtime, all of our tensors are in the CPU's memory.
static OrtStatus *create_no_transfer(OrtEpFactory *base, OrtDataTransferImpl **out_transfer) {
    *out_transfer = NULL;
    return NULL;
}

static bool has_streams(const OrtEpFactory *base) {
    return false;
}

HL_API OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *api,
                                    const OrtLogger *logger, OrtEpFactory **out_factories,
                                    size_t room, size_t *out_count);
HL_API OrtStatus *ReleaseEpFactory(OrtEpFactory *base);

OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *api, const OrtLogger *logger,
                             OrtEpFactory **out_factories, size_t room, size_t *out_count) {
    hl_error err;
    *out_count = 0;
    ort = api->GetApi(ORT_API_VERSION);
    if (!ort) {
        ort = api->GetApi(1);
        return ox_to_ort(fe_error(&err, HL_UNAVAILABLE,
                                  "this is ONNX Runtime %s; the provider needs 1.%d or later",
                                  api->GetVersionString(), ORT_API_VERSION),
                         &err);
    }
    factory *made = room > 0 ? calloc(1, sizeof *made) : NULL;
    if (!made)
        return ox_to_ort(fe_no_memory(&err), &err);
    made->base = (OrtEpFactory){.ort_version_supported = ORT_API_VERSION,
                                .GetName = get_name,
                                .GetVendor = get_vendor,
                                .GetVendorId = get_vendor_id,
                                .GetVersion = get_version,
                                .GetSupportedDevices = get_devices,
                                .CreateEp = create_session,
                                .ReleaseEp = release_session,
                                .CreateDataTransfer = create_no_transfer,
                                .IsStreamAware = has_streams};
    made->runtime_version = api->GetVersionString();
    OrtStatus *status = ort->GetEpApi()->CreateHardwareDevice(
        OrtHardwareDeviceType_NPU, QUALCOMM_VENDOR_ID, 0, "Qualcomm", NULL, &made->npu);
    if (status) {
        free(made);
        return status;
    }
    out_factories[(*out_count)++] = &made->base;
    return NULL;
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *base) {
    ort->GetEpApi()->ReleaseHardwareDevice(((factory *)base)->npu);
    free(base);
    return NULL;
}
