#include "output.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace tandem::cli {

std::string shown(std::string text) {
    std::replace_if(
        text.begin(), text.end(), [](unsigned char byte) { return byte < 0x20 || byte == 0x7f; },
        '?');
    return text;
}

std::string megabytes(size_t bytes) {
    return fmt::format("{:.1f} MB", static_cast<double>(bytes) / 1e6);
}

std::string describe(const Device& device) {
    return fmt::format("{} ({})", device.info().id, device.info().name);
}

void write_text(const std::filesystem::path& path, const std::string& text) {
    // A file is replaced only by a whole new one. A link, a pipe or a terminal is written through.
    std::error_code error;
    const auto status = std::filesystem::symlink_status(path, error);
    const bool replaces = !exists(status) || is_regular_file(status);
    const std::filesystem::path written =
        replaces ? fmt::format("{}.{}.partial", path.string(), getpid()) : path.string();
    std::ofstream file(written);
    file << text;
    file.close();
    error.clear();
    if (file && replaces) {
        std::filesystem::rename(written, path, error);
    }
    if (!file || error) {
        if (replaces) {
            std::filesystem::remove(written, error);
        }
        throw Error(ErrorCode::bad_file, "cannot write " + path.string());
    }
}

void print_table(const std::vector<std::vector<std::string>>& rows) {
    std::vector<size_t> widths;
    for (const auto& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (size_t i = 0; i < row.size(); ++i) {
            widths[i] = std::max(widths[i], row[i].size());
        }
    }
    for (const auto& row : rows) {
        std::string line;
        for (size_t i = 0; i < row.size(); ++i) {
            line += fmt::format("  {:{}}", shown(row[i]), widths[i]);
        }
        fmt::print("{}\n", line.erase(line.find_last_not_of(' ') + 1));
    }
}

}  // namespace tandem::cli
