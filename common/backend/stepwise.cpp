#include "stepwise.hpp"

namespace tandem {
namespace {

class StepwiseKernel final : public Kernel {
public:
    StepwiseKernel(Backend& backend, const Request& request,
                   const std::function<KernelPtr(const Request&)>& prepare)
        : steps_(std::get<Fused>(request.op).steps),
          owners_(owners_of(*steps_)),
          values_(steps_->nodes.size()) {
        for (const NodeId output : steps_->outputs) {
            owners_[output] = output;
        }
        for (NodeId id = steps_->input_count; id < values_.size(); ++id) {
            const Node& node = steps_->nodes[id];
            if (node.constant) {
                values_[id].held = node.constant->on(backend);
            } else if (owners_[id] == id) {
                values_[id].offset = results_bytes_;
                results_bytes_ += is_output(id) ? 0 : aligned_size(node.type.bytes());
                add_step(id, request, prepare);
            }
        }
    }

    std::string name() const override { return "one step at a time"; }
    size_t workspace_bytes() const override { return results_bytes_ + workspace_bytes_; }
    int launches() const override { return launches_; }
    double term_error() const override { return term_error_; }

    void for_each_part(const std::function<void(Kernel&)>& visit) override {
        for (const StepValue& value : values_) {
            if (value.kernel) {
                value.kernel->for_each_part(visit);
            }
        }
    }

    void run(const Arguments& arguments) const override {
        std::vector<Place> places(arguments.inputs.begin(), arguments.inputs.end());
        places.resize(steps_->input_count);
        for (const StepValue& value : std::span(values_).subspan(places.size())) {
            places.push_back(value.held ? Place{value.held.get()}
                                        : arguments.workspace + value.offset);
        }
        for (size_t i = 0; i + 1 < steps_->outputs.size(); ++i) {
            places[steps_->outputs[i]] = arguments.inputs[steps_->input_count + i];
        }
        places.back() = arguments.output;

        Place fault = arguments.fault;
        for (NodeId id = steps_->input_count; id < values_.size(); ++id) {
            const Node& node = steps_->nodes[id];
            if (values_[id].kernel) {
                values_[id].kernel->run({values_at(places, values_at(owners_, node.inputs)),
                                         places[id], arguments.workspace + results_bytes_,
                                         arguments.queue, fault});
            }
            if (node.op && checked_length(*node.op, steps_->nodes[node.inputs[0]].type.shape)) {
                fault = fault + sizeof(int64_t);
            }
        }
    }

private:
    struct StepValue {
        KernelPtr kernel{};
        BufferPtr held{};   ///< A constant.
        size_t offset = 0;  ///< In the workspace, for a result that is no output.
    };

    bool is_output(NodeId id) const { return std::ranges::count(steps_->outputs, id) > 0; }

    void add_step(NodeId id, const Request& whole,
                  const std::function<KernelPtr(const Request&)>& prepare) {
        const Node& node = steps_->nodes[id];
        if (node.type.shape.count() == 0) {
            return;
        }
        std::vector<ConstantPtr> constants;
        for (const NodeId input : node.inputs) {
            constants.push_back(input < steps_->input_count ? whole.constant(input) : nullptr);
        }
        const bool multiplies = traits_of(*node.op).math == OpTraits::Math::matmul;
        values_[id].kernel =
            prepare({*node.op, steps_->input_types(node), node.type, node.epilogue, constants,
                     whole.allows_coarse_products && multiplies, whole.is_rehearsal});
        const Kernel& kernel = *values_[id].kernel;
        workspace_bytes_ = std::max(workspace_bytes_, kernel.workspace_bytes());
        term_error_ = std::max(term_error_, kernel.term_error());
        launches_ += kernel.launches();
    }

    std::shared_ptr<const Graph> steps_;
    std::vector<NodeId> owners_;
    std::vector<StepValue> values_;  ///< By node.
    size_t results_bytes_ = 0;
    size_t workspace_bytes_ = 0;
    double term_error_ = 0;
    int launches_ = 0;
};

}  // namespace

KernelPtr prepare_stepwise(Backend& backend, const Request& request,
                           const std::function<KernelPtr(const Request&)>& prepare) {
    return std::make_unique<StepwiseKernel>(backend, request, prepare);
}

}  // namespace tandem
