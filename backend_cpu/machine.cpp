#include "machine.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <fstream>

#include "fail.hpp"
#include "os.hpp"
#include "types.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

namespace tandem::cpu {
namespace {

namespace fs = std::filesystem;

#if defined(__x86_64__)
/// What not every compiler's `__builtin_cpu_supports` knows.
struct Extensions {
    bool f16c;
    bool avx_vnni;
};

/// CPUID traps in a virtual machine, so it is asked only once.
const Extensions& extensions() {
    static const Extensions found = [] {
        const auto ask = [](unsigned leaf, unsigned part) {
            std::array<unsigned, 4> words{};
            __get_cpuid_count(leaf, part, &words[0], &words[1], &words[2], &words[3]);
            return words;
        };
        return Extensions{(ask(1, 0)[2] & bit_F16C) != 0, (ask(7, 1)[0] & 1U << 4) != 0};
    }();
    return found;
}
#endif

/// The number that a file starts with, or 0.
int64_t number_in(const fs::path& path) {
    int64_t number = 0;
    std::ifstream(path) >> number;
    return number;
}

/// One group's own limit, in either version of the interface.
int64_t quota_of(const fs::path& group) {
    int64_t time = 0;
    int64_t period = 0;
    if (!(std::ifstream(group / "cpu.max") >> time >> period)) {
        time = number_in(group / "cpu.cfs_quota_us");
        period = number_in(group / "cpu.cfs_period_us");
    }
    return time > 0 && period > 0 ? ceil_div(time, period) : INT_MAX;
}

}  // namespace

std::vector<const IsaTable*> supported_isas() {
#if defined(__x86_64__)
    std::vector<const IsaTable*> tables{&sse2::table};
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && extensions().f16c) {
        tables.push_back(&avx2::table);
        if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
            __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512vl")) {
            tables.push_back(&avx512::table);
        }
    }
    return tables;
#else
    return {&neon::table};
#endif
}

const IsaTable& choose_isa(std::string_view highest) {
    constexpr std::array<std::string_view, 4> known{"sse2", "avx2", "avx512", "neon"};
    require(highest.empty() || std::find(known.begin(), known.end(), highest) != known.end(),
            "unknown instruction set \"{}\"; use one of {}", printable(highest),
            fmt::format("{}", fmt::join(known, ", ")));
    const std::vector<const IsaTable*> tables = supported_isas();
    const auto named = std::find_if(tables.begin(), tables.end(),
                                    [&](const IsaTable* table) { return table->name == highest; });
    return named == tables.end() ? *tables.back() : **named;
}

bool has_feature(CpuFeature feature) {
    switch (feature) {
#if defined(__x86_64__)
    case CpuFeature::avx_vnni:
        return extensions().avx_vnni;
    case CpuFeature::avx512_vnni:
        return __builtin_cpu_supports("avx512vnni") != 0;
#elif defined(__linux__)
    case CpuFeature::neon_dot_product:
        return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#endif
    default:
        return feature == CpuFeature::none;
    }
}

const GemmMicroKernel& micro_kernel_for(const IsaTable& isa, DType inputs) {
    const GemmOperands operands = is_float(inputs) ? GemmOperands::f32 : GemmOperands::int8;
    for (const GemmMicroKernel* micro = isa.gemm_kernels; micro->run != nullptr; ++micro) {
        if (micro->operands == operands && has_feature(micro->needs)) {
            return *micro;
        }
    }
    fail(ErrorCode::unsupported, "{} has no GEMM micro-kernel for {}", isa.name, inputs);
}

ProcessorNames processor_names() {
#if defined(__x86_64__)
    // CPUID traps in a virtual machine, so it is asked only once.
    static const ProcessorNames names = [] {
        const auto text = [](const auto& words) {
            const auto* letters = reinterpret_cast<const char*>(words.data());
            std::string result(letters, strnlen(letters, sizeof(words)));
            result.erase(result.find_last_not_of(' ') + 1);
            return result.erase(0, result.find_first_not_of(' '));
        };
        std::array<unsigned, 3> vendor{};
        std::array<unsigned, 12> model{};
        unsigned unused = 0;
        __get_cpuid(0, &unused, &vendor[0], &vendor[2], &vendor[1]);
        for (size_t i = 0; i < model.size(); i += 4) {
            __get_cpuid(0x80000002 + i / 4, &model[i], &model[i + 1], &model[i + 2], &model[i + 3]);
        }
        return ProcessorNames{text(vendor), text(model)};
    }();
    return names;
#else
    return {"", "AArch64 processor"};
#endif
}

const Caches& cache_sizes() {
    static const Caches caches = [] {
        Caches found;
        for (const auto& [bytes, level] : {std::pair{&found.l1, 1}, {&found.l2, 2}}) {
            const int64_t size = os::cache_bytes(level);
            *bytes = size > 0 ? std::clamp(size, *bytes / 2, *bytes * 4) : *bytes;
        }
        return found;
    }();
    return caches;
}

int processor_quota(const fs::path& groups, const fs::path& mounts) {
    int64_t least = INT_MAX;
    std::ifstream list(groups);
    std::string number;
    std::string controllers;
    std::string path;
    while (std::getline(list, number, ':') && std::getline(list, controllers, ':') &&
           std::getline(list, path)) {
        if (controllers.empty() || ("," + controllers + ",").find(",cpu,") != std::string::npos) {
            // A limit on any group above this one holds too.
            fs::path group = mounts / controllers;
            least = std::min(least, quota_of(group));
            for (const fs::path& part : fs::path(path).relative_path()) {
                least = std::min(least, quota_of(group /= part));
            }
        }
    }
    return static_cast<int>(least);
}

}  // namespace tandem::cpu
