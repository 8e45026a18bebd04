#include "output.hpp"

#include <algorithm>

#include "atomic_file.hpp"
#include "os.hpp"

namespace tandem::cli {

std::string megabytes(size_t bytes) {
    return fmt::format("{:.1f} MB", static_cast<double>(bytes) / 1e6);
}

std::string describe(const Device& device) {
    return fmt::format("{} ({})", device.info().id, device.info().name);
}

void write_text(const std::filesystem::path& path, const std::string& text) {
    try {
        write_file_atomically(path, {text});
    } catch (const Error& error) {
        throw Error(error.code(),
                    fmt::format("{}: {}", printable(os::text_of(path)), error.what()));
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
            line += fmt::format("  {:{}}", printable(row[i]), widths[i]);
        }
        fmt::print("{}\n", line.erase(line.find_last_not_of(' ') + 1));
    }
}

}  // namespace tandem::cli
