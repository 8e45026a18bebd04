#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <tandem/plan.hpp>

namespace tandem {

struct Dimension {
    std::optional<std::int64_t> extent{};  ///< None if the model leaves it open.
    std::string name{};                    ///< Such as "batch". It may be empty.
};

/// An input or output, as the model declares it.
struct ValueInfo {
    std::string name{};
    DType dtype = DType::f32;
    std::optional<std::vector<Dimension>> shape{};  ///< None if even the rank is open.
    bool has_dtype = true;     ///< An output may be declared by its name alone.
    bool is_sequence = false;  ///< The type and the shape are then those of each tensor in it.
    bool is_optional = false;  ///< It may have no value.
};

/// "f32[batch, 3, 224, 224]"
TANDEM_API std::string to_string(const ValueInfo& value);

/// A model as the contents of its files.
struct ModelBytes {
    std::span<const std::byte> onnx{};
    /// By the locations that the model gives for them.
    std::map<std::string, std::span<const std::byte>> external_data{};
    std::shared_ptr<const void> owner{};  ///< Keeps them all alive and unchanged, if it is set.
};

/// A network and its weights, tied to no device. It is a shared handle and never changes.
class TANDEM_API Model {
public:
    /// Reads an ONNX file. Its weights are read again when a plan needs them. If they have been
    /// overwritten by then, that throws `bad_file`. The file may be deleted or replaced by
    /// renaming.
    static Model load(const std::filesystem::path& path);

    /// Reads a model from memory. The bytes are copied, unless they have an owner.
    static Model from_bytes(const ModelBytes& bytes);

    /// What `from_bytes` takes, to send the model to another process. A traced model is written as
    /// ONNX, which cannot hold a kernel of your own.
    ModelBytes to_bytes() const;

    using Function = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

    /// Calls the function once, with tensors that have types but no values, and records the
    /// operators that it applies to them. Any other tensor that they take is copied as a constant.
    /// Inputs that are given no names are "input_0" and so on.
    static Model trace(const Function& function, const std::vector<TensorType>& input_types,
                       const std::vector<std::string>& input_names = {});

    /// Within a function that is being traced, records this model on some of its tensors.
    std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const;

    /// This model, with its outputs as the inputs of another. Unlike a trace, it keeps open shapes,
    /// and sizes and branches that depend on the data.
    Model then(const Model& next) const;

    const std::vector<ValueInfo>& inputs() const;
    const std::vector<ValueInfo>& outputs() const;

    /// The inputs that have default values. They may be given after the others, in this order, with
    /// an empty `Tensor()` for any that keeps its default.
    const std::vector<ValueInfo>& optional_inputs() const;

    /// The file's `metadata_props`, such as a detector's class names.
    const std::map<std::string, std::string>& metadata() const;

    /// How many times the model uses each operator.
    std::map<std::string, int> operator_counts() const;

    /// If every input's shape is fixed, all the work is done now. Otherwise see Plan::run.
    Plan compile(const Device& device, const CompileOptions& options = {}) const;

private:
    friend Internals;
    struct TANDEM_HIDDEN Source;
    explicit Model(std::shared_ptr<const Source> source) : source_(std::move(source)) {}

    std::shared_ptr<const Source> source_;
};

}  // namespace tandem
