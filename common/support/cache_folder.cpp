#include "cache_folder.hpp"

#include <algorithm>
#include <tuple>
#include <vector>

namespace tandem {

void trim_folder(const std::filesystem::path& folder, const char* extension,
                 std::uintmax_t max_bytes) {
    namespace fs = std::filesystem;
    std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> files;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
        if (entry.path().extension() == extension || entry.path().extension() == ".partial") {
            attempt([&] {
                files.emplace_back(entry.last_write_time(), entry.file_size(), entry.path());
            });
        }
    }
    std::sort(files.rbegin(), files.rend());
    std::uintmax_t total = 0;
    for (const auto& [time, size, path] : files) {
        total += size;
        if (total > max_bytes) {
            fs::remove(path);
        }
    }
}

}  // namespace tandem
