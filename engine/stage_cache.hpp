#pragma once

#include <list>
#include <unordered_map>

#include "executable.hpp"
#include "tracer.hpp"

namespace tandem {

/// A part of a model in which nothing depends on the data, and what is done after it.
struct Stage {
    struct Finish {};
    struct Read {
        size_t input;
    };
    struct Repeat {
        std::shared_ptr<const Loop> loop;
        std::vector<StageValue> arguments;
    };
    using Ending = std::variant<Finish, Read, Repeat>;

    std::uint64_t id;
    std::string node;  ///< Where it ends.
    Ending ending;
    std::unique_ptr<Executable> executable{};  ///< Null if it only reads another of its inputs.
    std::vector<size_t> kept{};                ///< As StageRunner::run has it.
};
using StagePtr = std::shared_ptr<const Stage>;

/// For a stage or a loop. A model's own is 0.
std::uint64_t new_stage_id();

/// What leads to a stage: the id of what came before it, and the types or values which that gave.
class StageLink {
public:
    StageLink(std::uint64_t from, TensorTypes types);
    StageLink(std::uint64_t from, const Tensor& value);

    const std::string& bytes() const { return bytes_; }

private:
    void append(int64_t number);

    std::string bytes_;
};

/// A plan's stages by their links. Many threads may use it.
class StageCache {
public:
    StagePtr find(const StageLink& link);
    void add(const StageLink& link, const StagePtr& stage);

    /// Drops the stages that were used longest ago, down to a budget of bytes. It spares those that
    /// a run holds, and with them the packed weights.
    void trim();

private:
    struct Entry {
        std::string link;
        StagePtr stage;
        size_t bytes;
    };

    Mutex mutex_;
    std::list<Entry> entries_;  ///< From the latest.
    std::unordered_map<std::string_view, std::list<Entry>::iterator> by_link_;
    std::atomic<size_t> bytes_ = 0;
};

}  // namespace tandem
