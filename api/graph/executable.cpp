#include "graph/executable.hpp"

namespace tandem {

Executable::Executable(Device device, Schedule schedule)
    : device_(std::move(device)), schedule_(std::move(schedule)) {
    idle_arenas_.push_back(take_arena());
}

BufferPtr Executable::take_arena() const {
    const std::scoped_lock lock(mutex_);
    if (idle_arenas_.empty()) {
        return backend_of(device_).allocate(info().workspace_bytes);
    }
    BufferPtr arena = std::move(idle_arenas_.back());
    idle_arenas_.pop_back();
    return arena;
}

std::vector<Tensor> Executable::run(std::span<const Tensor> inputs,
                                    std::vector<StepProfile>* profile) const {
    std::vector<Tensor> outputs;
    for (const TensorType& type : info().outputs) {
        outputs.push_back(allocate_tensor(device_, type));
    }
    BufferPtr arena = take_arena();
    const auto place = [&](const Location& location) -> Place {
        switch (location.kind) {
        case Location::Kind::arena:
            return {arena.get(), location.index};
        case Location::Kind::input:
            return {buffer_of(inputs[location.index]).get()};
        case Location::Kind::output:
            return {buffer_of(outputs[location.index]).get()};
        case Location::Kind::constant:
            return {schedule_.constants[location.index].get()};
        default:
            return {};
        }
    };

    const auto timer = profile != nullptr ? backend_of(device_).make_timer() : nullptr;
    std::vector<Place> places;
    for (const Step& step : schedule_.steps) {
        places.clear();
        for (const Location& input : step.inputs) {
            places.push_back(place(input));
        }
        const Arguments arguments{places, place(step.output), place(step.workspace)};
        if (timer) {
            profile->push_back(
                {info().steps[profile->size()], 1e3 * timer->seconds_of(*step.kernel, arguments)});
        } else {
            step.kernel->run(arguments);
        }
    }

    // A device runs in order, so the next run may have the arena before this one has finished.
    const std::scoped_lock lock(mutex_);
    idle_arenas_.push_back(std::move(arena));
    return outputs;
}

}  // namespace tandem
