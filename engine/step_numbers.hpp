#pragma once

#include <map>

#include "handles.hpp"

namespace tandem {

/// Numbers a run's steps from 0, so that a step of a loop's body has one number in every pass.
class StepNumbers {
public:
    void begin_stage(bool is_in_loop) {
        is_in_loop_ = is_in_loop;
        position_ = 0;
    }

    size_t next(const StepInfo& step) {
        if (!is_in_loop_) {
            return count_++;
        }
        const auto [entry, is_new] = repeated_.try_emplace(
            {position_++, step.name, step.kernel, to_string(step.output)}, count_);
        count_ += is_new ? 1 : 0;
        return entry->second;
    }

private:
    std::map<std::tuple<size_t, std::string, std::string, std::string>, size_t> repeated_;
    size_t count_ = 0;
    size_t position_ = 0;
    bool is_in_loop_ = false;
};

}  // namespace tandem
