#pragma once

#include <functional>
#include <map>

#include "buffer.hpp"
#include "fork.hpp"
#include "graph.hpp"
#include "weight_traits.hpp"

namespace tandem {

class Backend;

/// Values that never change, such as weights. What is made from them is made once, and shared for
/// as long as anything holds it. So a plan's kernels for different shapes share packed weights.
class Constant : public std::enable_shared_from_this<Constant> {
public:
    /// Weights belong to a model, whatever its shapes. What is folded may serve just one.
    enum class Origin { weights, folded };

    Constant(const TensorType& type, HostBufferPtr values, Origin origin = Origin::weights)
        : type_(type), origin_(origin), given_(std::move(values)) {}

    /// Fills a span with the values' bytes from an offset on.
    using Reader = std::function<void(size_t offset, std::span<std::byte>)>;

    /// Values that are read whenever nothing holds them. With no fingerprint, nothing that is made
    /// from them is kept on disk.
    static ConstantPtr stored(const TensorType& type, Reader read,
                              std::optional<std::uint64_t> fingerprint = {});

    /// Null unless it is stored, or is a reshape of one that is.
    const Reader& reader() const { return read_; }

    /// An operator's result, which the CPU backend `host` works out only if its values are needed.
    /// The same operator on the same inputs gives the same object.
    static ConstantPtr derive(Backend& host, const Op& op, std::vector<ConstantPtr> inputs,
                              const TensorType& type);

    const TensorType& type() const { return type_; }
    Origin origin() const { return origin_; }
    HostBufferPtr values() const;

    /// How many operators `values` may have to run.
    int cost() const { return cost_; }

    /// What it is a cast of, or null.
    ConstantPtr before_cast() const {
        return op_ && std::holds_alternative<Cast>(*op_) ? inputs_[0] : nullptr;
    }

    bool same_as(const Constant& other) const;

    /// A checksum that stands for its type and values in any process, found without reading them
    /// from a file. There is none if it is derived by an operator that is seldom used on weights.
    std::optional<std::uint64_t> fingerprint() const;

    /// Of f32 values.
    Magnitudes magnitudes() const;

    /// Of a convolution's weights. If that takes their values, they are left in `held`, so that
    /// packing them need not fetch them again.
    FilterTraits filter_traits(HostBufferPtr& held) const;

    /// The values in a layout that `name` describes in full, on one backend.
    BufferPtr form(const Backend& backend, const std::string& name,
                   const std::function<BufferPtr()>& make) const;

    /// The values as they are, on one backend.
    BufferPtr on(Backend& backend) const;

    /// The same for one step's use. What a CPU must read goes into memory that it uses again.
    BufferPtr briefly_on(Backend& backend) const;

private:
    HostBufferPtr compute() const;
    bool must_read() const;
    HostBufferPtr read_into(HostBufferPtr buffer, const Backend& threads) const;

    TensorType type_;
    Origin origin_;
    HostBufferPtr given_;
    Reader read_;
    std::optional<std::uint64_t> stored_fingerprint_;

    // For a derived constant.
    std::shared_ptr<Backend> host_;
    std::optional<Op> op_;
    std::vector<ConstantPtr> inputs_;
    int cost_ = 0;

    mutable RecursiveMutex mutex_;
    mutable std::weak_ptr<HostBuffer> computed_;
    mutable int derivations_ = 0;
    mutable HostBufferPtr kept_;  ///< The values, once many others are made from them.
    mutable std::optional<std::uint64_t> fingerprint_;
    mutable std::optional<Magnitudes> magnitudes_;
    mutable std::optional<FilterTraits> filter_traits_;
    mutable std::vector<std::weak_ptr<const Constant>> derived_;
    mutable std::map<std::pair<const Backend*, std::string>, std::weak_ptr<Buffer>> forms_;
};

}  // namespace tandem
