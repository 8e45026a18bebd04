#include "runtime/gpu_target.hpp"

#include "text.hpp"

namespace tandem::opencl {
namespace {

using Vendor = GPUTarget::Vendor;
using Architecture = GPUTarget::Architecture;
using Words = std::vector<std::string>;

Words words_of(std::string_view text) { return split(lower_case(std::string(text)), " -_(),"); }

bool has(const Words& words, std::string_view word) {
    return std::find(words.begin(), words.end(), word) != words.end();
}

Vendor vendor_of(const Words& words) {
    // Product names come first, since a chip's vendor need not be its GPU's designer.
    constexpr std::pair<std::string_view, Vendor> signs[] = {
        {"mali", Vendor::arm},    {"immortalis", Vendor::arm}, {"adreno", Vendor::qualcomm},
        {"radeon", Vendor::amd},  {"nvidia", Vendor::nvidia},  {"qualcomm", Vendor::qualcomm},
        {"amd", Vendor::amd},     {"advanced", Vendor::amd},   {"intel", Vendor::intel},
        {"apple", Vendor::apple}, {"arm", Vendor::arm},
    };
    for (const auto& [word, vendor] : signs) {
        if (has(words, word)) {
            return vendor;
        }
    }
    return Vendor::unknown;
}

/// The first word that is one of the prefixes and a number, without any suffix such as "ae".
std::string model_of(const Words& words, std::string_view prefixes) {
    for (const std::string& word : words) {
        const size_t digits = prefixes.find(word[0]) == std::string_view::npos ? 0 : 1;
        const size_t end = std::min(word.find_first_not_of("0123456789", digits), word.size());
        if (end > digits && (digits == 1 || prefixes.empty())) {
            return word.substr(0, end);
        }
    }
    return "";
}

Architecture mali_architecture(const std::string& model) {
    if (model.starts_with('t')) {
        return Architecture::midgard;
    }
    if (has({"g31", "g51", "g52", "g71", "g72", "g76"}, model)) {
        return Architecture::bifrost;
    }
    if (has({"g57", "g68", "g77", "g78", "g310", "g510", "g610", "g615", "g710", "g715"}, model)) {
        return Architecture::valhall;
    }
    return has({"g620", "g720", "g625", "g725", "g925"}, model) ? Architecture::fifth_generation
                                                                : Architecture::unknown;
}

}  // namespace

GPUTarget GPUTarget::identify(std::string_view name, std::string_view vendor, bool is_cpu,
                              int compute_capability) {
    if (is_cpu) {
        return {Vendor::cpu, Architecture::unknown, name.starts_with("llvmpipe") ? "llvmpipe" : ""};
    }
    GPUTarget target{vendor_of(words_of(std::string(name) + " " + std::string(vendor)))};
    if (target.vendor == Vendor::arm) {
        target.model = model_of(words_of(name), "gt");
        target.architecture = mali_architecture(target.model);
    } else if (target.vendor == Vendor::qualcomm) {
        // Mesa calls an Adreno 740 "FD740".
        const std::string number =
            model_of(words_of(name.substr(name.starts_with("FD") ? 2 : 0)), "");
        target.model = number.empty() ? "" : "a" + number;
    } else if (target.vendor == Vendor::nvidia && compute_capability > 0) {
        target.model = "sm_" + std::to_string(compute_capability);
    }
    return target;
}

int GPUTarget::compute_capability() const {
    return model.starts_with("sm_") ? parse_integer<int>(model.substr(3)).value_or(0) : 0;
}

std::string to_string(const GPUTarget& target) {
    constexpr const char* vendors[] = {"unknown", "arm",   "qualcomm", "nvidia",
                                       "amd",     "intel", "apple",    "cpu"};
    constexpr const char* architectures[] = {"", " midgard", " bifrost", " valhall", " gen5"};
    return std::string(vendors[static_cast<int>(target.vendor)]) +
           architectures[static_cast<int>(target.architecture)] +
           (target.model.empty() ? "" : " " + target.model);
}

}  // namespace tandem::opencl
