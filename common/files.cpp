#include "files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>

#include "fail.hpp"

namespace tandem {
namespace {

void check_call(bool succeeded, const char* action) {
    if (!succeeded) {
        fail(ErrorCode::bad_file, "cannot {} it: {}", action,
             std::generic_category().message(errno));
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

private:
    int number_;
};

}  // namespace

HostBufferPtr map_file(const std::filesystem::path& path) {
    const Descriptor file(path, O_RDONLY | O_NONBLOCK, "open");
    struct stat status{};
    check_call(fstat(file.number(), &status) == 0, "read");
    if (!S_ISREG(status.st_mode)) {
        fail(ErrorCode::bad_file, "it is {}",
             S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
    }
    const auto size = static_cast<size_t>(status.st_size);
    if (size == 0) {
        return std::make_shared<HostBuffer>(0);
    }
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
    check_call(start != MAP_FAILED, "map");
    return std::make_shared<HostBuffer>(
        std::span(static_cast<std::byte*>(start), size), HostBuffer::Access::mapped_file,
        std::shared_ptr<void>(start, [size](void* at) { munmap(at, size); }));
}

void write_file_atomically(const std::filesystem::path& path,
                           std::initializer_list<std::string_view> parts) {
    std::filesystem::path temporary = path;
    temporary += fmt::format(".{:08x}.partial", std::random_device{}());
    const Descriptor file(temporary, O_WRONLY | O_CREAT | O_EXCL, "create");
    try {
        for (std::string_view part : parts) {
            while (!part.empty()) {
                const ssize_t written = write(file.number(), part.data(), part.size());
                check_call(written >= 0 || errno == EINTR, "write");
                part.remove_prefix(std::max<ssize_t>(written, 0));
            }
        }
        check_call(fsync(file.number()) == 0, "write");
        check_call(rename(temporary.c_str(), path.c_str()) == 0, "replace");
    } catch (const Error&) {
        unlink(temporary.c_str());
        throw;
    }
}

FileLock::FileLock(const std::filesystem::path& path, Kind kind)
    : descriptor_(open(path.c_str(),
                       O_CLOEXEC | (kind == Kind::file ? O_RDWR | O_CREAT : O_DIRECTORY), 0666)) {
    check_call(descriptor_ >= 0, "reach");
    while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
    }
}

FileLock::~FileLock() { close(descriptor_); }

std::string path_context(const std::filesystem::path& path) { return printable(path.string()); }

}  // namespace tandem
