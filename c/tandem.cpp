// The C interface, over the public C++ one.
#include <tandem/tandem.h>

#include <algorithm>
#include <cstring>
#include <tandem/tandem.hpp>
#include <utility>

#include "fail.hpp"
#include "os.hpp"
#include "per_thread.hpp"

using namespace tandem;

struct tandem_device {
    Device value;
};
struct tandem_tensor {
    Tensor value;
};
struct tandem_model {
    Model value;
};
struct tandem_plan {
    Plan value;
    size_t output_count;
};

struct tandem_decoder {
    Decoder value;
};

namespace {

static_assert(TANDEM_U64 == static_cast<int>(DType::u64) && TANDEM_MAX_RANK == Shape::max_rank &&
              TANDEM_PRECISION_BF16 == static_cast<int>(Precision::bf16) &&
              TANDEM_CANCELLED == 1 + static_cast<int>(ErrorCode::cancelled));

struct LastMessage {
    std::string text;
};

thread_local const char* last_error = "";

tandem_status failure(tandem_status status, const char* message) noexcept {
    try {
        last_error = os::per_thread<LastMessage>().text.assign(message).c_str();
    } catch (const std::exception&) {
        last_error = "memory ran out";
    }
    return status;
}

template <class Body>
tandem_status guarded(const Body& body) noexcept {
    try {
        body();
        return TANDEM_OK;
    } catch (const Error& error) {
        return failure(static_cast<tandem_status>(1 + static_cast<int>(error.code())),
                       error.what());
    } catch (const std::bad_alloc&) {
        return failure(TANDEM_OUT_OF_MEMORY, "memory ran out");
    } catch (const std::exception& error) {
        return failure(TANDEM_INTERNAL_ERROR, error.what());
    } catch (...) {
        return failure(TANDEM_INTERNAL_ERROR, "an unknown exception was thrown");
    }
}

template <class Value>
Value* given(Value* pointer, const char* name) {
    require(pointer != nullptr, "`{}` is NULL", name);
    return pointer;
}

/// Gives a new handle to what `make` returns, or else NULL.
template <class Handle, class Make>
tandem_status make_handle(Handle** result, const char* name, const Make& make) {
    return guarded([&] {
        *given(result, name) = nullptr;
        *result = new Handle{make()};
    });
}

template <class Void>
auto bytes_at(Void* data, size_t bytes) {
    using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
    return std::span(static_cast<Byte*>(bytes > 0 ? given(data, "data") : data), bytes);
}

TensorType type_from(const tandem_type* type) {
    require(given(type, "type")->dtype >= TANDEM_F32 && type->dtype <= TANDEM_U64,
            "{} is not a dtype", type->dtype);
    require(type->rank >= 0 && type->rank <= TANDEM_MAX_RANK, "a rank is from 0 to {}, not {}",
            Shape::max_rank, type->rank);
    return {static_cast<DType>(type->dtype), Shape(std::span(type->shape, type->rank))};
}

std::vector<Tensor> tensors_from(tandem_tensor* const* handles, size_t count, const char* name) {
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < count; ++i) {
        require(given(handles, name)[i] != nullptr, "`{}[{}]` is NULL", name, i);
        tensors.push_back(handles[i]->value);
    }
    return tensors;
}

void describe(const std::vector<ValueInfo>& values, size_t index, const char** name,
              tandem_type* type) {
    require(index < values.size(), "the index is {}, but the model has {}", index, values.size());
    const ValueInfo& value = values[index];
    if (name != nullptr) {
        *name = value.name.c_str();
    }
    if (type != nullptr) {
        Shape shape;
        for (const Dimension& dimension : value.shape.value_or(std::vector<Dimension>{})) {
            shape.push_back(dimension.extent.value_or(-1));
        }
        *type = {value.has_dtype ? static_cast<int32_t>(value.dtype) : -1,
                 value.shape ? shape.rank() : -1,
                 {}};
        std::ranges::copy(shape, type->shape);
    }
}

