#pragma once

#include "decoding/growing_trace.hpp"
#include "onnx/call.hpp"

namespace tandem::onnx {

/// Whole numbers that are each a multiple of the past's length plus a constant.
struct Affine {
    /// From their values at two lengths. None if they are no such numbers.
    static std::optional<Affine> through(const std::array<Integers, 2>& values,
                                         std::array<int64_t, 2> pasts);

    Integers at(int64_t past) const;

    Integers constants;
    Integers slopes;
};

/// A model's nodes that make its masks and positions.
class HostNodes final : public HostProgram {
public:
    struct ModelInput {
        size_t position;
    };
    struct Numbers {
        TensorType type;
        Affine values;
    };
    /// An earlier value by its position, a constant, or nothing for an input that is left out.
    using Source = std::variant<size_t, Value, Numbers, ModelInput>;

    HostNodes(std::shared_ptr<const ModelProto> model, Device cpu)
        : model_(std::move(model)), cpu_(std::move(cpu)) {}

    /// The position of the first value of a node that is there already. With no node, the value is
    /// the one source.
    std::optional<size_t> find(const NodeProto* node, const std::vector<Source>& sources) const;

    /// Adds one, with the shape of each of its values.
    size_t add(const NodeProto* node, std::vector<Source> sources,
               const std::vector<Affine>& shapes);

    std::optional<std::vector<Tensor>> run(const std::vector<Tensor>& inputs, int64_t past,
                                           std::vector<bool> wanted) const override;

private:
    struct Entry {
        const NodeProto* node;
        std::vector<Source> sources;
        size_t first;
        size_t count;
    };

    std::shared_ptr<const ModelProto> model_;
    Device cpu_;
    std::vector<Entry> entries_;
    std::vector<Affine> shapes_;  ///< By value.
    std::map<std::string, size_t> known_;
};

}  // namespace tandem::onnx
