#include "weight_cache.hpp"

#include <utility>

#include "cache_folder.hpp"
#include "checksum.hpp"

namespace tandem {
namespace {

thread_local WeightCache* current_cache = nullptr;

std::span<std::byte> contents_at(const BufferPtr& buffer, size_t size) {
    return dynamic_cast<HostBuffer&>(*buffer).bytes().first(size);
}

std::string_view as_text(std::span<const std::byte> bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Sums an entry a run at a time, once `fill` has had that run, while it is in the L2 cache. The
/// key is in the sum, so damage to the index cannot pass one entry off as another.
std::uint64_t entry_checksum(std::uint64_t key, std::span<std::byte> bytes, const auto& fill) {
    constexpr size_t run_bytes = 256 << 10;
    for (size_t at = 0; at < bytes.size(); at += run_bytes) {
        const std::span run = bytes.subspan(at, std::min(run_bytes, bytes.size() - at));
        fill(at, run);
        key = mixed(key, checksum_of(run));
    }
    return key;
}

}  // namespace

WeightCache::WeightCache(std::filesystem::path folder, std::string owner, std::uintmax_t max_bytes)
    : folder_(std::move(folder)),
      owner_(std::move(owner)),
      max_bytes_(max_bytes),
      outer_(std::exchange(current_cache, folder_.empty() ? nullptr : this)) {}

WeightCache::~WeightCache() { current_cache = outer_; }

BufferPtr WeightCache::packed(const Constant& constant, std::string_view form, Backend& backend,
                              size_t bytes, const MakeBuffer& make) {
    return fetch(constant, form, [&] { return backend.allocate(bytes); }, bytes, make);
}

BufferPtr WeightCache::fetch(const Constant& constant, std::string_view name,
                             const MakeBuffer& allocate, size_t bytes, const MakeBuffer& make) {
    constexpr double bytes_read_per_second = 2.5e9;  // Into memory that is new, and so faults.
    WeightCache* const cache = current_cache;
    const auto fingerprint = cache != nullptr && constant.origin() == Constant::Origin::weights
                                 ? constant.fingerprint()
                                 : std::nullopt;
    if (!fingerprint) {
        return make();
    }
    const std::uint64_t key = mixed(mixed(*fingerprint, checksum(name)), checksum(cache->owner_));
    if (cache->path_.empty()) {
        cache->open(key);
    }
    BufferPtr buffer = cache->read(key, allocate, bytes);
    if (!buffer) {
        const WeightCache not_for_its_parts({}, {}, 0);
        const Stopwatch making;
        buffer = make();
        cache->seconds_to_save_ +=
            making.seconds() - static_cast<double>(bytes) / bytes_read_per_second;
    }
    cache->used_[key] = {buffer, bytes};
    return buffer;
}

// The first key tells apart the stages of one model, and its weights before and after a change.
void WeightCache::open(std::uint64_t first_key) {
    path_ = folder_ / fmt::format("{:016x}.weights", first_key);
    std::error_code ignored;
    if (!std::filesystem::exists(path_, ignored)) {
        return;
    }
    attempt([&] {
        const InputFile& file = file_.emplace(path_);
        std::uint64_t count = 0;
        file.read(0, std::as_writable_bytes(std::span(&count, 1)));
        std::vector<IndexEntry> index(count <= file.size() / sizeof(IndexEntry) ? count : 0);
        file.read(sizeof(count), std::as_writable_bytes(std::span(index)));
        size_t offset = sizeof(count) + std::span(index).size_bytes();
        for (const IndexEntry& entry : index) {
            stored_[entry.key] = {entry, std::exchange(offset, offset + entry.size)};
        }
        std::filesystem::last_write_time(path_, std::filesystem::file_time_type::clock::now());
    });
}

BufferPtr WeightCache::read(std::uint64_t key, const MakeBuffer& allocate, size_t bytes) const {
    const auto found = stored_.find(key);
    if (found == stored_.end() || found->second.first.size != bytes) {
        return nullptr;
    }
    const BufferPtr buffer = allocate();
    bool is_whole = false;
    attempt([&] {
        bool was_read = true;
        const std::uint64_t sum =
            entry_checksum(key, contents_at(buffer, bytes), [&](size_t at, auto run) {
                was_read = was_read && file_->read(found->second.second + at, run);
            });
        is_whole = was_read && sum == found->second.first.checksum;
    });
    return is_whole ? buffer : nullptr;
}

void WeightCache::store_if_it_pays(double load_seconds) const {
    constexpr double least_seconds = 0.02;
    if (seconds_to_save_ <= std::max(least_seconds, (load_seconds + since_start_.seconds()) / 2)) {
        return;
    }
    const std::uint64_t count = used_.size();
    std::uintmax_t total = sizeof(count) + count * sizeof(IndexEntry);
    for (const auto& entry : used_) {
        total += entry.second.second;
    }
    if (total > max_bytes_) {
        return;
    }
    std::vector<IndexEntry> index;
    std::vector<std::string_view> parts{as_text(std::as_bytes(std::span(&count, 1))), ""};
    for (const auto& [key, held] : used_) {
        const std::span bytes = contents_at(held.first, held.second);
        index.push_back({key, bytes.size(), entry_checksum(key, bytes, [](size_t, auto) {})});
        parts.push_back(as_text(bytes));
    }
    parts[1] = as_text(std::as_bytes(std::span(index)));
    attempt([&] {
        // The model's own file may be private.
        std::filesystem::create_directories(folder_);
        std::filesystem::permissions(folder_, std::filesystem::perms::owner_all);
        trim_folder(folder_, ".weights", max_bytes_ - total);
        write_file_atomically(path_, parts, Durability::unsynced);
    });
}

}  // namespace tandem
