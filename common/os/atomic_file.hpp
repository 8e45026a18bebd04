#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace tandem {

/// A cache that has checksums need not wait for the disk.
enum class Durability { synced, unsynced };

/// Writes the parts to a new file beside `path` and renames that, so a reader sees the old file or
/// the new one, and a failure loses nothing. A link to a file is followed, and the old file's
/// permissions are kept. A pipe, a terminal or a standard stream is written as it is.
void write_file_atomically(const std::filesystem::path& path,
                           const std::vector<std::string_view>& parts,
                           Durability durability = Durability::synced);

}  // namespace tandem
