// Writing ONNX files.
#pragma once

#include <map>
#include <variant>

#include "functions/axes.hpp"

namespace tandem::onnx {

std::string tensor_proto(const std::string& name, const Tensor& tensor);

/// Each function gives the name of the value that it adds.
class GraphWriter {
public:
    using Name = std::string;
    using Setting = std::variant<int64_t, float, std::string, Integers, std::vector<float>>;
    using Settings = std::map<std::string, Setting>;

    Name input(const Name& name, const TensorType& type);
    Name constant(const Tensor& values);

    /// A type such as "tandem.Resample" is in a domain of its own. The last output is the result.
    Name node(const std::string& type, const std::vector<Name>& inputs,
              const Settings& settings = {}, int outputs = 1);

    void output(const Name& name, const Name& value, const TensorType& type);

    std::string model() const;

private:
    std::string graph_;
    int values_ = 0;
};

}  // namespace tandem::onnx
