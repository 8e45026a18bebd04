// Which steps share a launch of kernels/nvidia_linked.cl.
#include <algorithm>
#include <set>

#include "nvidia/linked_launch.hpp"
#include "nvidia/tensor_cores.hpp"
#include "operators/probe.hpp"

namespace tandem::opencl::nvidia {
namespace {

constexpr size_t most_kernels = 16;  ///< In a program, whose build takes as long as all of theirs.

/// The device is idle while the host binds the first launch's buffers, so that one is short.
constexpr size_t parts_at_first = 8;

/// A call's launches.
struct RecordedCall {
    const KernelCall* call;
    std::vector<RecordedLaunch> launches{};
    std::vector<LaunchPart> parts{};  ///< Empty unless it is small, and they can all be linked.
    bool uses_counters = false;
    int registers = 0;

    bool writes(const ByteRange& range) const {
        return call->output.overlaps(range) || call->workspace.overlaps(range) ||
               std::ranges::any_of(std::span(call->inputs).last(call->results),
                                   [&](const ByteRange& result) { return result.overlaps(range); });
    }

    bool disturbs(const RecordedCall& other) const {
        return (uses_counters && other.uses_counters) || writes(other.call->output) ||
               writes(other.call->workspace) ||
               std::ranges::any_of(other.call->inputs,
                                   [&](const ByteRange& input) { return writes(input); });
    }
};

class Linker {
public:
    Linker(CLContext& context, std::span<const KernelCall> calls,
           std::span<const BufferPtr> variables, std::function<bool()> vouch)
        : context_(context), variables_(variables), vouch_(std::move(vouch)) {
        calls_.reserve(calls.size());
        for (const KernelCall& call : calls) {
            record(calls_.emplace_back(RecordedCall{&call}));
        }
        // More work-items hide more latency, but leave each too few registers for some kernels.
        const auto count_with = [&](int registers) {
            return std::ranges::count_if(calls_, [&](const RecordedCall& call) {
                return !call.parts.empty() && call.registers > registers;
            });
        };
        items_ = 10 * count_with(LinkedProgram::registers / 512) > count_with(0) ? 256 : 512;
        // A short link saves only the host's time, which long steps hide.
        double operations = 0;
        for (const KernelCall& call : calls) {
            operations += call.cost.operations;
        }
        fewest_parts_ = operations > 2e8 * static_cast<double>(calls.size()) ? parts_at_first : 3;
    }

    Links run(size_t least_local_bytes = 0) {
        start_program();
        program_->local_bytes = least_local_bytes;
        for (size_t i = 0; i < calls_.size(); ++i) {
            if (!fits(calls_[i])) {
                close();
                continue;
            }
            if (!has_room_for(calls_[i])) {
                close();
            }
            if (kernels_with(calls_[i]).size() > most_kernels) {
                close();
                start_program();
            }
            open_.push_back(i);
        }
        close();
        return std::move(links_);
    }

private:
    void start_program() { program_ = std::make_shared<LinkedProgram>(context_, items_, vouch_); }

    void record(RecordedCall& recorded) {
        // Beside a step of about this size, a launch hardly counts.
        const KernelCall& call = *recorded.call;
        if (call.kernel == nullptr || call.cost.operations > 4e9 || call.cost.bytes > 24e6) {
            return;
        }
        CLQueue queue = context_.queue;
        queue.recording = &recorded.launches;
        std::vector<Place> inputs;
        for (const ByteRange& input : call.inputs) {
            inputs.push_back(input.start);
        }
        call.kernel->run({inputs, call.output.start, call.workspace.start, &queue, call.fault});
        for (const RecordedLaunch& launch : recorded.launches) {
            const size_t items = launch.required_group > 0 ? launch.required_group : 128;
            const LinkedProgram::Block block = block_of(*launch.ptx);
            if (!block || launch.items == 0) {
                return recorded.parts.clear();
            }
            recorded.parts.push_back({&launch, block, (launch.items + items - 1) / items, items});
            recorded.registers = std::max(recorded.registers, launch.registers);
            recorded.uses_counters |= std::ranges::count(launch.arguments, queue.counters.handle(),
                                                         &KnownArgument::buffer) > 0;
        }
    }

    LinkedProgram::Block block_of(const std::string& ptx) {
        const auto [known, is_new] = blocks_.try_emplace(&ptx);
        if (std::optional<PtxBlock> block = is_new ? PtxBlock::of(ptx) : std::nullopt) {
            known->second = std::make_shared<const PtxBlock>(std::move(*block));
        }
        return known->second;
    }

    /// A launch of its own has more work-groups resident, and so wins if they would take many
    /// turns.
    bool fits(const RecordedCall& call) const {
        const bool is_light = call.call->cost.operations <= 5e8 && call.call->cost.bytes <= 8e6;
        const auto is_quick = [&](const LaunchPart& part) {
            const size_t turns = (is_light ? 3 : 1) * (part.block->local_bytes > 0 ? 1 : 2);
            return part.groups <= turns * context_.options.compute_units *
                                      program_->slots_for(*part.block, part.items);
        };
        return !call.parts.empty() && call.parts.size() <= parts_at_first &&
               (is_light || call.registers <= 128) &&
               call.registers * items_ <= LinkedProgram::registers &&
               std::ranges::all_of(call.parts, is_quick);
    }

