#include "runtime/icd_files.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <fstream>

#include "environment.hpp"
#include "fail.hpp"
#include "text.hpp"

namespace tandem::opencl {
namespace {

/// As Khronos's loader and ocl-icd find them.
std::vector<std::string> listed_drivers() {
    namespace fs = std::filesystem;
    std::vector<std::string> libraries = split(environment("OCL_ICD_FILENAMES"), ":");
    const std::string named = environment("OCL_ICD_VENDORS");
    const fs::path folder = named.empty() ? "/etc/OpenCL/vendors" : named;
    std::error_code unreadable;
    std::vector<fs::path> files(fs::directory_iterator(folder, unreadable), {});
    files.push_back(folder);
    for (const fs::path& file : files) {
        if (std::string library;
            file.extension() == ".icd" && getline(std::ifstream(file), library)) {
            libraries.push_back(library);
        }
    }
    return libraries;
}

}  // namespace

std::vector<std::string> drivers_that_fail(size_t platforms) {
    const std::vector<std::string> libraries = listed_drivers();
    std::vector<std::string> failures;
    for (const std::string& library : libraries) {
        if (platforms < libraries.size() &&
            dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) {
            failures.push_back(
                printable(fmt::format("the driver {} cannot be loaded: {}", library, dlerror())));
        }
    }
    return failures;
}

}  // namespace tandem::opencl
