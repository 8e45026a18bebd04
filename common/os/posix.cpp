#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>
#include <tandem/error.hpp>
#include <tuple>

#include "os.hpp"

namespace tandem::os {
namespace {

namespace fs = std::filesystem;

void check_call(bool succeeded, const char* action) {
    if (!succeeded) {
        const std::string reason = std::generic_category().message(errno);
        throw Error(ErrorCode::bad_file, std::string("cannot ") + action + " it: " + reason);
    }
}

/// Makes a call again for as long as signals interrupt it.
auto uninterrupted(const auto& call) {
    auto result = call();
    while (result < 0 && errno == EINTR) {
        result = call();
    }
    return result;
}

}  // namespace

File::File(const fs::path& path, Mode mode) {
    constexpr std::pair<int, const char*> modes[] = {{O_RDONLY | O_NONBLOCK, "open"},
                                                     {O_WRONLY | O_CREAT | O_EXCL, "create"},
                                                     {O_WRONLY | O_APPEND, "open"},
                                                     {O_RDWR | O_CREAT, "reach"},
                                                     {O_DIRECTORY, "reach"}};
    const auto [flags, action] = modes[static_cast<int>(mode)];
    handle_ = open(path.c_str(), flags | O_CLOEXEC, 0666);
    check_call(handle_ >= 0, action);
}

File::~File() { close(handle_); }

File::Status File::status() const {
    struct stat found{};
    check_call(fstat(handle_, &found) == 0, "read");
#if defined(__APPLE__)
    const timespec written = found.st_mtimespec;
#else
    const timespec written = found.st_mtim;
#endif
    return {S_ISREG(found.st_mode)   ? fs::file_type::regular
            : S_ISDIR(found.st_mode) ? fs::file_type::directory
                                     : fs::file_type::unknown,
            static_cast<size_t>(found.st_size),
            static_cast<std::int64_t>(written.tv_sec * 1'000'000'000ULL + written.tv_nsec)};
}

size_t File::read(size_t offset, std::span<std::byte> bytes) const {
    const ssize_t count =
        uninterrupted([&] { return pread(handle_, bytes.data(), bytes.size(), offset); });
    check_call(count >= 0, "read");
    return count;
}

void File::write(std::string_view bytes) const {
    while (!bytes.empty()) {
        const ssize_t count =
            uninterrupted([&] { return ::write(handle_, bytes.data(), bytes.size()); });
        check_call(count >= 0, "write");
        bytes.remove_prefix(count);
    }
}

void File::sync() const { check_call(fsync(handle_) == 0, "write"); }

void File::lock() const {
    uninterrupted([&] { return flock(handle_, LOCK_EX); });
}

bool File::is_one_of_many() const {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return static_cast<rlim_t>(handle_) >= limit.rlim_cur / 4;
}

void replace_file(const fs::path& from, const fs::path& to) {
    check_call(rename(from.c_str(), to.c_str()) == 0, "replace");
}

bool is_stream(const fs::path& path) {
    std::error_code ignored;
    const fs::file_status found = fs::status(path, ignored);
    return fs::exists(found) &&
           (!fs::is_regular_file(found) || path.native().starts_with("/dev/std"));
}

std::string environment(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

// The XDG specification has a relative path ignored.
fs::path cache_home() {
    if (fs::path named = environment("XDG_CACHE_HOME"); named.is_absolute()) {
        return named;
    }
    const fs::path home = environment("HOME");
    return home.is_absolute() ? home / ".cache" : "";
}

Library::Library(const std::string& name)
    : handle(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)),
      failure(handle == nullptr ? dlerror() : "") {}

void* Library::find(const char* symbol) const { return dlsym(handle, symbol); }

size_t memory_bytes() {
    return static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) *
           static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

// Linux lists the first data cache, the first instruction cache and the second, in KiB.
std::int64_t cache_bytes(int level) {
    const fs::path listed = "/sys/devices/system/cpu/cpu0/cache";
    std::int64_t size = 0;
    std::ifstream(listed / (level == 1 ? "index0" : "index2") / "size") >> size;
    return size << 10;
}

bool request_tile_registers() {
#if defined(__linux__) && defined(__x86_64__)
    constexpr int request_permission = 0x1023;  // ARCH_REQ_XCOMP_PERM, from Linux 5.16 on.
    constexpr int tile_data = 18;
    return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
    return false;
#endif
}

std::shared_ptr<void> sparse_pages(size_t size) {
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        return nullptr;
    }
#if defined(MADV_NOHUGEPAGE)
    madvise(start, size, MADV_NOHUGEPAGE);
#endif
    return {start, [size](void* at) { munmap(at, size); }};
}

void ask_for_large_pages([[maybe_unused]] void* start, [[maybe_unused]] size_t size) {
#if defined(MADV_HUGEPAGE)
    constexpr size_t page = 2 << 20;
    if (std::align(page, page, start, size) != nullptr) {
        madvise(start, size / page * page, MADV_HUGEPAGE);
    }
#endif
}

void call_in_forked_children(void (*function)()) { pthread_atfork(nullptr, nullptr, function); }

std::vector<std::string> start_program(int argc, char** argv) { return {argv, argv + argc}; }

bool errors_go_to_terminal() { return isatty(STDERR_FILENO) != 0; }

void write_error(std::string_view text) {
    std::ignore = write(STDERR_FILENO, text.data(), text.size());
}

}  // namespace tandem::os
