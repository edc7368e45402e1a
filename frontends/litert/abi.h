// What hexlift uses of the interface between LiteRT 2.4 and a vendor's libraries. No package has
// LiteRT's headers, so this declares it, after litert/c and litert/vendors/c of LiteRT's source.
//
// Each table starts with its size and version. Within a major version a table only grows, so those
// that LiteRT hands over are declared up to the last function that is used.
#ifndef HL_LITERT_ABI_H
#define HL_LITERT_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LR_EXPORT __attribute__((visibility("default")))

enum { LR_ABI_MAJOR = 1, LR_BASIC_INTERFACE = 0, LR_MAX_RANK = 8 };

typedef enum lr_status {
    LR_OK = 0,
    LR_INVALID_ARGUMENT = 1,
    LR_NO_MEMORY = 2,
    LR_RUNTIME_FAILURE = 3,
    LR_UNSUPPORTED = 5,
    LR_WRONG_VERSION = 8,
    LR_OUT_OF_BOUNDS = 1000,
} lr_status;

typedef struct lr_header {
    uint16_t bytes, major, minor, reserved;
} lr_header;

typedef struct lr_version {
    int major, minor, patch;
} lr_version;

typedef void lr_unused_fn(void);

// LiteRT's own objects.
typedef struct LiteRtModel LiteRtModel;
typedef struct LiteRtSubgraph LiteRtSubgraph;
typedef struct LiteRtOp LiteRtOp;
typedef struct LiteRtOpList LiteRtOpList;
typedef struct LiteRtTensor LiteRtTensor;
typedef struct LiteRtWeights LiteRtWeights;
typedef struct LiteRtBuffer LiteRtBuffer;
typedef struct LiteRtRequirements LiteRtRequirements;

// --- Tensors ---

typedef enum lr_element {
    LR_FLOAT32 = 1,
    LR_INT32 = 2,
    LR_UINT8 = 3,
    LR_INT64 = 4,
    LR_BOOL = 6,
    LR_INT16 = 7,
    LR_INT8 = 9,
    LR_FLOAT16 = 10,
    LR_UINT16 = 17,
    LR_INT4 = 18,
} lr_element;

typedef struct lr_tensor_type {
    lr_element element;
    unsigned rank : 7, has_strides : 1;
    int32_t dims[LR_MAX_RANK]; // -1 where a size is open.
    uint32_t strides[LR_MAX_RANK];
} lr_tensor_type;
_Static_assert(sizeof(lr_tensor_type) == 72, "as LiteRtRankedTensorType");

typedef enum lr_coding { LR_PLAIN, LR_PER_TENSOR, LR_PER_CHANNEL, LR_PER_BLOCK } lr_coding;

typedef struct lr_per_tensor {
    float scale;
    int64_t zero;
} lr_per_tensor;

typedef struct lr_per_channel {
    int32_t axis;
    uint64_t count;
    const float *scales;
    const int64_t *zeros;
} lr_per_channel;

typedef struct lr_per_block {
    LiteRtTensor *scales, *zeros; // The second may be NULL.
    int32_t block;
} lr_per_block;

// --- What LiteRT offers a compiler plugin ---

// The functions that read an option of an op, by their place in the table. Each writes an int32_t,
// but for those that are marked.
typedef enum lr_option {
    LR_NO_OPTION,
    LR_SLICE_BEGIN_MASK,
    LR_SLICE_END_MASK,
    LR_SLICE_SHRINK_MASK,
    LR_SLICE_ELLIPSIS_MASK,
    LR_SLICE_NEW_AXIS_MASK,
    LR_SLICE_OFFSET, // bool
    LR_SUB_ACTIVATION,
    // Each padding is followed by the strides, across and then down.
    LR_CONV_PADDING = 9,
    LR_CONV_ACTIVATION = 12,
    LR_CONV_DILATIONS,
    LR_DEPTHWISE_PADDING = 15,
    LR_DEPTHWISE_ACTIVATION = 19,
    LR_DEPTHWISE_DILATIONS,
    LR_TRANSPOSE_CONV_PADDING = 22,
    LR_TRANSPOSE_CONV_ACTIVATION = 25,
    LR_ADD_ACTIVATION,
    LR_MUL_ACTIVATION,
    LR_DIV_ACTIVATION,
    LR_DENSE_ACTIVATION,
    LR_DENSE_WEIGHTS_FORMAT,
    LR_SOFTMAX_BETA = 34, // float
    LR_CONCAT_AXIS,
    LR_CONCAT_ACTIVATION,
    LR_BILINEAR_CORNERS = 40, // bool, as are the next five
    LR_BILINEAR_HALF_PIXEL,
    LR_NEAREST_CORNERS,
    LR_NEAREST_HALF_PIXEL,
    LR_MATMUL_TRANSPOSES_X,
    LR_MATMUL_TRANSPOSES_Y,
    // A pool's strides are followed by its sizes, across and then down.
    LR_AVERAGE_POOL_PADDING = 47,
    LR_AVERAGE_POOL_ACTIVATION = 52,
    LR_MAX_POOL_PADDING,
    LR_MAX_POOL_ACTIVATION = 58,
    LR_LEAKY_RELU_ALPHA, // float
    LR_PACK_AXIS = 64,
    LR_ONE_HOT_AXIS = 66,
    LR_UNPACK_AXIS,
    LR_GATHER_AXIS = 69,
    LR_GATHER_BATCH_AXES,
    LR_DEPTH_TO_SPACE_BLOCK = 85,
    LR_SPACE_TO_DEPTH_BLOCK,
    LR_CUMSUM_EXCLUSIVE, // bool, as are the next two
    LR_CUMSUM_REVERSE,
    LR_GELU_APPROXIMATE,
    LR_MIRROR_PAD_MODE,
    LR_LAST_OPTION = 91,
} lr_option;

