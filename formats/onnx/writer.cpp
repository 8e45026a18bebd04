// The numbers are the fields of onnx.proto.
#include "onnx/writer.hpp"

#include <protozero/pbf_writer.hpp>

#include "file_contents.hpp"
#include "onnx/tensors.hpp"

namespace tandem::onnx {
namespace {

template <class Value>
std::string field(int number, const Value& value) {
    std::string bytes;
    protozero::pbf_writer writer(bytes);
    if constexpr (std::is_same_v<Value, float>) {
        writer.add_float(number, value);
    } else if constexpr (std::is_integral_v<Value>) {
        writer.add_int64(number, value);
    } else {
        const std::string_view text(value);
        if (text.size() > INT32_MAX) {
            fail(ErrorCode::unsupported, "an ONNX file cannot hold over 2 GB");
        }
        writer.add_bytes(number, text.data(), text.size());
    }
    return bytes;
}

template <class Values>
std::string fields(int number, const Values& values) {
    std::string bytes;
    for (const auto& value : values) {
        bytes += field(number, value);
    }
    return bytes;
}

std::string value_info(const std::string& name, const TensorType& type) {
    std::string shape;
    for (const int64_t extent : type.shape) {
        shape += field(1, field(1, extent));
    }
    return field(1, name) + field(2, field(1, field(1, number_of(type.dtype)) + field(2, shape)));
}

}  // namespace

std::string tensor_proto(const std::string& name, const Tensor& tensor) {
    return fields(1, tensor.shape()) + field(2, number_of(tensor.dtype())) + field(8, name) +
           field(9, text_of(*host_buffer_of(tensor)));
}

GraphWriter::Name GraphWriter::input(const Name& name, const TensorType& type) {
    graph_ += field(11, value_info(name, type));
    return name;
}

GraphWriter::Name GraphWriter::constant(const Tensor& values) {
    Name name = fmt::format("constant_{}", values_++);
    graph_ += field(5, tensor_proto(name, values));
    return name;
}

GraphWriter::Name GraphWriter::node(const std::string& type, const std::vector<Name>& inputs,
                                    const Settings& settings, int outputs) {
    const size_t dot = type.rfind('.');
    const std::string own = type.substr(dot + 1);
    std::vector<Name> names;
    while (std::ssize(names) < outputs) {
        names.push_back(fmt::format("{}_{}", own, values_++));
    }
    std::string bytes = fields(1, inputs) + fields(2, names) + field(4, own) +
                        field(7, dot == std::string::npos ? "" : type.substr(0, dot));
    const Overloaded encode{
        [](float value) { return field(2, value) + field(20, 1); },
        [](int64_t value) { return field(3, value) + field(20, 2); },
        [](const std::string& value) { return field(4, value) + field(20, 3); },
        [](const std::vector<float>& values) { return fields(7, values) + field(20, 6); },
        [](const Integers& values) {
            return values.empty() ? "" : fields(8, values) + field(20, 7);
        }};
    for (const auto& [name, value] : settings) {
        const std::string encoded = std::visit(encode, value);
        bytes += encoded.empty() ? "" : field(5, field(1, name) + encoded);
    }
    graph_ += field(1, bytes);
    return names.back();
}

void GraphWriter::output(const Name& name, const Name& value, const TensorType& type) {
    if (name != value) {
        graph_ += field(1, field(1, value) + field(2, name) + field(4, "Identity"));
    }
    graph_ += field(12, value_info(name, type));
}

std::string GraphWriter::model() const {
    constexpr int ir_version = 13;
    constexpr int opset = 26;
    return field(1, ir_version) + field(7, graph_ + field(2, "tandem")) +
           field(8, field(2, opset)) + field(8, field(1, "tandem") + field(2, 1));
}

}  // namespace tandem::onnx
