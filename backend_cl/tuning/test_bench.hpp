#pragma once

#include "backend.hpp"

namespace tandem::opencl {

/// Scratch tensors with seeded values for one request, and the reference backend's result for them.
/// Candidates run only here, never on a user's tensors.
class TestBench {
public:
    TestBench(Backend& device, Backend& reference, const Request& request);

    /// The request, with scratch values for its constants.
    const Request& request() const { return request_; }

    /// Runs a kernel over a poisoned output, and compares every element.
    bool is_right(const Kernel& kernel);

    /// The time of one run among several in a row, as a plan has them. It is taken by the host's
    /// clock, which counts the cost of launches and needs no profiling queue.
    double seconds_of(const Kernel& kernel, int runs);

private:
    Arguments arguments_for(const Kernel& kernel);

    Backend& device_;
    Backend& reference_;
    std::vector<ConstantPtr> constants_;
    Request request_;
    std::vector<BufferPtr> inputs_;
    std::vector<Place> places_;
    BufferPtr output_;
    BufferPtr workspace_;
    size_t workspace_bytes_ = 0;
    HostBufferPtr expected_;  ///< As f32, if it is any float.
    HostBufferPtr actual_;
    float largest_ = 0;  ///< Of the finite expected values, if they are f32.
};

}  // namespace tandem::opencl