typedef struct lr_compiler_services {
    lr_header header;
    lr_status (*subgraph_count)(LiteRtModel *, size_t *);
    lr_status (*subgraph)(LiteRtModel *, size_t, LiteRtSubgraph **);
    lr_status (*op_count)(LiteRtSubgraph *, size_t *);
    lr_status (*op)(LiteRtSubgraph *, size_t, LiteRtOp **);
    lr_status (*input_count)(LiteRtSubgraph *, size_t *);
    lr_status (*input)(LiteRtSubgraph *, size_t, LiteRtTensor **);
    lr_status (*output_count)(LiteRtSubgraph *, size_t *);
    lr_status (*output)(LiteRtSubgraph *, size_t, LiteRtTensor **);
    lr_status (*op_code)(LiteRtOp *, int32_t *);
    lr_status (*custom_code)(LiteRtOp *, const char **);
    lr_status (*op_input_count)(LiteRtOp *, size_t *);
    lr_status (*op_input)(LiteRtOp *, size_t, LiteRtTensor **);
    lr_status (*op_output_count)(LiteRtOp *, size_t *);
    lr_status (*op_output)(LiteRtOp *, size_t, LiteRtTensor **);
    lr_status (*tensor_name)(LiteRtTensor *, const char **);
    lr_status (*tensor_index)(LiteRtTensor *, uint32_t *);
    lr_unused_fn *tensor_kind;
    lr_status (*tensor_type)(LiteRtTensor *, lr_tensor_type *);
    lr_unused_fn *unranked_type;
    lr_status (*coding)(LiteRtTensor *, lr_coding *);
    lr_status (*per_tensor)(LiteRtTensor *, lr_per_tensor *);
    lr_status (*per_channel)(LiteRtTensor *, lr_per_channel *);
    lr_unused_fn *uses_and_producer[3];
    lr_status (*weights)(LiteRtTensor *, LiteRtWeights **);
    lr_unused_fn *weights_id;
    lr_status (*weights_data)(LiteRtWeights *, const void **, size_t *);
    lr_status (*composite_name)(LiteRtOp *, const char **);
    lr_unused_fn *more_on_composites[3];
    lr_status (*select_op)(LiteRtOpList *, LiteRtOp *, size_t partition);
    lr_unused_fn *settings[4];
    lr_status (*options[LR_LAST_OPTION])(LiteRtOp *, void *); // From the lr_option 1 on.
    lr_status (*custom_options)(LiteRtOp *, const uint8_t **, int32_t *);
    lr_unused_fn *building[7];
    lr_status (*per_block)(LiteRtTensor *, lr_per_block *);
} lr_compiler_services;
_Static_assert(sizeof(lr_compiler_services) == 8 + 137 * sizeof(void *),
               "as LiteRtCompilerContext");

// --- What a compiler plugin offers LiteRT ---

typedef struct lr_compiler lr_compiler;
typedef struct lr_compiled lr_compiled;

enum { LR_HARDWARE_NPU = 4 };

