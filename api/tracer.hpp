#pragma once

#include <unordered_map>

#include "coverage.hpp"
#include "dispatch.hpp"
#include "node_table.hpp"

namespace tandem {

struct Loop;

/// A value that a stage hands on: one of its own by its position, or a constant.
using StageValue = std::variant<size_t, Tensor>;

/// Runs the stages of a trace as they end. It holds the values of the current graph's inputs.
class StageRunner {
public:
    virtual ~StageRunner() = default;

    /// The next graph's inputs are those at `kept` among this one's inputs and then its outputs.
    virtual void run(Graph graph, std::vector<size_t> kept) = 0;

    /// An input's values, on the host.
    virtual Tensor read(const std::string& node, size_t input) = 0;

    /// Runs a loop, whose results become further inputs.
    virtual std::vector<TensorType> repeat(const std::string& node,
                                           std::shared_ptr<const Loop> loop,
                                           std::vector<StageValue> arguments) = 0;
};

/// Builds a Graph from calls to the operator functions. A call with no traced input never gets
/// here, which is all that constant folding is.
///
/// Where a size or a branch depends on the data, and at a loop, it ends the graph, has that stage
/// run, and starts another. That one's inputs are the tensors that are still in use.
class Tracer : public std::enable_shared_from_this<Tracer> {
public:
    /// A user may overwrite a tensor after tracing. The importer and the passes never do.
    enum class Constants { copied, shared };

    static std::shared_ptr<Tracer> start(const Device& host, TensorTypes inputs,
                                         Constants constants);

    /// Allows `value_of` and `repeat`. The coverage and the options may be null.
    void attach(StageRunner& runner, const RunOptions* options, Coverage* coverage);

    bool has_stages() const { return runner_ != nullptr; }

    /// Is called for each node and graph that an importer walks. It throws if that has to stop.
    void count_walked();

    /// Null unless a check wants it.
    Coverage* coverage() const { return coverage_; }

    /// Numbers the draws of random numbers, so that each has a stream of its own.
    int64_t next_stream() { return streams_++; }

    std::vector<Tensor> inputs();

    /// One more input, after those that the graph has so far.
    Tensor add_input(const TensorType& type);

    /// The name of the nodes that are recorded from now on.
    void set_name(std::string_view name) { name_ = name; }

    void set_origin(NodeId origin) { origin_ = origin; }

    Tensor record(const Op& op, std::span<const Tensor> inputs, const Epilogue& epilogue = {});

    /// A tensor as the graph would hold it. All uses of a user's tensor share one copy, until it is
    /// overwritten.
    Tensor kept(const Tensor& tensor);

    /// The operator node that gives a tensor, or null for a constant or an input.
    const Node* producer(const Tensor& tensor) const;

    /// A node's inputs, with constants as the tensors that hold their values.
    std::vector<Tensor> inputs_of(const Node& node);

    /// A copy of a traced tensor's values on the host.
    Tensor value_of(const Tensor& tensor);

    std::vector<Tensor> repeat(std::shared_ptr<const Loop> loop, std::span<const Tensor> arguments);

    Graph finish(std::span<const Tensor> outputs);

private:
    friend class Rewriting;

    Tracer(Device host, Constants constants) : host_(std::move(host)), constants_(constants) {}

    Tensor tensor_for(NodeId id) { return tensor_for(nodes_[id]); }
    Tensor tensor_for(NodeTable::Entry& entry);
    NodeId node_for(const Tensor& tensor);
    void run_so_far();

    Device host_;
    Constants constants_;
    NodeTable nodes_;
    std::vector<TensorType> types_;  ///< Scratch for `record`.
    size_t input_count_ = 0;
    std::string name_;
    NodeId origin_ = 0;
    bool finished_ = false;

    std::unordered_map<const void*, Tensor> copies_;  ///< By the address of what was copied.

    int64_t walked_ = 0;
    int64_t streams_ = 0;
    StageRunner* runner_ = nullptr;
    const RunOptions* options_ = nullptr;
    Coverage* coverage_ = nullptr;
    std::unordered_map<NodeId, Tensor> known_values_;
};

}  // namespace tandem
