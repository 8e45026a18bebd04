#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <tandem/device_info.hpp>

namespace tandem::cli {

using Json = nlohmann::ordered_json;

/// Names from a model need not be valid UTF-8, or safe for a terminal.
inline std::string text_of(const Json& value) {
    return value.dump(2, ' ', true, Json::error_handler_t::replace);
}

inline Json json_of(const DeviceInfo& device) {
    constexpr const char* kinds[] = {"cpu", "opencl_cpu", "opencl_gpu", "opencl_accelerator"};
    return {{"id", device.id},
            {"kind", kinds[static_cast<int>(device.kind)]},
            {"name", device.name},
            {"vendor", device.vendor},
            {"driver", device.driver},
            {"target", device.target},
            {"compute_units", device.compute_units},
            {"memory_bytes", device.memory_bytes},
            {"discrete", device.discrete},
            {"features", device.features}};
}

inline void print_json(const Json& value) { fmt::print("{}\n", text_of(value)); }

}  // namespace tandem::cli
