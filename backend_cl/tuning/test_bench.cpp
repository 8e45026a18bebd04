#include "tuning/test_bench.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "stopwatch.hpp"

namespace tandem::opencl {
namespace {

std::span<float> floats_of(const HostBuffer& buffer) {
    return {reinterpret_cast<float*>(buffer.data()), buffer.bytes().size() / sizeof(float)};
}

/// f32 values from -1 to 1. Every other type gets the bits of 0 or 1, which are safe as indices.
HostBufferPtr seeded_values(const TensorType& type, std::minstd_rand& random) {
    constexpr size_t period = 100'003;  // A prime, so that no two rows or tiles are alike.
    auto buffer = std::make_shared<HostBuffer>(type.bytes());
    const std::span<std::byte> bytes = buffer->bytes();
    const size_t size = size_of(type.dtype);
    const size_t fresh = std::min(bytes.size(), period * size);
    for (size_t at = 0; at < fresh; at += size) {
        const auto draw = static_cast<std::uint32_t>(random());
        const float real = static_cast<float>(draw) * 0x1p-30F - 1;
        const std::uint64_t bits =
            type.dtype == DType::f32 ? std::bit_cast<std::uint32_t>(real) : draw >> 30;
        std::memcpy(&bytes[at], &bits, size);
    }
    for (size_t at = fresh; at < bytes.size(); at += fresh) {
        buffer->write(at, bytes.first(std::min(fresh, bytes.size() - at)));
    }
    return buffer;
}

}  // namespace

TestBench::TestBench(Backend& device, Backend& reference, const Request& request)
    : device_(device),
      request_(request),
      output_(device.allocate(request.output.bytes())),
      expected_(request.output.bytes()),
      actual_(request.output.bytes()) {
    std::minstd_rand random;
    std::vector<HostBufferPtr> values;
    std::vector<Place> host_places;
    for (size_t i = 0; i < request.inputs.size(); ++i) {
        values.push_back(seeded_values(request.inputs[i], random));
        constants_.push_back(request.constant(i) ? values[i] : nullptr);
        inputs_.push_back(device.adopt(values[i], request.inputs[i].dtype));
        places_.push_back({inputs_[i].get()});
        host_places.push_back({values[i].get()});
    }
    request_.constants = constants_;
    reference.run_once(request_, host_places, {&expected_});
    for (const float value :
         request.output.dtype == DType::f32 ? floats_of(expected_) : std::span<float>()) {
        largest_ = std::isfinite(value) ? std::max(largest_, std::abs(value)) : largest_;
    }
}

Arguments TestBench::arguments_for(const Kernel& kernel) {
    if (const size_t bytes = kernel.workspace_bytes(); bytes > workspace_bytes_) {
        workspace_ = device_.allocate(bytes);
        workspace_bytes_ = bytes;
    }
    return {places_, {output_.get()}, {workspace_.get()}};
}

bool TestBench::is_right(const Kernel& kernel) {
    const Arguments arguments = arguments_for(kernel);
    // As f32 this is NaN. The workspace gets it too, or an earlier candidate's sums could pass.
    std::memset(actual_.data(), 0xff, actual_.bytes().size());
    output_->write(0, actual_.bytes());
    for (size_t at = 0; at < kernel.workspace_bytes(); at += actual_.bytes().size()) {
        workspace_->write(
            at, actual_.bytes().first(std::min(actual_.bytes().size(), workspace_bytes_ - at)));
    }
    kernel.run(arguments);
    output_->read(0, actual_.bytes());
    if (request_.output.dtype != DType::f32) {
        return std::ranges::equal(actual_.bytes(), expected_.bytes());
    }
    const float bound = 1e-4F * largest_;
    return std::ranges::equal(floats_of(actual_), floats_of(expected_),
                              [bound](float got, float wanted) {
                                  return std::abs(got - wanted) <= bound || got == wanted ||
                                         (std::isnan(got) && std::isnan(wanted));
                              });
}

double TestBench::seconds_of(const Kernel& kernel, int runs) {
    const Arguments arguments = arguments_for(kernel);
    device_.finish();
    const Stopwatch stopwatch;
    for (int run = 0; run < runs; ++run) {
        kernel.run(arguments);
    }
    device_.finish();
    return stopwatch.seconds() / runs;
}

}  // namespace tandem::opencl
