#pragma once

#include <memory>
#include <tandem/kernel.hpp>

#include "types.hpp"

namespace tandem {

/// A user's operator.
struct Custom {
    std::shared_ptr<const ICLKernel> kernel;
    std::string kernel_name;

    const char* name() const { return kernel_name.c_str(); }
    TensorType infer(TensorTypes inputs) const { return kernel->infer(inputs); }
    bool operator==(const Custom&) const = default;
};

}  // namespace tandem
