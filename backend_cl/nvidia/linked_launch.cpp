#include "nvidia/linked_launch.hpp"

#include <algorithm>
#include <cstring>

#include "checksum.hpp"

namespace tandem::opencl::nvidia {
namespace {

constexpr size_t most_slots_with_barriers = 8;

/// Tiles for wgmma start at multiples of this.
size_t slot_bytes_of(const PtxBlock& block) { return (block.local_bytes + 1023) / 1024 * 1024; }

size_t share_of(size_t total, size_t parts) { return (total + parts - 1) / parts; }

/// As kernels/nvidia_linked.cl has it.
struct LaunchEntry {
    cl_uint first_ticket;
    cl_uint end_ticket;
    cl_uint awaited;
    cl_uint kernel_number;
    cl_uint groups;
    cl_uint items;
    cl_uint slots;
    cl_uint slot_bytes;
    cl_uint arguments;
};

void launch_groups(const LinkedProgram& program, const cl::Kernel& kernel, size_t groups) {
    const size_t global = groups * program.items;
    check(clEnqueueNDRangeKernel(program.context.queue.handle(), kernel(), 1, nullptr, &global,
                                 &program.items, 0, nullptr, nullptr),
          "run linked steps");
}

class LinkedLaunch final : public LinkedSteps {
public:
    LinkedLaunch(std::shared_ptr<LinkedProgram> program, size_t first_call, size_t call_count,
                 std::span<const LaunchPart> parts, std::span<const BufferPtr> variables)
        : LinkedSteps(first_call, call_count), program_(std::move(program)) {
        for (auto wave = parts.begin(); wave != parts.end();) {
            const auto end = std::find_if(
                wave, parts.end(), [&](const LaunchPart& part) { return part.wave != wave->wave; });
            add_wave({wave, end});
            wave = end;
        }
        for (BoundBuffer& buffer : buffers_) {
            const auto variable = std::ranges::find_if(variables, [&](const BufferPtr& each) {
                return static_cast<const CLBuffer&>(*each).bound().number == buffer.number;
            });
            variables_.push_back(variable == variables.end() ? SIZE_MAX
                                                             : variable - variables.begin());
        }
    }

    int launches() const override { return static_cast<int>(entries_.size()); }
    void build() override { program_->build(); }
    std::optional<bool> works() const override { return program_->works(); }

    void run(std::span<Buffer* const> variables) const override {
        const std::scoped_lock lock(mutex_);
        if (kernel_() == nullptr) {
            upload_table();
            kernel_ = program_->create_kernel();
        }
        ArgumentBinder bind(kernel_(), known_arguments_);
        bind(static_cast<const CLBuffer&>(*table_).bound(), sizes_,
             program_->context.queue.counters);
        for (size_t i = 0; i < LinkedProgram::most_buffers; ++i) {
            if (i >= buffers_.size()) {
                bind(BoundBuffer{});
            } else {
                const auto* variable = static_cast<const CLBuffer*>(
                    variables_[i] == SIZE_MAX ? nullptr : variables[variables_[i]]);
                bind(variable != nullptr ? variable->bound() : buffers_[i]);
            }
        }
        launch_groups(*program_, kernel_, std::min<size_t>(units(), sizes_.s[3]));
    }

private:
    size_t units() const { return program_->context.options.compute_units; }

    /// Launches spread out over the multiprocessors, unless they would then have to take turns.
    void add_wave(std::span<const LaunchPart> parts) {
        const size_t awaited = entries_.empty() ? 0 : entries_.back().end_ticket;
        const auto slots_of = [&](const LaunchPart& part) {
            return program_->slots_for(*part.block, part.items);
        };
        const auto tickets_of = [&](const LaunchPart& part, size_t crowding) {
            return std::min(units(), share_of(part.groups, std::min(crowding, slots_of(part))));
        };
        size_t crowding = 1;
        for (; parts.size() > 1 && crowding < 4; ++crowding) {
            size_t tickets = 0;
            for (const LaunchPart& part : parts) {
                tickets += tickets_of(part, crowding);
            }
            if (tickets <= units()) {
                break;
            }
        }
        for (const LaunchPart& part : parts) {
            const size_t start = entries_.empty() ? 0 : entries_.back().end_ticket;
            const size_t tickets = tickets_of(part, crowding);
            const size_t slots = std::min(slots_of(part), share_of(part.groups, tickets));
            const auto word = [](size_t value) { return static_cast<cl_uint>(value); };
            entries_.push_back({word(start), word(start + tickets), word(awaited),
                                word(program_->add(part.block, slots)), word(part.groups),
                                word(part.items), word(slots), word(slot_bytes_of(*part.block)),
                                word(arguments_.size())});
            add_arguments(part);
        }
    }

    void add_arguments(const LaunchPart& part) {
        const size_t start = arguments_.size();
        arguments_.resize(start + share_of(part.block->argument_bytes, 16) * 16);
        for (size_t i = 0; i < part.block->parameters.size(); ++i) {
            const auto [offset, bytes] = part.block->parameters[i];
            const KnownArgument& argument = part.launch->arguments.at(i);
            std::memcpy(arguments_.data() + start + offset, argument.key.data(), bytes);
            if (bytes > 0 && argument.buffer != nullptr) {
                const cl_ulong number = number_of(argument.bound());
                std::memcpy(arguments_.data() + start + offset, &number, sizeof(number));
                pointers_.push_back(static_cast<cl_uint>((start + offset) / sizeof(number)));
            }
        }
    }