/// A struct that starts with its size, from a program that may be older or newer than the library.
template <class Options>
Options whole(const Options* options) {
    constexpr size_t most_bytes = 4096;
    Options known{};
    if (options == nullptr) {
        return known;
    }
    require(options->size >= sizeof(size_t) && options->size <= most_bytes &&
                options->size % sizeof(size_t) == 0,
            "`options->size` is {}; set it to the struct's size", options->size);
    const std::span bytes(reinterpret_cast<const char*>(options), options->size);
    const size_t shared = std::min(bytes.size(), sizeof(known));
    if (std::ranges::any_of(bytes.subspan(shared), std::identity())) {
        fail(ErrorCode::unsupported, "an option is set that Tandem {} does not know",
             TANDEM_VERSION);
    }
    std::memcpy(&known, options, shared);
    return known;
}

DeviceOptions for_device(const tandem_options& own) {
    const auto path = [](const char* text) { return os::path_of(text != nullptr ? text : ""); };
    require(std::in_range<int>(own.threads), "there cannot be {} threads", own.threads);
    return {.threads = static_cast<int>(own.threads),
            .cache_folder = path(own.cache_folder),
            .tuning_file = path(own.tuning_file)};
}

CompileOptions for_plan(const tandem_options& own) {
    require(own.precision >= TANDEM_PRECISION_F32 && own.precision <= TANDEM_PRECISION_BF16,
            "{} is not a precision", own.precision);
    require(own.flags <= TANDEM_NO_FALLBACK, "the flags {:#x} are not known", own.flags);
    return {static_cast<Precision>(own.precision), own.flags != TANDEM_NO_FALLBACK};
}

RunOptions for_run(const tandem_options& own) {
    RunOptions options{.memory_limit = own.memory_limit};
    if (own.seed != nullptr) {
        options.seed = *own.seed;
    }
    if (own.cancelled != nullptr) {
        options.cancelled = [own] { return own.cancelled(own.context) != 0; };
    }
    return options;
}

GenerateOptions for_generation(const tandem_generate_options& own) {
    const auto unless_zero = [](auto value) {
        return value != 0 ? std::optional(value) : std::nullopt;
    };
    return {
        .max_new_tokens = unless_zero(own.max_new_tokens),
        .stop = own.stop != nullptr
                    ? std::optional(std::vector(own.stop, own.stop + own.stop_count))
                    : std::nullopt,
        .temperature = unless_zero(static_cast<float>(own.temperature)),
        .top_k = own.top_k,
        .top_p = unless_zero(static_cast<float>(own.top_p)).value_or(1),
        .repetition_penalty = unless_zero(static_cast<float>(own.repetition_penalty)).value_or(1),
        .seed = own.seed};
}

}  // namespace

const char* tandem_last_error() { return last_error; }

const char* tandem_version() { return TANDEM_VERSION; }

tandem_status tandem_opencl_device_count(size_t* count) {
    return guarded([&] { *given(count, "count") = Device::list().devices.size() - 1; });
}

tandem_status tandem_device_open(const char* name, int threads, tandem_device** device) {
    tandem_options options{};
    options.size = sizeof(options);
    options.threads = threads;
    return tandem_device_open_with(name, &options, device);
}

tandem_status tandem_device_open_with(const char* name, const tandem_options* options,
                                      tandem_device** device) {
    return make_handle(device, "device", [&] {
        return Device::open(given(name, "name"), for_device(whole(options)));
    });
}

const char* tandem_device_id(const tandem_device* device) {
    return device != nullptr ? device->value.info().id.c_str() : "";
}

const char* tandem_device_name(const tandem_device* device) {
    return device != nullptr ? device->value.info().name.c_str() : "";
}

tandem_status tandem_device_finish(const tandem_device* device) {
    return guarded([&] { given(device, "device")->value.finish(); });
}

void tandem_device_release(tandem_device* device) { delete device; }

