#include <windows.h>

#include <algorithm>
#include <clocale>
#include <tandem/error.hpp>

#include "os.hpp"

namespace tandem::os {
namespace {

namespace fs = std::filesystem;

/// One call reads or writes no more.
constexpr size_t most_bytes = 1 << 30;

std::string last_failure() {
    wchar_t text[512];
    const DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS,
                                        nullptr, GetLastError(), 0, text, std::size(text), nullptr);
    std::string reason = text_of(std::wstring(text, length));
    return reason.erase(reason.find_last_not_of(". \r\n") + 1);
}

void check_call(bool succeeded, const char* action) {
    if (!succeeded) {
        const std::string reason = last_failure();
        throw Error(ErrorCode::bad_file, std::string("cannot ") + action + " it: " + reason);
    }
}

HANDLE handle_of(std::intptr_t number) { return reinterpret_cast<HANDLE>(number); }

OVERLAPPED at_offset(std::uint64_t offset) {
    OVERLAPPED place{};
    place.Offset = static_cast<DWORD>(offset);
    place.OffsetHigh = static_cast<DWORD>(offset >> 32);
    return place;
}

}  // namespace

File::File(const fs::path& path, Mode mode) {
    constexpr struct {
        DWORD access;
        DWORD creation;
        DWORD flags;
        const char* action;
    } modes[] = {{GENERIC_READ, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, "open"},
                 {GENERIC_WRITE, CREATE_NEW, 0, "create"},
                 {GENERIC_WRITE, OPEN_EXISTING, 0, "open"},
                 {GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, 0, "reach"},
                 {GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, FILE_ATTRIBUTE_HIDDEN, "reach"}};
    const auto& [access, creation, flags, action] = modes[static_cast<int>(mode)];
    // A folder cannot be locked, so a file in it stands for it.
    const fs::path file = mode == Mode::lock_folder ? path / ".tandem.lock" : path;
    const HANDLE handle =
        CreateFileW(file.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                    nullptr, creation, flags, nullptr);
    check_call(handle != INVALID_HANDLE_VALUE, action);
    handle_ = reinterpret_cast<std::intptr_t>(handle);
}

File::~File() { CloseHandle(handle_of(handle_)); }

File::Status File::status() const {
    if (GetFileType(handle_of(handle_)) != FILE_TYPE_DISK) {
        return {fs::file_type::unknown, 0, 0};
    }
    BY_HANDLE_FILE_INFORMATION found{};
    check_call(GetFileInformationByHandle(handle_of(handle_), &found), "read");
    const FILETIME written = found.ftLastWriteTime;
    return {(found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? fs::file_type::directory
                                                                     : fs::file_type::regular,
            size_t{found.nFileSizeHigh} << 32 | found.nFileSizeLow,
            std::int64_t{written.dwHighDateTime} << 32 | written.dwLowDateTime};
}

size_t File::read(size_t offset, std::span<std::byte> bytes) const {
    OVERLAPPED place = at_offset(offset);
    DWORD count = 0;
    check_call(ReadFile(handle_of(handle_), bytes.data(), std::min(bytes.size(), most_bytes),
                        &count, &place) ||
                   GetLastError() == ERROR_HANDLE_EOF,
               "read");
    return count;
}

void File::write(std::string_view bytes) const {
    for (DWORD count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
        check_call(WriteFile(handle_of(handle_), bytes.data(), std::min(bytes.size(), most_bytes),
                             &count, nullptr),
                   "write");
    }
}

void File::sync() const { check_call(FlushFileBuffers(handle_of(handle_)), "write"); }

// Locked bytes cannot be read or written by others, so this locks one that no file reaches.
void File::lock() const {
    OVERLAPPED place = at_offset(std::uint64_t{1} << 62);
    LockFileEx(handle_of(handle_), LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &place);
}

// A process may have 16 million handles, and each is a multiple of 4.
bool File::is_one_of_many() const { return handle_ >= 1 << 24; }

void replace_file(const fs::path& from, const fs::path& to) {
    check_call(MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING), "replace");
}