    size_t number_of(const BoundBuffer& buffer) {
        const size_t number =
            std::ranges::find(buffers_, buffer.number, &BoundBuffer::number) - buffers_.begin();
        buffers_.insert(buffers_.end(), number == buffers_.size() ? 1 : 0, buffer);
        return number;
    }

    void upload_table() const {
        std::vector<LaunchEntry> entries = entries_;
        std::vector<cl_uint> pointers = pointers_;
        const size_t entry_bytes = std::span(entries).size_bytes();
        const size_t start = share_of(entry_bytes + std::span(pointers).size_bytes(), 16) * 16;
        for (LaunchEntry& entry : entries) {
            entry.arguments += start;
        }
        for (cl_uint& pointer : pointers) {
            pointer += start / sizeof(cl_ulong);
        }
        std::vector<std::byte> bytes(start);
        std::ranges::copy(std::as_bytes(std::span(entries)), bytes.data());
        std::ranges::copy(std::as_bytes(std::span(pointers)), bytes.data() + entry_bytes);
        bytes.insert(bytes.end(), arguments_.begin(), arguments_.end());
        table_ = program_->context.backend.allocate(bytes.size());
        table_->write(0, bytes);
        sizes_ = {{static_cast<cl_uint>(bytes.size() / 16), static_cast<cl_uint>(entries.size()),
                   static_cast<cl_uint>(pointers.size()), entries.back().end_ticket}};
    }

    std::shared_ptr<LinkedProgram> program_;
    std::vector<LaunchEntry> entries_;
    std::vector<cl_uint> pointers_;
    std::vector<std::byte> arguments_;
    std::vector<BoundBuffer> buffers_;
    std::vector<size_t> variables_;  ///< Which each buffer stands for, or else SIZE_MAX.

    mutable Mutex mutex_;
    mutable cl::Kernel kernel_;
    mutable std::vector<KnownArgument> known_arguments_;
    mutable BufferPtr table_;
    mutable cl_uint4 sizes_{};
};

}  // namespace

size_t LinkedProgram::slots_for(const PtxBlock& block, size_t group_items) const {
    if (group_items % 32 != 0) {
        return 0;
    }
    return std::min({items / group_items, most_slots_with_barriers,
                     most_local_bytes / std::max<size_t>(slot_bytes_of(block), 1)});
}

size_t LinkedProgram::add(const Block& block, size_t slots) {
    local_bytes = std::max(local_bytes, slots * slot_bytes_of(*block));
    const size_t number = std::ranges::find(blocks, block) - blocks.begin();
    blocks.insert(blocks.end(), number == blocks.size() ? 1 : 0, block);
    return number;
}

CLProgram LinkedProgram::source() const {
    CLProgram program = CLProgram::built_in("nvidia_linked");
    program.define("ITEMS", items).define("BUFFERS", most_buffers);
    program.define("LOCAL_BYTES", local_bytes).define("TABLE_BYTES", most_table_bytes);
    program.define("LINK_COUNTERS", CLQueue::counter_count);
    program.options.insert(
        fmt::format("-cl-nv-maxrregcount={}", std::min<size_t>(registers / items / 8 * 8, 255)));
    std::string head = "#define FOR_BUFFERS(X)";
    for (size_t i = 0; i < most_buffers; ++i) {
        head += fmt::format(" X({})", i);
    }
    for (const Block& block : blocks) {
        head += fmt::format("\n// {:016x}", checksum(block->text));  // They are in the cache's key.
    }
    program.source.insert(0, head + '\n');
    program.rewrite_binary = [this](std::string ptx) {
        return with_blocks(std::move(ptx), blocks);
    };
    return program;
}

void LinkedProgram::build() {
    const std::scoped_lock lock(building_);
    if (state_ != State::unbuilt) {
        return;
    }
    try {
        program_ = source();
        const cl::Kernel kernel = create_kernel();
        // A launch with no tickets shows that the driver takes it.
        std::vector<KnownArgument> known;
        ArgumentBinder bind(kernel(), known);
        bind(BoundBuffer{}, cl_uint4{}, context.queue.counters);
        for (size_t i = 0; i < most_buffers; ++i) {
            bind(BoundBuffer{});
        }
        launch_groups(*this, kernel, 1);
        state_ = vouch_() ? State::works : State::fails;
    } catch (const std::exception&) {
        state_ = State::fails;
    }
}

std::optional<bool> LinkedProgram::works() const {
    const State state = state_;
    return state == State::unbuilt ? std::nullopt : std::optional(state == State::works);
}

size_t table_bytes_of(const LaunchPart& part) {
    return sizeof(LaunchEntry) + part.block->argument_bytes + 32 +
           sizeof(cl_uint) * part.block->parameters.size();
}

std::shared_ptr<LinkedSteps> linked_launch(const std::shared_ptr<LinkedProgram>& program,
                                           size_t first, size_t count,
                                           std::span<const LaunchPart> parts,
                                           std::span<const BufferPtr> variables) {
    return std::make_shared<LinkedLaunch>(program, first, count, parts, variables);
}

}  // namespace tandem::opencl::nvidia