tandem_status tandem_tensor_create(const tandem_device* device, const tandem_type* type,
                                   const void* data, size_t bytes, tandem_tensor** tensor) {
    return make_handle(tensor, "tensor", [&] {
        return Tensor::from_bytes(given(device, "device")->value, type_from(type),
                                  bytes_at(data, bytes));
    });
}

tandem_status tandem_tensor_wrap(const tandem_device* device, const tandem_type* type, void* data,
                                 size_t bytes, tandem_tensor** tensor) {
    return make_handle(tensor, "tensor", [&] {
        return Tensor::wrap_bytes(given(device, "device")->value, type_from(type),
                                  bytes_at(data, bytes));
    });
}

tandem_status tandem_tensor_type(const tandem_tensor* tensor, tandem_type* type, size_t* bytes) {
    return guarded([&] {
        const TensorType& own = given(tensor, "tensor")->value.type();
        if (type != nullptr) {
            *type = {static_cast<int32_t>(own.dtype), own.shape.rank(), {}};
            std::ranges::copy(own.shape, type->shape);
        }
        if (bytes != nullptr) {
            *bytes = own.bytes();
        }
    });
}

tandem_status tandem_tensor_read(const tandem_tensor* tensor, void* data, size_t bytes) {
    return guarded([&] { given(tensor, "tensor")->value.read_bytes(bytes_at(data, bytes)); });
}

tandem_status tandem_tensor_write(tandem_tensor* tensor, const void* data, size_t bytes) {
    return guarded([&] { given(tensor, "tensor")->value.write_bytes(bytes_at(data, bytes)); });
}

void tandem_tensor_release(tandem_tensor* tensor) { delete tensor; }

tandem_status tandem_model_load(const char* path, tandem_model** model) {
    return make_handle(model, "model",
                       [&] { return Model::load(os::path_of(given(path, "path"))); });
}

tandem_status tandem_model_from_bytes(const void* data, size_t bytes, tandem_model** model) {
    return make_handle(model, "model", [&] { return Model::from_bytes({bytes_at(data, bytes)}); });
}

size_t tandem_model_input_count(const tandem_model* model) {
    return model != nullptr ? model->value.inputs().size() : 0;
}

size_t tandem_model_output_count(const tandem_model* model) {
    return model != nullptr ? model->value.outputs().size() : 0;
}

tandem_status tandem_model_input(const tandem_model* model, size_t index, const char** name,
                                 tandem_type* type) {
    return guarded([&] { describe(given(model, "model")->value.inputs(), index, name, type); });
}

tandem_status tandem_model_output(const tandem_model* model, size_t index, const char** name,
                                  tandem_type* type) {
    return guarded([&] { describe(given(model, "model")->value.outputs(), index, name, type); });
}

void tandem_model_release(tandem_model* model) { delete model; }

tandem_status tandem_model_compile(const tandem_model* model, const tandem_device* device,
                                   int precision, unsigned flags, tandem_plan** plan) {
    tandem_options options{};
    options.size = sizeof(options);
    options.precision = precision;
    options.flags = flags;
    return tandem_model_compile_with(model, device, &options, plan);
}

tandem_status tandem_model_compile_with(const tandem_model* model, const tandem_device* device,
                                        const tandem_options* options, tandem_plan** plan) {
    return make_handle(plan, "plan", [&] {
        const Model& source = given(model, "model")->value;
        return tandem_plan{source.compile(given(device, "device")->value, for_plan(whole(options))),
                           source.outputs().size()};
    });
}

tandem_status tandem_plan_run(const tandem_plan* plan, tandem_tensor* const* inputs,
                              size_t input_count, tandem_tensor** outputs, size_t output_count) {
    return tandem_plan_run_with(plan, inputs, input_count, nullptr, outputs, output_count);
}

