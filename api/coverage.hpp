#pragma once

#include <string>
#include <unordered_map>
#include <vector>

namespace tandem {

/// Which of a model's branches a trace has never entered. A branch is known by its address.
class Coverage {
public:
    struct Branch {
        std::string node;
        std::string name;  ///< Such as "else_branch".
        std::vector<std::string> nodes;
    };

    bool knows(const void* branch) const { return entered_.contains(branch); }

    void enter(const void* branch) { entered_[branch] = true; }

    void pass_over(const void* branch, Branch description) {
        entered_.try_emplace(branch, false);
        passed_over_.emplace_back(branch, std::move(description));
    }

    std::vector<Branch> untaken() const {
        std::vector<Branch> branches;
        for (const auto& [branch, description] : passed_over_) {
            if (!entered_.at(branch)) {
                branches.push_back(description);
            }
        }
        return branches;
    }

private:
    std::unordered_map<const void*, bool> entered_;
    std::vector<std::pair<const void*, Branch>> passed_over_;
};

}  // namespace tandem
