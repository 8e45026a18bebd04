#include "onnx_writer.hpp"

#include <protozero/pbf_writer.hpp>

namespace tandem::test {
namespace {

using protozero::pbf_writer;

constexpr int onnx_f32 = 1;
constexpr int onnx_i64 = 7;

template <class Fill>
std::string message(Fill fill) {
    std::string bytes;
    pbf_writer writer(bytes);
    fill(writer);
    return bytes;
}

std::string field(int number, const std::string& contents) {
    return message([&](pbf_writer& writer) { writer.add_string(number, contents); });
}

std::string field(int number, int64_t value) {
    return message([&](pbf_writer& writer) { writer.add_int64(number, value); });
}

std::string fields(int number, const auto& values) {
    std::string bytes;
    for (const auto& value : values) {
        bytes += field(number, value);
    }
    return bytes;
}

std::string setting(int64_t value) { return field(3, value); }
std::string setting(const std::string& value) { return field(4, value); }
std::string setting(const Index& values) { return fields(8, values); }
std::string setting(float value) {
    return message([&](pbf_writer& writer) { writer.add_float(2, value); });
}

std::string tensor(const std::string& name, const Shape& shape, int type, const std::string& data) {
    return field(5, fields(1, shape) + field(2, type) + field(8, name) + data);
}

}  // namespace

OnnxWriter& OnnxWriter::input(const std::string& name, const Index& shape, DType dtype) {
    const int type = dtype == DType::f32 ? onnx_f32 : onnx_i64;
    std::string dimensions;
    for (const int64_t extent : shape) {
        dimensions += field(1, extent < 0 ? field(2, "n") : field(1, extent));
    }
    graph_ += field(11, field(1, name) + field(2, field(1, field(1, type) + field(2, dimensions))));
    return *this;
}

OnnxWriter& OnnxWriter::output(const std::string& name) {
    graph_ += field(12, field(1, name) + field(2, field(1, field(1, onnx_f32))));
    return *this;
}

OnnxWriter& OnnxWriter::weights(const std::string& name, const Array& values) {
    const std::vector<float> floats(values.values.begin(), values.values.end());
    const std::string raw(reinterpret_cast<const char*>(floats.data()),
                          floats.size() * sizeof(float));
    graph_ += tensor(name, values.shape, onnx_f32, field(9, raw));
    return *this;
}

OnnxWriter& OnnxWriter::integers(const std::string& name, const Index& values) {
    graph_ += tensor(name, {std::ssize(values)}, onnx_i64, message([&](pbf_writer& writer) {
                         writer.add_packed_int64(7, values.begin(), values.end());
                     }));
    return *this;
}

OnnxWriter& OnnxWriter::external(const std::string& name, const Shape& shape,
                                 const std::string& file, int offset) {
    const auto entry = [](const std::string& key, const std::string& value) {
        return field(13, field(1, key) + field(2, value));
    };
    graph_ +=
        tensor(name, shape, onnx_f32,
               entry("location", file) + entry("offset", std::to_string(offset)) + field(14, 1));
    return *this;
}

OnnxWriter& OnnxWriter::node(const std::string& type, const Names& inputs, const Names& outputs,
                             const OnnxAttributes& attributes) {
    std::string bytes = fields(1, inputs) + fields(2, outputs) + field(4, type);
    for (const auto& [name, value] : attributes) {
        bytes +=
            field(5, field(1, name) + std::visit([](const auto& v) { return setting(v); }, value));
    }
    graph_ += field(1, bytes);
    return *this;
}

std::string OnnxWriter::bytes() const {
    return field(1, 10) + field(7, graph_) + field(8, field(2, opset_));
}

}  // namespace tandem::test
