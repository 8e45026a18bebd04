// The host's side of kernels/nvidia_linked.cl.
#pragma once

#include "nvidia/ptx.hpp"
#include "runtime/cl_kernel.hpp"

namespace tandem::opencl::nvidia {

/// The kernels that some linked launches share.
class LinkedProgram {
public:
    static constexpr size_t most_local_bytes = size_t{192} << 10;
    static constexpr size_t most_table_bytes = size_t{20} << 10;
    static constexpr size_t most_buffers = 64;
    static constexpr int registers = 1 << 16;  ///< Of a multiprocessor, which a work-group fills.

    using Block = std::shared_ptr<const PtxBlock>;

    /// `vouch` is asked before the build whether the device can run such programs.
    LinkedProgram(CLContext& owner, size_t group_items, std::function<bool()> vouch)
        : context(owner), items(group_items), vouch_(std::move(vouch)) {}

    /// How many work-groups of a kernel fit in one of its own. It may be none.
    size_t slots_for(const PtxBlock& block, size_t group_items) const;

    /// Makes room for a kernel in that many slots, and gives its number.
    size_t add(const Block& block, size_t slots);

    void build();
    std::optional<bool> works() const;

    /// A kernel object with arguments of its own, once it works.
    cl::Kernel create_kernel() const { return context.compiler.create_kernel(program_).handle; }

    CLContext& context;
    const size_t items;
    std::vector<Block> blocks;
    size_t local_bytes = 0;

private:
    enum class State { unbuilt, works, fails };

    CLProgram source() const;

    std::function<bool()> vouch_;
    CLProgram program_;
    Mutex building_;
    std::atomic<State> state_ = State::unbuilt;
};

/// A recorded launch as a part of a linked one.
struct LaunchPart {
    const RecordedLaunch* launch;
    LinkedProgram::Block block;
    size_t groups;
    size_t items;
    size_t wave = 0;
};

/// The most that a part adds to the table.
size_t table_bytes_of(const LaunchPart& part);

/// One launch for `count` calls, whose parts are in the order of their waves.
std::shared_ptr<LinkedSteps> linked_launch(const std::shared_ptr<LinkedProgram>& program,
                                           size_t first, size_t count,
                                           std::span<const LaunchPart> parts,
                                           std::span<const BufferPtr> variables);

}  // namespace tandem::opencl::nvidia