tandem_status tandem_plan_run_with(const tandem_plan* plan, tandem_tensor* const* inputs,
                                   size_t input_count, const tandem_options* options,
                                   tandem_tensor** outputs, size_t output_count) {
    return guarded([&] {
        const std::less_equal<> not_after;
        require(inputs == nullptr || not_after(inputs + input_count, given(outputs, "outputs")) ||
                    not_after(outputs + output_count, inputs),
                "`outputs` overlaps `inputs`, whose handles would be lost");
        std::fill_n(given(outputs, "outputs"), output_count, nullptr);
        require(output_count == given(plan, "plan")->output_count,
                "`output_count` must be {}, not {}", plan->output_count, output_count);
        std::vector<std::unique_ptr<tandem_tensor>> handles;
        for (const Tensor& output : plan->value.run(tensors_from(inputs, input_count, "inputs"),
                                                    for_run(whole(options)))) {
            handles.push_back(std::make_unique<tandem_tensor>(tandem_tensor{output}));
        }
        std::ranges::transform(handles, outputs, [](auto& handle) { return handle.release(); });
    });
}

tandem_status tandem_plan_run_into(const tandem_plan* plan, tandem_tensor* const* inputs,
                                   size_t input_count, tandem_tensor* const* outputs,
                                   size_t output_count) {
    return guarded([&] {
        given(plan, "plan")
            ->value.run_into(tensors_from(inputs, input_count, "inputs"),
                             tensors_from(outputs, output_count, "outputs"));
    });
}

tandem_status tandem_plan_check(const tandem_plan* plan, tandem_tensor* const* inputs,
                                size_t input_count) {
    return guarded([&] {
        const Plan& own = given(plan, "plan")->value;
        for (const CheckStep& step :
             check(own, tensors_from(inputs, input_count, "inputs")).steps) {
            if (step.failed()) {
                throw Error(ErrorCode::check_failed, describe_failure(step, own.device()));
            }
        }
    });
}

void tandem_plan_release(tandem_plan* plan) { delete plan; }

tandem_status tandem_decoder_create(const tandem_plan* plan, int64_t capacity,
                                    const char* const* names, tandem_tensor* const* inputs,
                                    size_t input_count, tandem_decoder** decoder) {
    return make_handle(decoder, "decoder", [&] {
        DecoderOptions options{capacity};
        const std::vector<Tensor> tensors = tensors_from(inputs, input_count, "inputs");
        for (size_t i = 0; i < input_count; ++i) {
            options.inputs[given(given(names, "names")[i], "names[i]")] = tensors[i];
        }
        return Decoder(given(plan, "plan")->value, options);
    });
}

tandem_status tandem_decoder_run(tandem_decoder* decoder, const tandem_tensor* ids,
                                 const tandem_tensor* mask, tandem_tensor** logits) {
    return guarded([&] {
        *given(logits, "logits") = nullptr;
        auto handle = std::make_unique<tandem_tensor>();  // Nothing may fail after the run.
        handle->value =
            given(decoder, "decoder")
                ->value.run(given(ids, "ids")->value,
                            mask != nullptr ? std::optional(mask->value) : std::nullopt)[0];
        *logits = handle.release();
    });
}

tandem_status tandem_decoder_truncate(tandem_decoder* decoder, int64_t length) {
    return guarded([&] { given(decoder, "decoder")->value.truncate(length); });
}

int64_t tandem_decoder_length(const tandem_decoder* decoder) {
    return decoder != nullptr ? decoder->value.length() : 0;
}

tandem_status tandem_decoder_generate(tandem_decoder* decoder, const int64_t* prompt, size_t count,
                                      const tandem_generate_options* options,
                                      int (*on_token)(int64_t token, void* context),
                                      void* context) {
    return guarded([&] {
        given(on_token, "on_token");
        const std::vector tokens(given(prompt, "prompt"), prompt + count);
        const GenerateOptions chosen = for_generation(whole(options));
        for (const int64_t token : given(decoder, "decoder")->value.generate(tokens, chosen)) {
            if (on_token(token, context) != 0) {
                return;
            }
        }
    });
}

void tandem_decoder_release(tandem_decoder* decoder) { delete decoder; }
