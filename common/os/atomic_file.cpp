#include "atomic_file.hpp"

#include <optional>
#include <random>
#include <tandem/error.hpp>

#include "os.hpp"

namespace tandem {

void write_file_atomically(const std::filesystem::path& path,
                           const std::vector<std::string_view>& parts, Durability durability) {
    namespace fs = std::filesystem;
    const auto write_parts = [&](const os::File& file) {
        for (const std::string_view part : parts) {
            file.write(part);
        }
    };
    if (os::is_stream(path)) {
        return write_parts(os::File(path, os::File::Mode::append));
    }
    std::error_code error;
    const fs::path resolved = fs::canonical(path, error);
    const fs::path& target = error ? path : resolved;
    const fs::path temporary = fs::path(target) +=
        "." + std::to_string(std::random_device{}()) + ".partial";
    std::optional<os::File> file(std::in_place, temporary, os::File::Mode::create);
    try {
        if (const fs::file_status old = fs::status(target, error); fs::exists(old)) {
            fs::permissions(temporary, old.permissions() & fs::perms::all, error);
        }
        write_parts(*file);
        if (durability == Durability::synced) {
            file->sync();
        }
        file.reset();
        os::replace_file(temporary, target);
    } catch (const std::exception&) {
        file.reset();
        fs::remove(temporary, error);
        throw;
    }
}

}  // namespace tandem
