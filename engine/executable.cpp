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
    std::vector<Tensor> outputs = make_outputs(inputs, settings.offered);
    ArenaPool::Arena arena = arenas.acquire(backend_of(device_), info().workspace_bytes);
    BufferPtr faults = take_faults();

    std::vector<BufferPtr> fetched;
    const auto place = [&](const Location& location) -> Place {
        switch (location.kind) {
        case Location::Kind::arena:
            return {arena.buffer.get(), location.index};
        case Location::Kind::input:
            return {input_buffers[location.index].get()};
        case Location::Kind::output:
            return {Internals::of(outputs[location.index]).buffer.get()};
        case Location::Kind::constant:
            return {schedule_.constants[location.index].get()};
        case Location::Kind::streamed:
            return {
                fetched.emplace_back(schedule_.streamed[location.index]->on(backend_of(device_)))
                    .get()};
        case Location::Kind::fault:
            return {faults.get(), location.index * sizeof(int64_t)};
        default:
            return {};
        }
    };

    std::vector<Place> places;
    places.reserve(max_fused_inputs);  // Only a concatenation has more.
    for (size_t i = 0; i < schedule_.steps.size(); ++i) {
        const Step& step = schedule_.steps[i];
        limits::stop_if_cancelled(settings.options);
        places.clear();
        fetched.clear();
        for (const Location& input : step.inputs) {
            places.push_back(place(input));
        }
        const Arguments arguments{places, place(step.output), place(step.workspace), nullptr,
                                  place(step.fault)};
        if (settings.runner) {
            settings.runner(step, info().steps[i], arguments);
        } else {
            step.kernel->run(arguments);
        }
    }
    arenas.release(std::move(arena));
    if (settings.meanwhile) {
        settings.meanwhile(outputs);
    }
    report_faults(std::move(faults));
    return outputs;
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
               std::ranges::none_of(inputs, [&](const Tensor& in) { return overlap(in, output); });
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
