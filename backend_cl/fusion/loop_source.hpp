// Writes the OpenCL C of fused steps. A work-item makes a packet of each result: four neighbouring
// elements, or else one. It asks each step for a packet at a flat index, and that asks its inputs.
//
// Sizes and scalars are arguments, so steps of the same form share a program whatever their shapes.
#pragma once

#include <map>

#include "operators/definitions.hpp"

namespace tandem::opencl {

/// Where each row of one of a concatenation's inputs goes in a row of its result.
struct ConcatPart {
    int64_t start;
    int64_t width;
    int64_t pitch;
};

std::vector<ConcatPart> concat_parts(const Graph& steps, const Node& concat);

class LoopSource {
public:
    /// Where a packet starts, as the name of a variable, and its length.
    struct Packet {
        std::string index;
        int lanes;

        auto operator<=>(const Packet&) const = default;
    };

    /// An expression for a packet's element `l`, in its stored type.
    using Lane = std::string;

    static bool can_write(const Request& request);

    /// The code finds its parameters behind a prefix.
    explicit LoopSource(const Graph& steps, std::string prefix = "");

    /// Adds the statements that make a step's packet to the body, unless they are there.
    Lane value(NodeId id, const Packet& at);

    /// Has an array stand for a step's packet. Its other packets cannot be had.
    void give(NodeId id, const Packet& at, const std::string& array);
    bool strays() const { return strays_; }

    /// The index in a concatenation of a part's packet.
    std::string placed(NodeId id, const ConcatPart& part, const Packet& at);

    /// The statement that stores a packet of one of the outputs.
    std::string store(size_t output, const Packet& at, const Lane& lane);

    std::string index(const char* type, const std::string& expression);

    /// The name of an argument. The same key gives the same one.
    std::string number(NodeId id, size_t key, const cl_int4& value);

    /// The inputs that the body loads at just this packet, with the names of their buffers.
    std::vector<std::pair<DType, std::string>> read_at(const Packet& at) const;

    /// The statements so far, after which a new body starts.
    std::string take_body();

    /// What must come before any of the code.
    std::string preamble() const;

    /// The type and the name of each that the code has used.
    std::vector<std::pair<std::string, std::string>> parameters() const;
    size_t argument_bytes() const { return 16 * (buffers_.size() + numbers_.size()); }
    BindArguments binder() const;

private:
    Lane compute(NodeId id, const Packet& at);
    Lane load(NodeId id, const Packet& at);
    Lane scalar(NodeId id);
    Lane elementwise(NodeId id, const Packet& at);
    Lane concatenated(NodeId id, const Packet& at);
    Lane padded(NodeId id, const Packet& at);
    Lane gathered(NodeId id, const Packet& at);
    Lane resampled(NodeId id, const Packet& at);

    /// A step's input, whose elements a view places for each of the step's own.
    Lane viewed(NodeId id, size_t input, View view, const Packet& at);

    /// A packet whose elements are not neighbours in the input.
    Lane lane_by_lane(DType dtype, const Packet& at, const std::function<Lane(const Packet&)>& one);

    /// Writes a block that ends by setting a packet. What it works out is forgotten after it.
    void branch(const std::string& head, const std::string& target, int lanes,
                const std::function<Lane()>& body);

    std::string declare(DType dtype, int lanes);

    /// The name of a buffer, by its place among the inputs, the outputs and then the fault.
    std::string buffer(size_t slot);

    const Graph& steps_;
    std::string prefix_;
    std::string body_;
    std::vector<size_t> buffers_;
    std::vector<cl_int4> numbers_;
    std::map<std::pair<NodeId, size_t>, size_t> number_places_;
    std::map<std::pair<NodeId, Packet>, Lane> known_;
    std::map<NodeId, size_t> fault_slots_;
    std::optional<NodeId> given_;
    bool strays_ = false;
    int variables_ = 0;
};

}  // namespace tandem::opencl
