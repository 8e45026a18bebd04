#pragma once

#include "backend.hpp"

namespace tandem::opencl {

/// Made-up values that are valid for each input of a request. They are chosen so that right kernels
/// agree closely, whatever their order of summation: the terms of a sum are multiples of an eighth,
/// and no other float is near zero.
std::vector<HostBufferPtr> seeded_inputs(Backend& host, const Request& request);

/// The same values as another type.
HostBufferPtr converted(Backend& host, const HostBufferPtr& values, const TensorType& type,
                        DType to);

inline std::span<float> floats_of(const HostBuffer& buffer) {
    return {reinterpret_cast<float*>(buffer.data()), buffer.bytes().size() / sizeof(float)};
}

}  // namespace tandem::opencl
