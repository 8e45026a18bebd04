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
    bool avx512_bf16;
    bool amx;
};

/// CPUID traps in a virtual machine, so it is asked only once.
const Extensions& extensions() {
    static const Extensions found = [] {
        const auto ask = [](unsigned leaf, unsigned part) {
            std::array<unsigned, 4> words{};
            __get_cpuid_count(leaf, part, &words[0], &words[1], &words[2], &words[3]);
            return words;
        };
        const unsigned later = ask(7, 1)[0];
        constexpr unsigned amx = 1U << 22 | 1U << 24 | 1U << 25;  // bf16, the tiles and int8.
        return Extensions{(ask(1, 0)[2] & bit_F16C) != 0, (later & 1U << 4) != 0,
                          (later & 1U << 5) != 0, (ask(7, 0)[3] & amx) == amx};
    }();
    return found;
}

std::vector<IsaLevel> levels_of_processor(bool wants_amx) {
    __builtin_cpu_init();
    std::vector<IsaLevel> levels{{"sse2", &sse2::table, CpuFeature::none}};
    const auto add = [&](bool is_there, const IsaLevel& level) {
        if (is_there) {
            levels.push_back(level);
        }
        return is_there;
    };
    const bool has_avx2 =
        add(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && extensions().f16c,
            {"avx2", &avx2::table, CpuFeature::none});
    add(has_avx2 && extensions().avx_vnni, {"avx_vnni", &avx2::table, CpuFeature::avx_vnni});
    const bool has_avx512 =
        add(has_avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512vl"),
            {"avx512", &avx512::table, CpuFeature::none});
    const bool has_vnni = add(has_avx512 && __builtin_cpu_supports("avx512vnni"),
                              {"avx512_vnni", &avx512::table, CpuFeature::avx512_vnni});
    const bool has_bf16 = add(has_vnni && extensions().avx512_bf16,
                              {"avx512_bf16", &avx512::table, CpuFeature::avx512_bf16});
    add(has_bf16 && extensions().amx && wants_amx && os::request_tile_registers(),
        {"amx", &avx512::table, CpuFeature::amx});
    return levels;
}
#else
std::vector<IsaLevel> levels_of_processor(bool /*wants_amx*/) {
    std::vector<IsaLevel> levels{{"neon", &neon::table, CpuFeature::none}};
#if defined(__linux__)
    if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) {
        levels.push_back({"neon_dot", &neon::table, CpuFeature::neon_dot});
        if ((getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0) {
            levels.push_back({"neon_i8mm", &neon::table, CpuFeature::neon_i8mm});
        }
    }
#endif
    return levels;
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

std::vector<IsaLevel> supported_levels(std::string_view highest) {
    constexpr std::array<std::string_view, 10> known{
        "sse2",        "avx2", "avx_vnni", "avx512",   "avx512_vnni",
        "avx512_bf16", "amx",  "neon",     "neon_dot", "neon_i8mm"};
    const auto* named = std::ranges::find(known, highest);
    require(highest.empty() || named != known.end(),
            "unknown instruction set \"{}\"; use one of {}", printable(highest),
            fmt::format("{}", fmt::join(known, ", ")));
    const auto is_above = [&](std::string_view name) {
        return std::ranges::find(known, name) > named;
    };
    std::vector<IsaLevel> levels = levels_of_processor(!is_above("amx"));
    // A name that belongs to the other architecture is no limit.
    if (!is_above(levels.front().name)) {
        std::erase_if(levels, [&](const IsaLevel& level) { return is_above(level.name); });
    }
    return levels;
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
