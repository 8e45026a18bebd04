// Edits to the PTX that NVIDIA's driver gives as a program's binary.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tandem::opencl::nvidia {

/// Brings back the lines that kernels/nvidia_wgmma.h hid from the driver's own target.
std::string for_sm_90a(std::string ptx);

/// ptxas ignores its option for this in a kernel that requires a work-group size.
std::string with_register_limit(std::string ptx, int registers);

/// A kernel as a block of kernels/nvidia_linked.cl. It finds its arguments, its place in the launch
/// and its local memory in that one's registers.
struct PtxBlock {
    struct Parameter {
        size_t offset;  ///< Among the arguments.
        size_t bytes;   ///< 0 if it is never read.
    };

    /// None if it has what a block cannot: a call, a table, or a launch in several dimensions.
    static std::optional<PtxBlock> of(std::string_view ptx);

    std::string text;
    std::vector<Parameter> parameters;
    size_t argument_bytes = 0;
    size_t local_bytes = 0;
};

/// The PTX of kernels/nvidia_linked.cl with its kernels, which it knows by their positions.
std::string with_blocks(std::string linked,
                        std::span<const std::shared_ptr<const PtxBlock>> blocks);

}  // namespace tandem::opencl::nvidia
