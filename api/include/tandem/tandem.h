/* Tandem's C interface, for C and for other languages.
 *
 * A function that can fail returns a status, and leaves a message for the calling thread. It gives
 * its results through its last parameters, and on failure a handle among them is NULL. Each handle
 * is released once, in any order: a plan or a tensor keeps what it needs. Many threads may use one.
 * Text and paths are UTF-8.
 */
#ifndef TANDEM_TANDEM_H
#define TANDEM_TANDEM_H

#include <stddef.h>
#include <stdint.h>

#include <tandem/export.hpp>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tandem_status {
    TANDEM_OK,
    TANDEM_INVALID_ARGUMENT,
    TANDEM_UNSUPPORTED,
    TANDEM_BAD_FILE,
    TANDEM_DEVICE_UNAVAILABLE,
    TANDEM_DEVICE_FAILURE,
    TANDEM_OUT_OF_MEMORY,
    TANDEM_CHECK_FAILED,
    TANDEM_CANCELLED,
    TANDEM_INTERNAL_ERROR = -1
} tandem_status;

/* The message of this thread's last failure, valid until its next. */
TANDEM_API const char* tandem_last_error(void);

/* Such as "0.1.0". */
TANDEM_API const char* tandem_version(void);

/* Settings for the functions whose names end in _with, each of which reads its own part. Zeros are
 * the defaults, and so is NULL for the whole:
 *
 *     tandem_options options = {.size = sizeof options, .threads = 4};
 *
 * Later versions add fields at the end. A library that is older than the program refuses a struct
 * in which any field that it does not know is set. */
typedef struct tandem_options {
    size_t size;

    /* For a device. */
    int64_t threads;
    const char* cache_folder;
    const char* tuning_file;

    /* For a plan. */
    int32_t precision; /* A tandem_precision. */
    uint32_t flags;

    /* For a run. If `cancelled` gives non-zero before a step, the run ends with TANDEM_CANCELLED.
     */
    size_t memory_limit;
    const uint64_t* seed; /* For random operators. With NULL, each run differs. */
    int (*cancelled)(void* context);
    void* context;
} tandem_options;

/* Devices */

typedef struct tandem_device tandem_device;

/* How many OpenCL devices there are. Their names are "opencl:0" and so on. */
TANDEM_API tandem_status tandem_opencl_device_count(size_t* count);

/* Opens "auto", "cpu", "opencl", "opencl:INDEX" or "opencl:PART_OF_NAME". TANDEM_DEVICE may say
 * what "auto" means. 0 threads means TANDEM_THREADS, or else all. */
TANDEM_API tandem_status tandem_device_open(const char* name, int threads, tandem_device** device);
TANDEM_API tandem_status tandem_device_open_with(const char* name, const tandem_options* options,
                                                 tandem_device** device);

/* The name that opens it, and its maker's name for it. They last as long as the handle. */
TANDEM_API const char* tandem_device_id(const tandem_device* device);
TANDEM_API const char* tandem_device_name(const tandem_device* device);

/* Waits for all the work that has been started on it. */
TANDEM_API tandem_status tandem_device_finish(const tandem_device* device);

TANDEM_API void tandem_device_release(tandem_device* device);

/* Tensors */

typedef enum tandem_dtype {
    TANDEM_F32,
    TANDEM_F16,
    TANDEM_BF16,
    TANDEM_F64,
    TANDEM_BOOL,
    TANDEM_I8,
    TANDEM_I16,
    TANDEM_I32,
    TANDEM_I64,
    TANDEM_U8,
    TANDEM_U16,
    TANDEM_U32,
    TANDEM_U64
} tandem_dtype;

enum { TANDEM_MAX_RANK = 8 };

/* A dense row-major tensor's type. In a model's declarations, an open dtype, rank or extent
 * is -1. */
typedef struct tandem_type {
    int32_t dtype; /* A tandem_dtype. */
    int32_t rank;
    int64_t shape[TANDEM_MAX_RANK];
} tandem_type;

typedef struct tandem_tensor tandem_tensor;

/* Copies the elements to the device. Here and below, `bytes` must be exactly their size. */
TANDEM_API tandem_status tandem_tensor_create(const tandem_device* device, const tandem_type* type,
                                              const void* data, size_t bytes,
                                              tandem_tensor** tensor);

/* A tensor over your own memory, which must outlast it. The device must be the CPU, though a plan
 * on any device takes such tensors. */
TANDEM_API tandem_status tandem_tensor_wrap(const tandem_device* device, const tandem_type* type,
                                            void* data, size_t bytes, tandem_tensor** tensor);

/* Either result may be NULL. */
TANDEM_API tandem_status tandem_tensor_type(const tandem_tensor* tensor, tandem_type* type,
                                            size_t* bytes);

/* Waits for the device, and copies the elements out. */
TANDEM_API tandem_status tandem_tensor_read(const tandem_tensor* tensor, void* data, size_t bytes);
TANDEM_API tandem_status tandem_tensor_write(tandem_tensor* tensor, const void* data, size_t bytes);

