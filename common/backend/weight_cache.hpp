#pragma once

#include "backend.hpp"
#include "files.hpp"
#include "stopwatch.hpp"

namespace tandem {

/// While one exists, what its thread makes from weights is looked for on disk first.
///
/// One compile has one file: the count of entries, an index with each one's key, size and checksum,
/// and then their bytes. An entry that is missing or damaged is made again.
class WeightCache {
public:
    /// `owner` names the model's file and all else that the packing depends on. With an empty
    /// folder it does nothing.
    WeightCache(std::filesystem::path folder, std::string owner, std::uintmax_t max_bytes);
    WeightCache(const WeightCache&) = delete;
    WeightCache& operator=(const WeightCache&) = delete;
    ~WeightCache();

    /// Writes the file, if reading it would save more than half of the model's load and this
    /// compile.
    void store_if_it_pays(double load_seconds) const;

    /// A form of a constant, in host memory, from the cache or else from `make`.
    static BufferPtr packed(const Constant& constant, std::string_view form, Backend& backend,
                            size_t bytes, const std::function<BufferPtr()>& make);

    /// The same for a plain struct that describes its values.
    template <class Make, class Fact = std::invoke_result_t<Make>>
    static Fact fact(const Constant& constant, std::string_view name, const Make& make) {
        const auto allocate = [] { return std::make_shared<HostBuffer>(sizeof(Fact)); };
        const BufferPtr buffer = fetch(constant, name, allocate, sizeof(Fact), [&] {
            const Fact made = make();
            BufferPtr held = allocate();
            held->write(0, std::as_bytes(std::span(&made, 1)));
            return held;
        });
        Fact found;
        buffer->read(0, std::as_writable_bytes(std::span(&found, 1)));
        return found;
    }

private:
    using MakeBuffer = std::function<BufferPtr()>;

    struct IndexEntry {
        std::uint64_t key;
        std::uint64_t size;
        std::uint64_t checksum;
    };

    static BufferPtr fetch(const Constant& constant, std::string_view name,
                           const MakeBuffer& allocate, size_t bytes, const MakeBuffer& make);
    void open(std::uint64_t first_key);
    BufferPtr read(std::uint64_t key, const MakeBuffer& allocate, size_t bytes) const;

    std::filesystem::path folder_;
    std::string owner_;
    std::uintmax_t max_bytes_;
    WeightCache* outer_;
    Stopwatch since_start_;

    std::filesystem::path path_;
    std::optional<InputFile> file_;
    std::map<std::uint64_t, std::pair<IndexEntry, size_t>> stored_;  ///< Each with its offset.

    std::map<std::uint64_t, std::pair<BufferPtr, size_t>> used_;  ///< Each with its size.
    double seconds_to_save_ = 0;
};

}  // namespace tandem
