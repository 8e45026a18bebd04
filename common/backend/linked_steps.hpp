// Many small steps in one launch, for devices whose launches take longer than such steps do.
#pragma once

#include <vector>

#include "buffer.hpp"
#include "op_traits.hpp"

namespace tandem {

class Kernel;

/// Some bytes of a buffer.
struct ByteRange {
    Place start;
    size_t bytes = 0;

    bool overlaps(const ByteRange& other) const {
        return start.buffer != nullptr && start.buffer == other.start.buffer &&
               start.offset < other.start.offset + other.bytes &&
               other.start.offset < start.offset + bytes;
    }
};

/// A step with its tensors.
struct KernelCall {
    const Kernel* kernel = nullptr;  ///< Null for a step that has to run by itself.
    std::vector<ByteRange> inputs{};
    size_t results = 0;  ///< How many of the last inputs are written, as a Fused node's are.
    ByteRange output{};
    ByteRange workspace{};
    Place fault{};
    Cost cost{};
};

/// Does what some calls in a row would, to the bit.
class LinkedSteps {
public:
    LinkedSteps(size_t first_call, size_t call_count) : first(first_call), count(call_count) {}
    virtual ~LinkedSteps() = default;

    /// How many launches its own replaces.
    virtual int launches() const = 0;

    /// Builds its program, unless that has been tried. It can take seconds, on any thread.
    virtual void build() = 0;

    /// None until `build` has been tried, and then whether it may be run.
    virtual std::optional<bool> works() const = 0;

    /// `variables` take the places of those that `Backend::link` was given.
    virtual void run(std::span<Buffer* const> variables) const = 0;

    const size_t first;
    const size_t count;
};

using Links = std::vector<std::shared_ptr<LinkedSteps>>;

}  // namespace tandem
