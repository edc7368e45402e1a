// How calls fail. No input makes the library abort.
#ifndef HEXLIFT_ERROR_H
#define HEXLIFT_ERROR_H

#ifdef __cplusplus
#define HL_API extern "C" __attribute__((visibility("default")))
#else
#define HL_API __attribute__((visibility("default")))
#endif

typedef enum hl_status {
    HL_OK = 0,
    HL_INVALID = 1,     // An argument, option or index in tensor data is wrong.
    HL_UNSUPPORTED = 2, // It is valid, but the route cannot do it. The caller may fall back.
    HL_NO_MEMORY = 3,   // On the host or on the DSP.
    HL_UNAVAILABLE = 4, // Something that the NPU needs is missing: a driver, a file, a permission.
    HL_DEVICE_FAILED = 5, // The DSP died or did not answer. The next run starts it again.
} hl_status;

// A call that fails writes the cause and the fix here. Every `err` parameter may be NULL.
typedef struct hl_error {
    char message[1024];
} hl_error;

// The library's version, such as "0.1.0".
HL_API const char *hl_version(void);

#endif
