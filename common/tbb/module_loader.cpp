#include <dlfcn.h>

#include <filesystem>

#include "fail.hpp"
#include "tbb_calls.hpp"

namespace tandem {
namespace {

/// It is found as the library loads, since its path may be relative to a folder that is later left.
const std::filesystem::path& module_path() {
    static const auto* const path = [] {
        Dl_info own{};
        dladdr(reinterpret_cast<void*>(&tbb_calls), &own);
        std::error_code ignored;
        return new std::filesystem::path(
            std::filesystem::canonical(own.dli_fname, ignored).parent_path() / TANDEM_TBB_MODULE);
    }();
    return *path;
}

[[maybe_unused]] const std::filesystem::path& found_early = module_path();

}  // namespace

const TbbCalls& tbb_calls() {
    static const TbbCalls* const calls = [] {
        void* module = dlopen(module_path().c_str(), RTLD_NOW | RTLD_LOCAL);
        if (module == nullptr) {
            fail(ErrorCode::device_unavailable, "a part of Tandem cannot be loaded: {}", dlerror());
        }
        return *static_cast<const TbbCalls* const*>(dlsym(module, "tandem_tbb_calls"));
    }();
    return *calls;
}

}  // namespace tandem
