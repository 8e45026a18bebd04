#include "executable.hpp"

#include <algorithm>

#include "limits.hpp"

namespace tandem {

std::vector<Tensor> Executable::run(std::span<const Tensor> inputs, ArenaPool& arenas,
                                    const RunSettings& settings) const {
    check_memory(settings);
    std::vector<BufferPtr> input_buffers;
    for (const Tensor& input : inputs) {
        input_buffers.push_back(!reads(input_buffers.size())
                                    ? nullptr
                                    : buffer_of(share_memory(input.device(), device_)
                                                    ? input
                                                    : copy_of(input, device_)));
    }
    std::vector<Tensor> outputs = make_outputs(
        inputs, settings.offer ? settings.offer(info().outputs) : std::span<const Tensor>());
    ArenaPool::Arena arena = arenas.acquire(backend_of(device_), info().workspace_bytes);
    BufferPtr faults = take_faults();

    Variables variables{arena.buffer.get(), faults.get()};
    variables.reserve(variables.size() + inputs.size() + outputs.size());
    std::ranges::transform(input_buffers, std::back_inserter(variables), &BufferPtr::get);
    for (const Tensor& output : outputs) {
        variables.push_back(Internals::of(output).buffer.get());
    }
    const bool warms_up = settings.options != nullptr && settings.options->warm_up;
    run_steps(variables,
              settings.runner.run ? StepLinker::When::never
              : warms_up          ? StepLinker::When::now
                                  : StepLinker::When::in_background,
              settings);
    if (settings.runner.compare_linked) {
        compare_linked(variables, settings);
    }
    if (!settings.offer) {
        backend_of(device_).end_run(std::span(variables).subspan(2, inputs.size()),
                                    std::span(variables).last(outputs.size()));
    }
    arenas.release(std::move(arena));
    if (settings.meanwhile) {
        settings.meanwhile(outputs);
    }
    report_faults(std::move(faults));
    return outputs;
}

void Executable::run_steps(const Variables& variables, StepLinker::When linking,
                           const RunSettings& settings) const {
    std::vector<BufferPtr> fetched;
    const auto place = [&](const Location& location) -> Place {
        if (location.kind != Location::Kind::streamed) {
            return StepLinker::place_of(schedule_, location, variables);
        }
        return {
            fetched
                .emplace_back(schedule_.streamed[location.index]->briefly_on(backend_of(device_)))
                .get()};
    };
    const std::vector<const LinkedSteps*> links = linker_.links_for_run(linking);
    auto link = links.begin();
    std::vector<Place> places;
    places.reserve(max_fused_inputs);  // Only a concatenation has more.
    for (size_t i = 0; i < schedule_.steps.size(); ++i) {
        limits::stop_if_cancelled(settings.options);
        if (link != links.end() && (*link)->first == i) {
            (*link)->run(variables);
            i += (*link++)->count - 1;
            continue;
        }
        const Step& step = schedule_.steps[i];
        places.clear();
        fetched.clear();
        for (const Location& input : step.inputs) {
            places.push_back(place(input));
        }
        const Arguments arguments{places, place(step.output), place(step.workspace), nullptr,
                                  place(step.fault)};
        if (settings.runner.run) {
            settings.runner.run(step, info().steps[i], arguments);
        } else {
            step.kernel->run(arguments);
        }
    }
}

void Executable::compare_linked(Variables variables, const RunSettings& settings) const {
    if (linker_.links_for_run(StepLinker::When::now).empty()) {
        return;
    }
    const auto outputs_of = [&](StepLinker::When linking) {
        // What the run before left must not stand in for work that is not done.
        variables[0]->write(0, std::vector(info().workspace_bytes, std::byte{0xff}));
        std::vector<Tensor> outputs = make_outputs({}, {});
        std::ranges::transform(outputs, variables.end() - std::ssize(outputs),
                               [](const Tensor& output) { return buffer_of(output).get(); });
        run_steps(variables, linking, {.options = settings.options});
        return outputs;
    };
    const std::vector<Tensor> alone = outputs_of(StepLinker::When::never);
    const std::vector<Tensor> linked = outputs_of(StepLinker::When::now);
    for (size_t i = 0; i < alone.size(); ++i) {
        settings.runner.compare_linked(alone[i], linked[i]);
    }
}

PlanInfo Executable::linked_info() const {
    PlanInfo linked = info();
    for (const LinkedSteps* link : linker_.links_for_run(StepLinker::When::now)) {
        linked.launches -= link->launches() - 1;
    }
    return linked;
}

void Executable::check_memory(const RunSettings& settings) const {
    if (const size_t limit = limits::memory_limit_of(settings.options); limit > 0) {
        size_t bytes = settings.bytes_held + info().workspace_bytes + schedule_.folded_bytes;
        for (const TensorType& type : info().outputs) {
            bytes += type.bytes();
        }
        limits::check_memory(bytes, limit);
    }
}

std::vector<Tensor> Executable::make_outputs(std::span<const Tensor> inputs,
                                             std::span<const Tensor> offered) const {
    const bool all_fit = std::ranges::equal(offered, info().outputs, {}, &Tensor::type);
    const auto serves = [&](const Tensor& output) {
        return share_memory(output.device(), device_) &&
               std::ranges::none_of(inputs, [&](const Tensor& in) {
                   return !Internals::is_empty(in) && overlap(in, output);
               });
    };
    std::vector<Tensor> outputs;
    for (const TensorType& type : info().outputs) {
        const size_t i = outputs.size();
        outputs.push_back(all_fit && serves(offered[i]) ? offered[i]
                                                        : allocate_tensor(device_, type));
    }
    return outputs;
}

BufferPtr Executable::take_faults() const {
    if (schedule_.checks.empty()) {
        return nullptr;
    }
    const std::scoped_lock lock(mutex_);
    if (idle_faults_.empty()) {
        const std::vector<int64_t> zeros(schedule_.checks.size());
        return buffer_of(Tensor::from(device_, {std::ssize(zeros)}, zeros));
    }
    BufferPtr faults = std::move(idle_faults_.back());
    idle_faults_.pop_back();
    return faults;
}

void Executable::report_faults(BufferPtr faults) const {
    if (!faults) {
        return;
    }
    std::vector<int64_t> bad_indices(schedule_.checks.size());
    faults->read(0, std::as_writable_bytes(std::span(bad_indices)));
    for (size_t i = 0; i < bad_indices.size(); ++i) {
        if (const IndexCheck& check = schedule_.checks[i]; bad_indices[i] != 0) {
            in_context(node_context(check.node), [&] { fail_index(bad_indices[i], check.length); });
        }
    }
    const std::scoped_lock lock(mutex_);
    idle_faults_.push_back(std::move(faults));
}

}  // namespace tandem