// The full names of NUL, CON and pipes are in the namespace of devices.
bool is_stream(const fs::path& path) {
    wchar_t full[MAX_PATH]{};
    GetFullPathNameW(path.c_str(), MAX_PATH, full, nullptr);
    return std::wstring_view(full).starts_with(LR"(\\.\)");
}

std::string environment(const char* name) {
    const fs::path key = path_of(name);
    std::wstring value(GetEnvironmentVariableW(key.c_str(), nullptr, 0), L'\0');
    value.resize(GetEnvironmentVariableW(key.c_str(), value.data(), value.size()));
    return text_of(value);
}

fs::path cache_home() { return path_of(environment("LOCALAPPDATA")); }

// The working folder is not searched, since anyone may have left a DLL there.
Library::Library(const std::string& name)
    : handle(LoadLibraryExW(path_of(name).make_preferred().c_str(), nullptr,
                            LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)),
      failure(handle == nullptr ? last_failure() : "") {}

void* Library::find(const char* symbol) const {
    return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle), symbol));
}

size_t memory_bytes() {
    MEMORYSTATUSEX status{};
    status.dwLength = sizeof(status);
    GlobalMemoryStatusEx(&status);
    return status.ullTotalPhys;
}

std::int64_t cache_bytes(int level) {
    DWORD size = 0;
    GetLogicalProcessorInformation(nullptr, &size);
    std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> entries(
        size / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
    GetLogicalProcessorInformation(entries.data(), &size);
    const auto found = std::ranges::find_if(entries, [&](const auto& entry) {
        return entry.Relationship == RelationCache && entry.Cache.Level == level &&
               entry.Cache.Type != CacheInstruction;
    });
    return found != entries.end() ? found->Cache.Size : 0;
}

// Windows gives a thread those that it has enabled when they are first used.
bool request_tile_registers() {
    constexpr int tile_data = 18;
    return (GetEnabledXStateFeatures() >> tile_data & 1) != 0;
}

std::shared_ptr<void> sparse_pages(size_t size) {
    return {VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE),
            [](void* at) { VirtualFree(at, 0, MEM_RELEASE); }};
}

// They take a privilege that programs do not have.
void ask_for_large_pages(void* /*start*/, size_t /*size*/) {}

void call_in_forked_children(void (* /*function*/)()) {}

std::vector<std::string> start_program(int /*argc*/, char** /*argv*/) {
    std::setlocale(LC_CTYPE, ".UTF8");
    SetConsoleOutputCP(CP_UTF8);
    if (DWORD mode = 0; GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode)) {
        SetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    }
    // Those that `main` gets have lost whatever the system's code page lacks.
    int count = 0;
    const std::unique_ptr<wchar_t*, decltype(&LocalFree)> words(
        CommandLineToArgvW(GetCommandLineW(), &count), LocalFree);
    std::vector<std::string> arguments(count);
    std::transform(words.get(), words.get() + count, arguments.begin(), text_of);
    return arguments;
}

bool errors_go_to_terminal() {
    DWORD mode = 0;
    return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode) != 0;
}

void write_error(std::string_view text) {
    DWORD count = 0;
    WriteFile(GetStdHandle(STD_ERROR_HANDLE), text.data(), text.size(), &count, nullptr);
}

}  // namespace tandem::os

#if defined(__MINGW32__)
// MinGW's own use the x87 unit, which knows only 66 bits of pi, and so are wrong for large angles.
// The system's take their place.
static auto* from_system(const char* name) {
    return reinterpret_cast<double (*)(double)>(tandem::os::Library("msvcrt.dll").find(name));
}

extern "C" double sin(double x) {
    static auto* const function = from_system("sin");
    return function(x);
}

extern "C" double cos(double x) {
    static auto* const function = from_system("cos");
    return function(x);
}
#endif
