#include "ort_api.hpp"

namespace tandem::ort {
namespace {

OrtErrorCode code_for(ErrorCode code) {
    switch (code) {
    case ErrorCode::invalid_argument:
        return ORT_INVALID_ARGUMENT;
    case ErrorCode::unsupported:
        return ORT_NOT_IMPLEMENTED;
    case ErrorCode::bad_file:
        return ORT_INVALID_GRAPH;
    case ErrorCode::device_unavailable:
    case ErrorCode::device_failure:
        return ORT_EP_FAIL;
    default:
        return ORT_FAIL;
    }
}

DType dtype_for(ONNXTensorElementDataType number) {
    using enum DType;
    static const std::map<int, DType> types{
        {1, f32},     {2, u8},   {3, i8},   {4, u16},  {5, i16},  {6, i32},  {7, i64},
        {9, boolean}, {10, f16}, {11, f64}, {12, u32}, {13, u64}, {16, bf16}};
    return types.at(number);
}

OrtValues without_gaps(OrtValues values) {
    std::erase_if(values, [](const OrtValueInfo* value) { return value == nullptr; });
    return values;
}

}  // namespace

OrtStatus* status_of_exception() noexcept try { throw; } catch (const Error& error) {
    return Ort::GetApi().CreateStatus(code_for(error.code()), error.what());
} catch (const Ort::Exception& error) {
    return Ort::GetApi().CreateStatus(error.GetOrtErrorCode(), error.what());
} catch (const std::exception& error) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
}

void log(const Ort::Logger& logger, OrtLoggingLevel level, const std::string& message) {
    if (level >= logger.GetLoggingSeverityLevel()) {
        logger.LogMessage(level, ORT_TSTR("Tandem"), 0, "provider", message.c_str());
    }
}

Tensor view_of(const Device& cpu, const Ort::ConstValue& value) {
    ONNXTensorElementDataType number{};
    const std::int64_t* extents = nullptr;
    size_t rank = 0;
    Ort::ThrowOnError(
        Ort::GetApi().GetTensorElementTypeAndShapeDataReference(value, &number, &extents, &rank));
    const TensorType type{dtype_for(number), Shape(std::span(extents, rank))};
    return Tensor::wrap_const_bytes(
        cpu, type, {static_cast<const std::byte*>(value.GetTensorRawData()), type.bytes()});
}

OrtValues values_read_by(const Ort::ConstNode& node) {
    OrtValues values = without_gaps(node.GetInputs());
    std::ranges::copy(node.GetImplicitInputs(), std::back_inserter(values));
    return values;
}

OrtValues values_made_by(const Ort::ConstNode& node) { return without_gaps(node.GetOutputs()); }

}  // namespace tandem::ort