TANDEM_API void tandem_tensor_release(tandem_tensor* tensor);

/* Models */

typedef struct tandem_model tandem_model;

/* Reads an ONNX file, which must not be changed while the model is in use. */
TANDEM_API tandem_status tandem_model_load(const char* path, tandem_model** model);

/* Reads a copy of an ONNX file's contents. */
TANDEM_API tandem_status tandem_model_from_bytes(const void* data, size_t bytes,
                                                 tandem_model** model);

TANDEM_API size_t tandem_model_input_count(const tandem_model* model);
TANDEM_API size_t tandem_model_output_count(const tandem_model* model);

/* The name lasts as long as the handle. Either result may be NULL. */
TANDEM_API tandem_status tandem_model_input(const tandem_model* model, size_t index,
                                            const char** name, tandem_type* type);
TANDEM_API tandem_status tandem_model_output(const tandem_model* model, size_t index,
                                             const char** name, tandem_type* type);

TANDEM_API void tandem_model_release(tandem_model* model);

/* Plans */

typedef enum tandem_precision {
    TANDEM_PRECISION_F32,
    TANDEM_PRECISION_TF32,
    TANDEM_PRECISION_F16,
    TANDEM_PRECISION_BF16
} tandem_precision;

/* Flags for tandem_model_compile. With this one, a step that the device declines is an error. */
enum { TANDEM_NO_FALLBACK = 1 };

typedef struct tandem_plan tandem_plan;

TANDEM_API tandem_status tandem_model_compile(const tandem_model* model,
                                              const tandem_device* device, int precision,
                                              unsigned flags, tandem_plan** plan);
TANDEM_API tandem_status tandem_model_compile_with(const tandem_model* model,
                                                   const tandem_device* device,
                                                   const tandem_options* options,
                                                   tandem_plan** plan);

/* Starts a run, and fills `outputs` with new tensors. The counts must be the model's, and the two
 * arrays must not overlap. */
TANDEM_API tandem_status tandem_plan_run(const tandem_plan* plan, tandem_tensor* const* inputs,
                                         size_t input_count, tandem_tensor** outputs,
                                         size_t output_count);
TANDEM_API tandem_status tandem_plan_run_with(const tandem_plan* plan, tandem_tensor* const* inputs,
                                              size_t input_count, const tandem_options* options,
                                              tandem_tensor** outputs, size_t output_count);

/* The same, into tensors of the outputs' types. */
TANDEM_API tandem_status tandem_plan_run_into(const tandem_plan* plan, tandem_tensor* const* inputs,
                                              size_t input_count, tandem_tensor* const* outputs,
                                              size_t output_count);

/* Compares each step with the CPU's. If one is wrong, it gives TANDEM_CHECK_FAILED, and the message
 * describes the first. */
TANDEM_API tandem_status tandem_plan_check(const tandem_plan* plan, tandem_tensor* const* inputs,
                                           size_t input_count);

TANDEM_API void tandem_plan_release(tandem_plan* plan);

/* Language models */

typedef struct tandem_decoder tandem_decoder;

/* A KV cache of `capacity` tokens for a plan. The model's other inputs, such as an encoder's
 * states, are given by name, and may be none. A call that fails leaves a decoder as it was. */
TANDEM_API tandem_status tandem_decoder_create(const tandem_plan* plan, int64_t capacity,
                                               const char* const* names,
                                               tandem_tensor* const* inputs, size_t input_count,
                                               tandem_decoder** decoder);

/* Appends ids [batch, n], and gives their logits. The mask has 0 for padding, and may be NULL. */
TANDEM_API tandem_status tandem_decoder_run(tandem_decoder* decoder, const tandem_tensor* ids,
                                            const tandem_tensor* mask, tandem_tensor** logits);

/* Forgets all but the first tokens. */
TANDEM_API tandem_status tandem_decoder_truncate(tandem_decoder* decoder, int64_t length);
TANDEM_API int64_t tandem_decoder_length(const tandem_decoder* decoder);

/* Zeros are the defaults, which are greedy. It grows as tandem_options does. */
typedef struct tandem_generate_options {
    size_t size;
    int64_t max_new_tokens; /* 0 means until the cache is full. */
    const int64_t* stop;    /* NULL means the end tokens in the configuration beside the model. */
    size_t stop_count;
    double temperature;
    int64_t top_k;
    double top_p;
    double repetition_penalty;
    uint64_t seed;
} tandem_generate_options;

/* Appends a prompt, and calls `on_token` with each new token until that returns non-zero or the
 * text ends. The options may be NULL. */
TANDEM_API tandem_status tandem_decoder_generate(tandem_decoder* decoder, const int64_t* prompt,
                                                 size_t count,
                                                 const tandem_generate_options* options,
                                                 int (*on_token)(int64_t token, void* context),
                                                 void* context);

TANDEM_API void tandem_decoder_release(tandem_decoder* decoder);

#ifdef __cplusplus
}
#endif

#endif
