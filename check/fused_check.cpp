#include <algorithm>

#include "checker.hpp"

namespace tandem {

class Checker::FusedCheck {
public:
    FusedCheck(Checker& checker, const Task& whole, const Arguments& arguments,
               std::vector<Tensor> inputs, const Launch& launch)
        : checker_(checker),
          backend_(backend_of(checker.target_.device)),
          whole_(whole),
          steps_(*std::get<Fused>(whole.op).steps),
          launch_(launch),
          values_(std::move(inputs)),
          places_(steps_.nodes.size()) {
        values_.resize(steps_.input_count);
        std::ranges::copy(arguments.inputs.first(values_.size()), places_.begin());
        for (size_t i = 0; i + 1 < steps_.outputs.size(); ++i) {
            places_[steps_.outputs[i]] = arguments.inputs[values_.size() + i];
        }
        places_.back() = arguments.output;
    }

    CheckStep run() {
        CheckStep worst{.passed = true};
        for (NodeId id = steps_.input_count; id < steps_.nodes.size(); ++id) {
            const Verdict verdict = judge_node(id);
            values_.push_back(verdict.actual);
            const double cpu_ms = worst.cpu_ms + verdict.step.cpu_ms;
            if (is_worse(verdict.step, worst)) {
                worst = verdict.step;
            }
            std::tie(worst.cpu_ms, worst.device_ms, worst.drift) =
                std::tie(cpu_ms, verdict.step.device_ms, verdict.step.drift);
        }
        // Each run of the launch has written all its outputs anew.
        for (const NodeId id : worst.passed ? std::vector<NodeId>() : steps_.outputs) {
            store(id, values_[id]);
        }
        for (size_t i = 0; checker_.shadow_ && i < scratch_.size(); ++i) {
            checker_.shadow_->forget({scratch_[i].first.get()}, scratch_[i].second);
        }
        return worst;
    }

private:
    Verdict judge_node(NodeId id) {
        const Node& node = steps_.nodes[id];
        const bool is_output = places_[id].buffer != nullptr;
        places_[id] = is_output ? places_[id] : allocate(node.type.bytes());
        if (node.constant) {
            return exact(id, tensor_of(checker_.target_.cpu, node.constant));
        }
        Task task = task_of(steps_, node, checker_.target_);
        for (size_t i = 0; i < node.inputs.size(); ++i) {
            if (node.inputs[i] < steps_.input_count) {
                task.constants[i] = whole_.constants[node.inputs[i]];
            }
        }
        const std::vector<Tensor> inputs = values_at(values_, node.inputs);
        const std::vector<Place> places = values_at(places_, node.inputs);
        Arguments alone{places, places_[id]};
        if (is_output) {
            return checker_.judge_step(task, alone, inputs, launch_);
        }
        if (!traits_of(task.op).computes()) {
            Verdict verdict = exact(id, dispatch(task.op, inputs));
            checker_.follow(task, alone, inputs, launch_.name, verdict);
            return verdict;
        }
        const KernelPtr kernel = backend_.prepare(task.request());
        alone.workspace = allocate(kernel->workspace_bytes());
        const auto run = [&] { return checker_.timer_->seconds_of(*kernel, alone); };
        return checker_.judge_step(task, alone, inputs, {launch_.name, run, kernel->term_error()});
    }

    /// For a value that takes no arithmetic, and so needs no kernel.
    Verdict exact(NodeId id, const Tensor& value) {
        store(id, value);
        return {{.passed = true}, value, value};
    }

    void store(NodeId id, const Tensor& value) {
        places_[id].buffer->write(places_[id].offset, host_buffer_of(value)->bytes());
    }

    Place allocate(size_t bytes) {
        return {scratch_.emplace_back(backend_.allocate(bytes), bytes).first.get()};
    }

    Checker& checker_;
    Backend& backend_;
    const Task& whole_;
    const Graph& steps_;
    const Launch& launch_;
    std::vector<Tensor> values_;  ///< By node, on the CPU.
    std::vector<Place> places_;   ///< The same on the device.
    std::vector<std::pair<BufferPtr, size_t>> scratch_;
};

CheckStep Checker::judge_fused(const Task& task, const Arguments& arguments,
                               const std::vector<Tensor>& inputs, const Launch& launch) {
    return FusedCheck(*this, task, arguments, inputs, launch).run();
}

}  // namespace tandem
