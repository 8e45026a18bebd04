// The operating system's services. Text is UTF-8 on every system.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace tandem::os {

inline std::filesystem::path path_of(std::string_view text) {
    return std::u8string(text.begin(), text.end());
}

inline std::string text_of(const std::filesystem::path& path) {
    const std::u8string text = path.u8string();
    return {text.begin(), text.end()};
}

/// An open file. It does not keep others from writing or deleting it. A failure throws `bad_file`
/// with the system's reason.
class File {
public:
    enum class Mode {
        read,
        create,  ///< It must not exist.
        append,
        lock,         ///< It is created if need be.
        lock_folder,  ///< The path is a folder's.
    };

    struct Status {
        std::filesystem::file_type type;
        std::size_t size;
        std::int64_t write_time;

        bool operator==(const Status&) const = default;
    };

    File(const std::filesystem::path& path, Mode mode);
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    ~File();

    Status status() const;

    /// Gives how many bytes were read, which is 0 only at the end.
    std::size_t read(std::size_t offset, std::span<std::byte> bytes) const;
    void write(std::string_view bytes) const;

    /// Waits until what was written is on the disk.
    void sync() const;

    /// Waits until no other process holds its lock, and holds that until it is closed. On a file
    /// system with no locks it does not wait.
    void lock() const;

    /// Whether a quarter of the files that the process may have open were open before it.
    bool is_one_of_many() const;

private:
    std::intptr_t handle_;
};

/// Renames a file over another, so that a reader finds one or the other.
void replace_file(const std::filesystem::path& from, const std::filesystem::path& to);

/// Whether the path names a pipe, a terminal or a standard stream.
bool is_stream(const std::filesystem::path& path);

/// An environment variable's value, or nothing if it is not set.
std::string environment(const char* name);

/// Where the user's programs keep their caches, or nothing.
std::filesystem::path cache_home();

/// A library that is never unloaded, or else why it could not be loaded.
struct Library {
    explicit Library(const std::string& name);

    /// Null if it has no such symbol.
    void* find(const char* symbol) const;

    void* handle = nullptr;
    std::string failure;
};

std::size_t memory_bytes();

/// The first processor's data cache at level 1 or 2, or 0 if that is not known.
std::int64_t cache_bytes(int level);

/// Asks that the process's threads may use AMX's tile registers, and says whether they may.
bool request_tile_registers();

/// Zeros that take memory a small page at a time, as they are touched. Null if there is no room.
std::shared_ptr<void> sparse_pages(std::size_t size);

/// Large pages take one fault, and one entry of the TLB, for each 2 MB. It is only advice.
void ask_for_large_pages(void* start, std::size_t size);

void call_in_forked_children(void (*function)());

/// Readies the console for UTF-8 and escape sequences, and gives a program's arguments.
std::vector<std::string> start_program(int argc, char** argv);

bool errors_go_to_terminal();

/// Writes to the standard error. A signal's handler may call it.
void write_error(std::string_view text);

}  // namespace tandem::os