    /// Those of the open calls, and of one more.
    std::vector<LaunchPart> parts_with(const RecordedCall& call) const {
        std::vector<LaunchPart> parts = call.parts;
        for (const size_t i : open_) {
            parts.insert(parts.end(), calls_[i].parts.begin(), calls_[i].parts.end());
        }
        return parts;
    }

    std::set<LinkedProgram::Block> kernels_with(const RecordedCall& call) const {
        std::set<LinkedProgram::Block> blocks(program_->blocks.begin(), program_->blocks.end());
        for (const LaunchPart& part : parts_with(call)) {
            blocks.insert(part.block);
        }
        return blocks;
    }

    bool has_room_for(const RecordedCall& call) const {
        const std::vector<LaunchPart> parts = parts_with(call);
        std::set<cl_mem> buffers;
        size_t table_bytes = 0;
        for (const LaunchPart& part : parts) {
            table_bytes += table_bytes_of(part);
            for (const KnownArgument& argument : part.launch->arguments) {
                buffers.insert(argument.buffer);
            }
        }
        return table_bytes <= LinkedProgram::most_table_bytes &&
               buffers.size() <= LinkedProgram::most_buffers &&
               parts.size() <= std::max<size_t>(parts_at_first, open_.empty() ? 0 : 3 * open_[0]);
    }

    /// Each launch goes in the wave after the last that it must follow.
    void close() {
        std::vector<LaunchPart> parts;
        for (const size_t i : open_) {
            RecordedCall& call = calls_[i];
            size_t wave = 0;
            for (const RecordedCall& earlier : std::span(&calls_[open_[0]], &call)) {
                if (earlier.disturbs(call) || call.disturbs(earlier)) {
                    wave = std::max(wave, earlier.parts.back().wave + 1);
                }
            }
            for (LaunchPart& part : call.parts) {
                part.wave = wave++;
                parts.push_back(part);
            }
        }
        if (parts.size() >= fewest_parts_) {
            std::ranges::stable_sort(parts, {}, &LaunchPart::wave);
            links_.push_back(linked_launch(program_, open_[0], open_.size(), parts, variables_));
        }
        open_.clear();
    }

    CLContext& context_;
    std::span<const BufferPtr> variables_;
    std::function<bool()> vouch_;
    std::vector<RecordedCall> calls_;
    std::map<const std::string*, LinkedProgram::Block> blocks_;
    size_t items_ = 0;
    size_t fewest_parts_ = 0;
    std::shared_ptr<LinkedProgram> program_;
    std::vector<size_t> open_;  ///< The calls of the launch that is being put together.
    Links links_;
};

/// Transposes a square and doubles it in turn, between two buffers that stale reads would show in.
class LinkProbe final : public Kernel {
public:
    static constexpr int64_t side = 512;

    explicit LinkProbe(CLContext& context)
        : context_(context),
          transpose_(
              context.backend.prepare({Transpose{{1, 0}}, std::span(types_).first(1), type})),
          add_(context.backend.prepare({Binary{BinaryKind::add}, types_, type})) {}

    std::string name() const override { return "linked"; }
    size_t workspace_bytes() const override { return 2 * type.bytes(); }

    void run(const Arguments& arguments) const override {
        const ByteRange first{arguments.workspace, type.bytes()};
        const ByteRange second{arguments.workspace + type.bytes(), type.bytes()};
        const std::array<KernelCall, 5> calls{
            {{transpose_.get(), {{arguments.inputs[0], type.bytes()}}, 0, first},
             {add_.get(), {first, first}, 0, second},
             {transpose_.get(), {second}, 0, first},
             {add_.get(), {first, first}, 0, second},
             {transpose_.get(), {second}, 0, {arguments.output, type.bytes()}}}};
        Linker linker(context_, calls, {}, [] { return true; });
        for (const auto& link : linker.run(LinkedProgram::most_local_bytes)) {
            link->build();
            if (link->works() == true) {
                link->run({});
            }
        }
    }

    const TensorType type{DType::f32, {side, side}};

private:
    CLContext& context_;
    std::array<TensorType, 2> types_{type, type};
    KernelPtr transpose_;
    KernelPtr add_;
};

bool probe_linking(CLContext& context) {
    const LinkProbe probe(context);
    const Op op = Transpose{{1, 0}};
    const auto elements = [](size_t tensor, int64_t i) -> double {
        constexpr int64_t side = LinkProbe::side;
        return tensor == 0 ? scattered(i) : 4 * scattered(i % side * side + i / side);
    };
    return gives(context.backend, probe, {op, {&probe.type, 1}, probe.type}, elements);
}

}  // namespace

Links TensorCores::link(CLContext& context, std::span<const KernelCall> calls,
                        std::span<const BufferPtr> variables) {
    const auto vouch = [&context] {
        return context.verdicts.works("linked launches", [&] { return probe_linking(context); });
    };
    return Linker(context, calls, variables, vouch).run();
}

}  // namespace tandem::opencl::nvidia