typedef struct lr_compiler_interface {
    lr_header header;
    lr_status (*version)(lr_version *);
    const char *(*maker)(void);
    lr_status (*create)(const lr_compiler_services *, lr_compiler **, void *environment,
                        void *options);
    void (*destroy)(lr_compiler *);
    lr_status (*hardware)(lr_compiler *, int *);
    lr_status (*chip_count)(lr_compiler *, size_t *);
    lr_status (*chip)(lr_compiler *, size_t, const char **);
    // `chips` is NULL when the model is being loaded, and not compiled ahead of time.
    lr_status (*partition)(lr_compiler *, const char *chips, LiteRtSubgraph *, LiteRtOpList *);
    lr_status (*compile)(lr_compiler *, const char *chips, LiteRtModel *, lr_compiled **);
    void (*destroy_compiled)(lr_compiled *);
    lr_status (*code)(lr_compiled *, size_t, const void **, size_t *);
    lr_status (*code_count)(lr_compiled *, size_t *);
    lr_status (*call)(lr_compiled *, size_t, const void **name, size_t *length, size_t *code);
    lr_status (*call_count)(lr_compiled *, size_t *);
    lr_status (*transformations)(lr_compiler *, void **, size_t *);
    lr_status (*release)(lr_compiler *, const char **);
    lr_status (*handle)(lr_compiled *, size_t, void **);
    lr_status (*check)(lr_version, lr_compiler *, void *environment, void *options,
                       const char *chips);
} lr_compiler_interface;
_Static_assert(sizeof(lr_compiler_interface) == 8 + 18 * sizeof(void *), "as in version 1.0");

LR_EXPORT lr_status LiteRtCompilerPluginQueryInterface(int id, lr_version runtime,
                                                       const lr_compiler_interface **out_table);

// --- What LiteRT offers a dispatch library ---

enum { LR_HOST_MEMORY = 1 };

typedef struct lr_runtime_services {
    lr_header header;
    lr_status (*create_requirements)(int kind_count, const int *kinds, size_t bytes,
                                     int stride_count, const uint32_t *strides,
                                     LiteRtRequirements **);
    lr_unused_fn *contexts_and_creation[22];
    lr_status (*buffer_type)(LiteRtBuffer *, lr_tensor_type *);
    lr_status (*buffer_bytes)(LiteRtBuffer *, size_t *);
    lr_unused_fn *packed_bytes;
    lr_status (*buffer_offset)(LiteRtBuffer *, size_t *);
    lr_unused_fn *lock, *unlock;
    lr_status (*host_memory)(LiteRtBuffer *, void **);
} lr_runtime_services;
_Static_assert(sizeof(lr_runtime_services) == 8 + 30 * sizeof(void *), "as LiteRtRuntimeContext");

// --- What a dispatch library offers LiteRT ---

typedef struct lr_device lr_device;
typedef struct lr_call lr_call;

enum { LR_CAN_RUN = 1, LR_CODE_IS_MODEL = 2 };

typedef struct lr_code {
    int fd;
    const uint8_t *base;
    size_t offset, bytes;
} lr_code;

typedef lr_status lr_requirements_fn(lr_call *, int port, const lr_tensor_type *,
                                     LiteRtRequirements **);
typedef lr_status lr_attach_fn(lr_call *, int port, uint64_t handle);

typedef struct lr_dispatch_interface {
    lr_header header;
    lr_status (*initialize)(const lr_runtime_services *, void *environment, void *options);
    lr_status (*maker)(const char **);
    lr_status (*release)(const char **);
    lr_status (*capabilities)(int *);
    lr_status (*create_device)(const lr_runtime_services *, void *options, lr_device **);
    lr_status (*destroy_device)(lr_device *);
    lr_requirements_fn *input_requirements, *output_requirements;
    lr_status (*register_buffer)(lr_device *, LiteRtBuffer *, uint64_t *handle);
    lr_status (*unregister_buffer)(lr_device *, uint64_t handle);
    lr_status (*create_call)(const lr_runtime_services *, lr_device *, int code_kind,
                             const lr_code *, const char *name, int inputs, int outputs,
                             lr_call **);
    lr_status (*destroy_call)(lr_call *);
    lr_unused_fn *scheduling;
    lr_attach_fn *attach_input, *attach_output, *detach_input, *detach_output;
    lr_status (*invoke)(lr_call *);
    lr_unused_fn *metrics[5];
    lr_status (*check)(lr_version, void *environment, void *options);
    lr_unused_fn *run_options, *hooks, *edges[2];
} lr_dispatch_interface;
_Static_assert(sizeof(lr_dispatch_interface) == 8 + 28 * sizeof(void *), "as in version 1.0");

LR_EXPORT lr_status LiteRtDispatchQueryInterface(int id, lr_version runtime,
                                                 const lr_dispatch_interface **out_table);

#endif
