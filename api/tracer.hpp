#pragma once

#include <deque>
#include <unordered_map>

#include "coverage.hpp"
#include "dispatch.hpp"
#include "graph.hpp"

namespace tandem {

/// Builds a Graph from calls to the operator functions. A call with no traced input never gets
/// here, which is all that constant folding is.
///
/// Where a size or a branch depends on the data, `value_of` ends the graph, has it run, and starts
/// another. That one's inputs are the tensors that are still in use.
class Tracer : public std::enable_shared_from_this<Tracer> {
public:
    /// A user may overwrite a tensor after tracing. The importer and the passes never do.
    enum class Constants { copied, shared };

    /// Runs a graph that ended at the named node.
    using Evaluate = std::function<std::vector<Tensor>(const std::string& node, const Graph& graph,
                                                       const std::vector<Tensor>& inputs)>;

    static std::shared_ptr<Tracer> start(const Device& host, TensorTypes inputs,
                                         Constants constants);

    /// Allows `value_of`. With no values for the inputs, `evaluate` must not return.
    void attach(std::vector<Tensor> values, Evaluate evaluate, const RunOptions* options = nullptr);

    /// Is called for each node and graph that an importer walks. It throws if that has to stop.
    void count_walked();

    Coverage& coverage() { return coverage_; }

    std::vector<Tensor> inputs();

    /// One more input, after those that the graph has so far.
    Tensor add_input(const TensorType& type);

    /// The name of the nodes that are recorded from now on.
    void set_name(std::string name) { name_ = std::move(name); }

    void set_origin(NodeId origin) { origin_ = origin; }

    /// Adds a node, unless it does nothing or has been added before. Chains of transposes or of
    /// reshapes become one.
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

    /// The small inputs whose values were asked for, by their positions.
    const std::map<size_t, Tensor>& consulted() const { return consulted_; }

    /// Whether any other value was, so that the graphs may differ on every run.
    bool depends_on_data() const { return depends_on_data_; }

    /// The values of the current graph's inputs.
    const std::vector<Tensor>& values() const { return values_; }

    Graph finish(std::span<const Tensor> outputs);

private:
    Tracer(Device host, Constants constants) : host_(std::move(host)), constants_(constants) {}

    Tensor tensor_for(NodeId id);
    NodeId node_for(const Tensor& tensor);
    NodeId add(Node node);
    void merge_with_producer(Node& node) const;
    Graph take_graph(std::vector<NodeId> outputs);
    void run_so_far();

    Device host_;
    Constants constants_;
    std::deque<Node> nodes_;  ///< A deque, so that a producer stays valid while nodes are added.
    std::vector<std::weak_ptr<const Internals::TensorState>> handles_;  ///< By node.
    size_t input_count_ = 0;
    std::string name_;
    NodeId origin_ = 0;
    bool finished_ = false;

    std::unordered_map<std::string, NodeId> constant_ids_;
    std::unordered_map<NodeId, Tensor> constant_tensors_;
    std::unordered_map<const void*, Tensor> copies_;   ///< By the address of what was copied.
    std::unordered_map<size_t, NodeId> latest_alike_;  ///< By a hash of the operator and inputs.

    Coverage coverage_;
    int64_t walked_ = 0;
    const RunOptions* options_ = nullptr;
    Evaluate evaluate_;
    std::vector<Tensor> values_;
    std::map<size_t, Tensor> consulted_;
    bool depends_on_data_ = false;
};

}  // namespace tandem
