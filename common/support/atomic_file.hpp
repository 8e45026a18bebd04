// The command uses this too, so it is a header alone.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <initializer_list>
#include <random>
#include <string_view>
#include <system_error>
#include <tandem/error.hpp>

namespace tandem {

/// Throws `bad_file` with the system's reason, unless a system call has succeeded.
inline void check_call(bool succeeded, const char* action) {
    if (!succeeded) {
        const std::string reason = std::generic_category().message(errno);
        throw Error(ErrorCode::bad_file, std::string("cannot ") + action + " it: " + reason);
    }
}

class Descriptor {
public:
    Descriptor(const std::filesystem::path& path, int flags, const char* action)
        : number_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
        check_call(number_ >= 0, action);
    }
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor() { close(number_); }

    int number() const { return number_; }

    void write_all(std::initializer_list<std::string_view> parts) const {
        for (std::string_view part : parts) {
            while (!part.empty()) {
                const ssize_t written = write(number_, part.data(), part.size());
                check_call(written >= 0 || errno == EINTR, "write");
                part.remove_prefix(written > 0 ? written : 0);
            }
        }
    }

private:
    int number_;
};

/// Writes the parts to a new file beside `path` and renames that, so a reader sees the old file or
/// the new one, and a failure loses nothing. A link to a file is followed, and the old file's
/// permissions are kept. A pipe, a terminal or a standard stream is written as it is.
inline void write_file_atomically(const std::filesystem::path& path,
                                  std::initializer_list<std::string_view> parts) {
    struct stat old{};
    const bool exists = stat(path.c_str(), &old) == 0;
    if (exists && (!S_ISREG(old.st_mode) || path.string().starts_with("/dev/std"))) {
        return Descriptor(path, O_WRONLY | O_APPEND, "open").write_all(parts);
    }
    std::error_code unresolved;
    const std::filesystem::path resolved = std::filesystem::canonical(path, unresolved);
    const std::string target = unresolved ? path : resolved;
    const std::string temporary =
        target + "." + std::to_string(std::random_device{}()) + ".partial";
    const Descriptor file(temporary, O_WRONLY | O_CREAT | O_EXCL, "create");
    try {
        if (exists) {
            fchmod(file.number(), old.st_mode & 0777);
        }
        file.write_all(parts);
        check_call(fsync(file.number()) == 0, "write");
        check_call(rename(temporary.c_str(), target.c_str()) == 0, "replace");
    } catch (const Error&) {
        unlink(temporary.c_str());
        throw;
    }
}

}  // namespace tandem
