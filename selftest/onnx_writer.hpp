// Just enough of onnx.proto to write small models.
#pragma once

#include <map>
#include <variant>

#include "array.hpp"

namespace tandem::test {

using Names = std::vector<std::string>;
using OnnxAttributes = std::map<std::string, std::variant<int64_t, float, std::string, Index>>;

class OnnxWriter {
public:
    explicit OnnxWriter(int opset = 20) : opset_(opset) {}

    /// An f32 or i64 input. An extent of -1 is left open, as "n".
    OnnxWriter& input(const std::string& name, const Index& shape, DType dtype = DType::f32);
    OnnxWriter& output(const std::string& name);
    OnnxWriter& weights(const std::string& name, const Array& values);
    OnnxWriter& integers(const std::string& name, const Index& values);
    OnnxWriter& external(const std::string& name, const Shape& shape, const std::string& file,
                         int offset);

    /// The node is named after its first output.
    OnnxWriter& node(const std::string& type, const Names& inputs, const Names& outputs,
                     const OnnxAttributes& attributes = {});

    std::string bytes() const;

private:
    int opset_;
    std::string graph_;
};

inline Model load(const OnnxWriter& writer) {
    const std::string bytes = writer.bytes();
    return Model::from_bytes({std::as_bytes(std::span(bytes))});
}

}  // namespace tandem::test
