// Writes the OpenCL C of fused steps. A work-item makes a packet of each result: four neighbouring
// elements, or else one. It asks each step for a packet at a flat index, and that asks its inputs.
//
// Sizes and scalars are arguments, so steps of the same form share a program whatever their shapes.
#pragma once

#include <map>

#include "operators/definitions.hpp"

namespace tandem::opencl {

class LoopSource {
public:
    static bool can_write(const Request& request);

    explicit LoopSource(const Graph& steps);

    /// Whether they are within OpenCL's smallest limit.
    bool fits_arguments() const;

    /// Its parameters are the steps' inputs and outputs, the fault if they check indices, and the
    /// numbers.
    CLProgram program() const;
    bool checks_indices() const { return !fault_slots_.empty(); }
    const std::vector<cl_int4>& numbers() const { return numbers_; }
    int64_t items() const { return items_; }

private:
    /// Where a packet starts, as the name of a variable, and its length.
    struct Packet {
        std::string index;
        int lanes;

        auto operator<=>(const Packet&) const = default;
    };

    /// An expression for a packet's element `l`, in its stored type.
    using Lane = std::string;

    Lane value(NodeId id, const Packet& at);
    Lane compute(NodeId id, const Packet& at);
    Lane load(NodeId id, const Packet& at);
    Lane scalar(NodeId id);
    Lane elementwise(NodeId id, const Packet& at);
    Lane concatenated(NodeId id, const Packet& at);
    Lane padded(NodeId id, const Packet& at);
    Lane gathered(NodeId id, const Packet& at);

    /// A step's input, whose elements a view places for each of the step's own.
    Lane viewed(NodeId id, size_t input, View view, const Packet& at);

    /// A packet whose elements are not neighbours in the input.
    Lane lane_by_lane(DType dtype, const Packet& at, const std::function<Lane(const Packet&)>& one);

    /// Writes a block that ends by setting a packet. What it works out is forgotten after it.
    void branch(const std::string& head, const std::string& target, int lanes,
                const std::function<Lane()>& body);

    std::string declare(DType dtype, int lanes);
    std::string index(const char* type, const std::string& expression);

    /// The name of an argument. The same key gives the same one.
    std::string number(NodeId id, size_t key, const cl_int4& value);

    const Graph& steps_;
    std::string body_;
    std::vector<cl_int4> numbers_;
    std::map<std::pair<NodeId, size_t>, size_t> number_places_;
    std::map<std::pair<NodeId, Packet>, Lane> known_;
    std::map<NodeId, size_t> fault_slots_;
    int variables_ = 0;
    int64_t items_ = 0;
};

}  // namespace tandem::opencl
