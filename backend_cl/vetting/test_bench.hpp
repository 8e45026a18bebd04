#pragma once

#include "backend.hpp"

namespace tandem::opencl {

/// Scratch tensors with seeded values for one request, and the reference backend's results for
/// them. Candidates run only here, never on a user's tensors.
class TestBench {
public:
    TestBench(Backend& device, Backend& reference, const Request& request);

    /// The request, with scratch values for its constants.
    const Request& request() const { return request_; }

    /// Runs a kernel over poisoned results, and counts the elements that are not the reference's.
    int64_t mistakes_of(const Kernel& kernel);

    /// How many elements it has to get right.
    int64_t answers() const;

    /// The time of one run among several in a row, as a plan has them. It is taken by the host's
    /// clock, which counts the cost of launches and needs no profiling queue.
    double seconds_of(const Kernel& kernel, int runs);

private:
    /// One result: the output, or another that fused steps write.
    struct Answer {
        TensorType type;
        size_t place;             ///< In `places_`.
        bool is_updated = false;  ///< It is also an input.
        HostBufferPtr expected{};
    };

    void work_out_answers();
    int64_t mistakes_in(const Answer& answer, float tolerance) const;
    Arguments arguments_for(const Kernel& kernel);

    Backend& device_;
    Backend& reference_;
    std::vector<ConstantPtr> constants_;
    Request request_;
    std::vector<HostBufferPtr> values_;  ///< Of the inputs, and then the output.
    std::vector<BufferPtr> buffers_;
    std::vector<Place> places_;
    std::vector<Answer> answers_;
    BufferPtr faults_;
    BufferPtr workspace_;
    size_t workspace_bytes_ = 0;
};

}  // namespace tandem::opencl
