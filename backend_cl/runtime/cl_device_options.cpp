#include "runtime/cl_device_options.hpp"

#include "fail.hpp"
#include "text.hpp"

namespace tandem::opencl {
namespace {

/// For an extension's query, which a driver may refuse.
template <class Value>
Value ask_or_zero(const cl::Device& device, cl_device_info name) {
    Value value{};
    return device.getInfo(name, &value) == CL_SUCCESS ? value : Value{};
}

/// Drivers pad names with spaces and NULs.
std::string tidy(const std::string& text) {
    return printable(fmt::format("{}", fmt::join(split(text, std::string_view(" \0", 2)), " ")));
}

DeviceKind kind_of(cl_device_type type) {
    if ((type & CL_DEVICE_TYPE_GPU) != 0) {
        return DeviceKind::opencl_gpu;
    }
    return (type & CL_DEVICE_TYPE_CPU) != 0 ? DeviceKind::opencl_cpu
                                            : DeviceKind::opencl_accelerator;
}

int compute_capability(const cl::Device& device) {
    return static_cast<int>(ask_or_zero<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) *
                                10 +
                            ask_or_zero<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV));
}

void query_limits(const cl::Device& device, CLDeviceOptions& options) {
    options.compute_units =
        std::max(1, static_cast<int>(ask<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS)));
    options.cache_bytes = ask<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
    options.global_bytes = ask<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE);
    options.local_bytes = ask<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE);
    options.max_allocation = ask<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    options.argument_bytes =
        std::min<size_t>(ask<size_t>(device, CL_DEVICE_MAX_PARAMETER_SIZE), 2048);
    options.max_group = ask<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    const auto items = ask<std::vector<size_t>>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
    std::copy_n(items.begin(), std::min<size_t>(items.size(), 3), options.max_items.begin());
    if (ask<cl_bool>(device, CL_DEVICE_IMAGE_SUPPORT) != 0) {
        options.max_image = {ask<size_t>(device, CL_DEVICE_IMAGE2D_MAX_WIDTH),
                             ask<size_t>(device, CL_DEVICE_IMAGE2D_MAX_HEIGHT)};
    }
    if (options.has_extension("cl_intel_required_subgroup_size")) {
        const auto sizes =
            ask_or_zero<std::vector<size_t>>(device, CL_DEVICE_SUB_GROUP_SIZES_INTEL);
        options.least_sub_group = sizes.empty() ? 0 : std::ranges::min(sizes);
    }
}

}  // namespace

CLVersion parse_version(std::string_view text) {
    const std::vector<std::string> words = split(text, " .");
    if (words.size() < 3 || words[0] != "OpenCL") {
        return CLVersion::unknown;
    }
    const int number =
        parse_integer<int>(words[1]).value_or(0) * 10 + parse_integer<int>(words[2]).value_or(0);
    constexpr std::array known{10, 11, 12, 20, 21, 22, 30};
    return static_cast<CLVersion>(std::upper_bound(known.begin(), known.end(), number) -
                                  known.begin());
}

std::optional<int> parse_ddk_version(std::string_view text) {
    for (const std::string& word : split(text, " .-")) {
        const size_t patch = word.find('p');
        if (word[0] == 'r' && patch != std::string::npos) {
            if (const auto release = parse_integer<int>(word.substr(1, patch - 1))) {
                return release;
            }
        }
    }
    return std::nullopt;
}

CLDeviceOptions CLDeviceOptions::query(const cl::Device& device) {
    CLDeviceOptions options;
    options.name = tidy(ask<std::string>(device, CL_DEVICE_NAME));
    options.vendor = tidy(ask<std::string>(device, CL_DEVICE_VENDOR));
    options.driver_version = tidy(ask<std::string>(device, CL_DRIVER_VERSION));
    options.device_version = tidy(ask<std::string>(device, CL_DEVICE_VERSION));
    options.version = parse_version(options.device_version);
    options.ddk_version = parse_ddk_version(options.device_version);
    options.kind = kind_of(ask<cl_device_type>(device, CL_DEVICE_TYPE));
    for (std::string& word : split(ask<std::string>(device, CL_DEVICE_EXTENSIONS), " ")) {
        options.extensions.insert(std::move(word));
    }

    const cl::Platform platform = platform_of(device());
    options.platform_name = tidy(platform.getInfo<CL_PLATFORM_NAME>());
    options.platform_version = tidy(platform.getInfo<CL_PLATFORM_VERSION>());

    const bool is_cpu = options.kind == DeviceKind::opencl_cpu;
    const bool nvidia = options.has_extension("cl_nv_device_attribute_query");
    options.target = GPUTarget::identify(options.name, options.vendor, is_cpu,
                                         nvidia ? compute_capability(device) : 0);
    query_limits(device, options);
    options.discrete = !is_cpu && ask_or_zero<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) == 0;
    options.usable = ask<cl_bool>(device, CL_DEVICE_AVAILABLE) != 0 &&
                     ask<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) != 0 &&
                     ask<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE) != 0;
    options.embedded = tidy(ask<std::string>(device, CL_DEVICE_PROFILE)) == "EMBEDDED_PROFILE";
    const auto floats = ask<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
    options.ieee_floats = (floats & CL_FP_INF_NAN) != 0 && (floats & CL_FP_ROUND_TO_NEAREST) != 0;
    options.exact_division = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
    options.batch_size_modifier =
        options.has_extension("cl_arm_scheduling_controls") &&
        (ask_or_zero<cl_bitfield>(device, CL_DEVICE_SCHEDULING_CONTROLS_CAPABILITIES_ARM) &
         CL_DEVICE_SCHEDULING_WORKGROUP_BATCH_SIZE_MODIFIER_ARM) != 0;
    return options;
}

std::optional<std::string> CLDeviceOptions::refusal() const {
    if (version == CLVersion::cl10 || version == CLVersion::cl11) {
        return fmt::format("it has \"{}\", and Tandem needs OpenCL 1.2", device_version);
    }
    if (!usable) {
        return "it is unavailable, has no compiler or is big-endian";
    }
    if (embedded && !has_extension("cles_khr_int64")) {
        return "it has the embedded profile, without 64-bit integers (cles_khr_int64)";
    }
    if (embedded && !ieee_floats) {
        return "it has the embedded profile, and its floats lack infinities or rounding to nearest";
    }
    return std::nullopt;
}

std::string CLDeviceOptions::key() const {
    return fmt::format("{} | {} | {} | {}", name, device_version, driver_version, platform_version);
}

DeviceInfo CLDeviceOptions::describe(std::string id) const {
    DeviceInfo info{.id = std::move(id),
                    .kind = kind,
                    .name = name,
                    .vendor = vendor,
                    .driver = fmt::format("{} {}", platform_name, driver_version),
                    .target = to_string(target),
                    .compute_units = compute_units,
                    .memory_bytes = global_bytes,
                    .discrete = discrete};
    const std::vector<std::string> words = split(device_version, " ");
    info.features.push_back(words.size() > 1 ? words[0] + " " + words[1] : device_version);
    if (embedded) {
        info.features.emplace_back("embedded profile");
    }
    for (const char* extension :
         {"cl_khr_fp16", "cl_khr_fp64", "cl_khr_subgroups", "cl_khr_integer_dot_product",
          "cl_intel_subgroup_matrix_multiply_accumulate", "cl_arm_scheduling_controls",
          "cl_arm_printf"}) {
        if (has_extension(extension)) {
            info.features.emplace_back(extension);
        }
    }
    return info;
}

}  // namespace tandem::opencl
