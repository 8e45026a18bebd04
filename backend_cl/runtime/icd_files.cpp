#include "runtime/icd_files.hpp"

#include <filesystem>
#include <fstream>

#include "fail.hpp"
#include "os.hpp"
#include "text.hpp"

namespace tandem::opencl {
namespace {

/// As Khronos's loader and ocl-icd find them.
std::vector<std::string> listed_drivers() {
    namespace fs = std::filesystem;
    std::vector<std::string> libraries = split(os::environment("OCL_ICD_FILENAMES"),
                                               fs::path::preferred_separator == '/' ? ":" : ";");
    const std::string named = os::environment("OCL_ICD_VENDORS");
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
    if (platforms >= libraries.size()) {
        return failures;
    }
    for (const std::string& name : libraries) {
        if (const os::Library library(name); library.handle == nullptr) {
            failures.push_back(printable(
                fmt::format("the driver {} cannot be loaded: {}", name, library.failure)));
        }
    }
    return failures;
}

}  // namespace tandem::opencl
