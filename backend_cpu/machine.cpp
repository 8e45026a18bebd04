#include "machine.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "fail.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace tandem::cpu {

std::vector<const IsaTable*> supported_isas() {
#if defined(__x86_64__)
    std::vector<const IsaTable*> tables{&sse2::table};
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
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

size_t memory_bytes() {
    return static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) *
           static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace tandem::cpu
