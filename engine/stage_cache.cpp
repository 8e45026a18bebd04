#include "stage_cache.hpp"

namespace tandem {
namespace {

constexpr size_t stage_budget = size_t{16} << 20;

/// Without the weights, which all stages share.
size_t bytes_of(const Stage& stage) {
    constexpr size_t step_bytes = 3 << 10;  // With its kernel and its description.
    size_t bytes = step_bytes;
    if (const Executable* executable = stage.executable.get()) {
        const PlanInfo& info = executable->info();
        bytes += info.steps.size() * step_bytes + info.outputs.size() * sizeof(TensorType) +
                 executable->own_bytes();
    }
    if (const auto* repeat = std::get_if<Stage::Repeat>(&stage.ending)) {
        for (const StageValue& argument : repeat->arguments) {
            bytes += argument.index() == 0 ? 0 : std::get<Tensor>(argument).type().bytes();
        }
    }
    return bytes;
}

}  // namespace

std::uint64_t new_stage_id() {
    static std::atomic<std::uint64_t> last = 0;
    return ++last;
}

StageLink::StageLink(std::uint64_t from, TensorTypes types) {
    bytes_.reserve(sizeof(int64_t) * (1 + 5 * types.size()));
    append(static_cast<int64_t>(from));
    for (const auto& [dtype, shape] : types) {
        append(static_cast<int>(dtype) << 8 | shape.rank());
        for (const int64_t extent : shape) {
            append(extent);
        }
    }
}

StageLink::StageLink(std::uint64_t from, const Tensor& value) {
    append(static_cast<int64_t>(from));
    bytes_.append(static_cast<const char*>(value.data()), value.type().bytes());
}

void StageLink::append(int64_t number) {
    bytes_.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

StagePtr StageCache::find(const StageLink& link) {
    const std::scoped_lock lock(mutex_);
    const auto found = by_link_.find(link.bytes());
    if (found == by_link_.end()) {
        return nullptr;
    }
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->stage;
}

void StageCache::add(const StageLink& link, const StagePtr& stage) {
    std::list<Entry> one{{link.bytes(), stage, link.bytes().size() + bytes_of(*stage)}};
    const std::scoped_lock lock(mutex_);
    by_link_.emplace(one.front().link, one.begin());
    bytes_ += one.front().bytes;
    entries_.splice(entries_.begin(), one);
}

void StageCache::trim() {
    if (bytes_ <= stage_budget) {
        return;
    }
    std::list<Entry> dropped;  // They are freed after the lock.
    const std::scoped_lock lock(mutex_);
    size_t spared = 0;
    for (const Entry& entry : entries_) {
        if (entry.stage.use_count() == 1) {
            break;
        }
        spared += entry.bytes;
    }
    for (auto after = entries_.end();
         after != entries_.begin() && bytes_ > stage_budget + spared;) {
        const auto entry = std::prev(after);
        if (entry->stage.use_count() > 1) {
            after = entry;
            continue;
        }
        bytes_ -= entry->bytes;
        by_link_.erase(entry->link);
        dropped.splice(dropped.end(), entries_, entry);
    }
}

}  // namespace tandem
