// ONNX Runtime's API, and how Tandem's errors, messages and types cross it.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <tandem/tandem.hpp>

namespace tandem::ort {

/// The oldest version that has all that is used, whatever the headers' own.
constexpr std::uint32_t api_version = 24;

using Nodes = std::vector<Ort::ConstNode>;
using OrtValues = std::vector<Ort::ConstValueInfo>;

/// The exception at hand, as ONNX Runtime's own.
OrtStatus* status_of_exception() noexcept;

/// No exception may cross the C interface.
OrtStatus* guarded(const auto& work) noexcept {
    try {
        work();
        return nullptr;
    } catch (...) {
        return status_of_exception();
    }
}

void log(const Ort::Logger& logger, OrtLoggingLevel level, const std::string& message);

/// A tensor over a value's elements.
Tensor view_of(const Device& cpu, const Ort::ConstValue& value);

/// A node's inputs, and the values that its graphs take from around it.
OrtValues values_read_by(const Ort::ConstNode& node);

/// Its outputs, but for those that are left out.
OrtValues values_made_by(const Ort::ConstNode& node);

inline bool is_tensor(const Ort::ConstValueInfo& value) {
    return value.TypeInfo().GetONNXType() == ONNX_TYPE_TENSOR;
}

}  // namespace tandem::ort
