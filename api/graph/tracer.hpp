#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "graph/graph.hpp"

namespace tandem {

/// Builds a Graph from calls to the operator functions. A call with no traced input never gets
/// here and runs at once, which is all that constant folding is.
class Tracer : public std::enable_shared_from_this<Tracer> {
public:
    /// A user may overwrite a tensor after tracing. The importer and the passes never do.
    enum class Constants { copied, shared };

    static std::shared_ptr<Tracer> start(const Device& host, TensorTypes inputs,
                                         Constants constants);

    std::vector<Tensor> inputs();

    /// The name of the nodes that are recorded from now on.
    void set_name(std::string name) { name_ = std::move(name); }

    /// Adds a node, unless it does nothing. Chains of transposes or of reshapes become one.
    Tensor record(const Op& op, std::span<const Tensor> inputs, const Epilogue& epilogue = {});

    /// The operator node that gives a tensor, or null for a constant or an input.
    const Node* producer(const Tensor& tensor) const;

    /// A node's inputs, with constants as the tensors that hold their values.
    std::vector<Tensor> inputs_of(const Node& node);

    Graph finish(std::span<const Tensor> outputs);

private:
    Tracer(Device host, Constants constants) : host_(std::move(host)), constants_(constants) {}

    Tensor tensor_for(NodeId id);
    NodeId node_for(const Tensor& tensor);
    NodeId add(Node node);
    NodeId add_transpose(Node node);

    Device host_;
    Constants constants_;
    std::deque<Node> nodes_;  ///< A deque, so that a producer stays valid while nodes are added.
    size_t input_count_ = 0;
    std::string name_;
    bool finished_ = false;

    std::unordered_map<const void*, NodeId> constant_ids_;
    std::map<std::pair<NodeId, std::vector<int64_t>>, NodeId> transposes_;
};

}  // namespace tandem
