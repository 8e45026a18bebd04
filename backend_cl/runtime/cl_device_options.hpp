#pragma once

#include <optional>
#include <set>
#include <tandem/device_info.hpp>

#include "runtime/cl.hpp"
#include "runtime/gpu_target.hpp"

namespace tandem::opencl {

enum class CLVersion { unknown, cl10, cl11, cl12, cl20, cl21, cl22, cl30 };

/// Reads "OpenCL 1.2 vendor text". A version after 3.0 counts as 3.0.
CLVersion parse_version(std::string_view text);

/// Mali's driver release, the 32 in "OpenCL 3.0 v1.r32p1-01eac0".
std::optional<int> parse_ddk_version(std::string_view text);

/// The facts about a device that kernels are chosen and launched by.
struct CLDeviceOptions {
    static CLDeviceOptions query(const cl::Device& device);

    bool has_extension(const std::string& extension) const {
        return extensions.contains(extension);
    }

    /// Intel's matrix unit, which Arc and later GPUs have.
    bool has_dpas() const { return has_extension("cl_intel_subgroup_matrix_multiply_accumulate"); }

    /// Why Tandem cannot use the device, if it cannot.
    std::optional<std::string> refusal() const;

    DeviceInfo describe(std::string id) const;

    /// What built programs and tuning results are kept under: the device, driver and platform.
    std::string key() const;

    std::string name{};
    std::string vendor{};
    std::string driver_version{};
    std::string device_version{};
    std::string platform_name{};
    std::string platform_version{};
    std::optional<int> ddk_version{};
    CLVersion version = CLVersion::unknown;
    GPUTarget target{};
    DeviceKind kind = DeviceKind::opencl_gpu;
    std::set<std::string> extensions{};

    int compute_units = 1;
    size_t cache_bytes = 0;
    size_t global_bytes = 0;
    size_t local_bytes = 0;
    size_t max_allocation = 0;
    size_t argument_bytes = 1024;  ///< Of all of a kernel's.
    size_t max_group = 1;
    std::array<size_t, 3> max_items{1, 1, 1};
    std::array<size_t, 2> max_image{};  ///< Its width and height, or zeros if there are no images.
    size_t least_sub_group = 0;         ///< If the device says, as Intel's do.

    bool discrete = false;
    bool usable = true;       ///< Available, with a compiler, and little-endian.
    bool embedded = false;    ///< It has the embedded profile, in which less is required.
    bool ieee_floats = true;  ///< They round to nearest, and have infinities and NaN.
    bool exact_division = false;
    bool batch_size_modifier = false;
};

}  // namespace tandem::opencl
