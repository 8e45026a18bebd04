// What the caches on disk share. Whatever goes wrong with one only costs its work again.
#pragma once

#include <filesystem>
#include <tandem/error.hpp>

namespace tandem {

/// Gives whether `body` got through without trouble from the disk.
template <class Body>
bool attempt(Body body) {
    try {
        body();
        return true;
    } catch (const Error&) {
        return false;
    } catch (const std::filesystem::filesystem_error&) {
        return false;
    }
}

/// Removes the least recently written files with an extension, or unfinished, until the rest fit.
void trim_folder(const std::filesystem::path& folder, const char* extension,
                 std::uintmax_t max_bytes);

}  // namespace tandem
