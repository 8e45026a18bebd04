// What the benchmarks of whole plans share.
#pragma once

#include <unistd.h>

#include <fstream>
#include <tandem/tandem.hpp>

namespace tandem::bench {

inline double resident_megabytes() {
    double pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * static_cast<double>(getpagesize()) / 1e6;
}

/// Inputs of ones. An open extent is `batch` on the first axis, and `length` on any other.
inline std::vector<Tensor> ones_for(const Model& model, const Device& device,
                                    std::int64_t batch = 1, std::int64_t length = 1) {
    std::vector<Tensor> inputs;
    for (const ValueInfo& input : model.inputs()) {
        Shape shape;
        for (const Dimension& dimension : input.shape.value()) {
            shape.push_back(dimension.extent.value_or(shape.rank() == 0 ? batch : length));
        }
        inputs.push_back(Tensor::full(device, {input.dtype, shape}, 1));
    }
    return inputs;
}

}  // namespace tandem::bench
