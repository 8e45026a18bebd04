#pragma once

#include <map>

#include "error_bounds.hpp"
#include "executable.hpp"

namespace tandem {

/// Follows a 16-bit plan with the same steps in f32, to show how far it has drifted.
class Shadow {
public:
    struct Loss {
        std::optional<double> drift;
        bool overflows = false;
    };

    /// `inputs` and `output` are what the step read and wrote, on the CPU.
    Loss follow(const Task& task, const Arguments& arguments, std::vector<Tensor> inputs,
                const Tensor& output);

    void forget(Place place, size_t bytes);

private:
    struct Twin {
        Tensor values;
        size_t bytes;  ///< Of the tensor that it follows.
    };
    using Key = std::pair<const Buffer*, size_t>;

    /// By where the plan keeps each tensor, so there are no more than its arena holds.
    std::map<Key, Twin> twins_;
};

}  // namespace tandem
