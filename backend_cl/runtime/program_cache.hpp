#pragma once

#include <filesystem>
#include <optional>

#include "files.hpp"

namespace tandem::opencl {

/// A part of the cache folder, or nothing if there is none.
inline std::filesystem::path below(const std::filesystem::path& cache_folder, const char* name) {
    return cache_folder.empty() ? "" : cache_folder / name;
}

/// Built programs on disk, one to a file. Whatever goes wrong with it only costs a rebuild.
///
/// A file is the checksum of the rest, the checksum of the key, and the driver's binary.
class ProgramCache {
public:
    static constexpr std::uintmax_t default_max_bytes = 256 << 20;

    /// With an empty folder it keeps nothing.
    explicit ProgramCache(std::filesystem::path folder,
                          std::uintmax_t max_bytes = default_max_bytes)
        : folder_(std::move(folder)), max_bytes_(max_bytes) {}

    std::optional<std::string> load(std::string_view key) const;

    /// Makes room by removing the files that have gone unused the longest.
    void store(std::string_view key, std::string_view binary) const;

    /// A file that exists while a program is being built. If the compiler takes the process down,
    /// or hangs until it is killed, the file stays.
    class BuildNote {
    public:
        explicit BuildNote(std::filesystem::path path);
        BuildNote(const BuildNote&) = delete;
        BuildNote& operator=(const BuildNote&) = delete;
        ~BuildNote();

        /// Whether a process that has gone left it.
        bool was_left() const { return was_left_; }

    private:
        std::filesystem::path path_;
        std::optional<os::File> lock_;
        bool was_left_ = false;
    };

    BuildNote note_build(std::string_view key) const {
        return BuildNote(path_for(key, "building"));
    }

private:
    std::filesystem::path path_for(std::string_view key, std::string_view extension) const;

    std::filesystem::path folder_;
    std::uintmax_t max_bytes_;
};

}  // namespace tandem::opencl
