#pragma once

#include <map>

#include "onnx/model_files.hpp"

namespace tandem::onnx {

/// The DType of a TensorProto.DataType. Throws, with its name, for one that Tandem does not have.
DType dtype_from(int64_t data_type);
int64_t number_of(DType dtype);

struct NamedTensor {
    std::string name;
    Tensor tensor;
    int bits = 0;  ///< Set for integers of 2 or 4 bits, which are read as i8 or u8.
};

/// Reads the TensorProtos of one file. Raw and external data are read-only, and may be at any
/// alignment.
class TensorReader {
public:
    TensorReader(Device host, ModelFiles& files) : host_(std::move(host)), files_(files) {}

    /// `message` is part of the file. Only an initializer may have under 8 bits.
    NamedTensor read(std::string_view message, bool is_initializer = false);

private:
    struct Fields;

    Tensor tensor_of(const Fields& fields);
    NamedTensor narrow_tensor_of(Fields fields, int bits, DType dtype);
    Tensor stored(const TensorType& type, const ModelFile& file, size_t offset, size_t size) const;
    Tensor external(const TensorType& type, const std::map<std::string, std::string>& entries);

    Device host_;
    ModelFiles& files_;
};

}  // namespace tandem::onnx
