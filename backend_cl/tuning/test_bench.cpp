#include "tuning/test_bench.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "tuning/tuning_clock.hpp"

namespace tandem::opencl {
namespace {

std::span<float> floats_of(const HostBuffer& buffer) {
    return {reinterpret_cast<float*>(buffer.data()), buffer.bytes().size() / sizeof(float)};
}

HostBufferPtr converted(Backend& host, const HostBufferPtr& values, const TensorType& type,
                        DType to) {
    if (to == type.dtype) {
        return values;
    }
    return Constant::derive(host, Cast{to}, {std::make_shared<Constant>(type, values)},
                            {to, type.shape})
        ->values();
}

/// Floats from -1 to 1, and any bytes for 8-bit integers. Every other type gets 0 or 1, which are
/// safe as indices.
HostBufferPtr seeded_values(Backend& host, const TensorType& type, std::minstd_rand& random) {
    constexpr size_t period = 100'003;  // A prime, so that no two rows or tiles are alike.
    auto drawn = std::make_shared<HostBuffer>(type.shape.count() * sizeof(float));
    const std::span<float> values = floats_of(*drawn);
    for (size_t i = 0; i < values.size(); ++i) {
        const float real = i < period ? static_cast<float>(random()) * 0x1p-30F - 1 : 0;
        values[i] = i >= period                    ? values[i - period]
                    : is_float(type.dtype)         ? real
                    : is_8_bit_integer(type.dtype) ? 128 * real
                                                   : real + 1;
    }
    return converted(host, drawn, {DType::f32, type.shape}, type.dtype);
}

/// A KV cache is timed when it is a quarter full, and is written at its start.
void set_if_position(const Request& request, size_t input, const HostBuffer& values) {
    const auto* attention = std::get_if<Attention>(&request.op);
    const bool updates = std::holds_alternative<UpdateRows>(request.op);
    if (input + 1 < request.inputs.size() || !(updates || (attention && attention->has_lengths))) {
        return;
    }
    const AttentionGeometry g = updates ? AttentionGeometry{} : attention->geometry(request.inputs);
    std::fill_n(reinterpret_cast<int64_t*>(values.data()), request.inputs[input].shape.count(),
                std::max(g.queries, g.keys / 4));
}

/// An activation that is near a tie may round to int8 either way.
float tie_tolerance(const Op& op) {
    const auto* fused = std::get_if<Projection>(&op);
    const auto* blocks = fused != nullptr ? fused->blocks() : std::get_if<BlockMatMul>(&op);
    return blocks != nullptr && blocks->format.int8_activations ? 2e-3F : 0;
}

/// Sums may differ in their order, and so 16-bit results in their last place.
float tolerance_of(DType dtype) {
    return dtype == DType::bf16  ? 0x1p-6F
           : dtype == DType::f16 ? 0x1p-9F
           : is_float(dtype)     ? 1e-4F
                                 : 0;
}

}  // namespace

TestBench::TestBench(Backend& device, Backend& reference, const Request& request)
    : device_(device),
      reference_(reference),
      request_(request),
      output_(device.allocate(request.output.bytes())),
      expected_(std::make_shared<HostBuffer>(request.output.bytes())),
      actual_(std::make_shared<HostBuffer>(request.output.bytes())) {
    std::minstd_rand random;
    std::vector<HostBufferPtr> values;
    std::vector<Place> host_places;
    for (size_t i = 0; i < request.inputs.size(); ++i) {
        values.push_back(seeded_values(reference, request.inputs[i], random));
        set_if_position(request, i, *values.back());
        constants_.push_back(request.constant(i)
                                 ? std::make_shared<Constant>(request.inputs[i], values[i])
                                 : nullptr);
        inputs_.push_back(device.adopt(values[i], request.inputs[i].dtype));
        places_.push_back({inputs_[i].get()});
        host_places.push_back({values[i].get()});
    }
    request_.constants = constants_;
    reference.run_once(*reference.prepare(request_), host_places, {expected_.get()});
    if (!is_float(request.output.dtype)) {
        return;
    }
    expected_ = converted(reference, expected_, request.output, DType::f32);
    for (const float value : floats_of(*expected_)) {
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
    // As a float this is NaN. The workspace gets it too, or an earlier candidate's sums could pass.
    std::memset(actual_->data(), 0xff, actual_->bytes().size());
    output_->write(0, actual_->bytes());
    for (size_t at = 0; at < kernel.workspace_bytes(); at += actual_->bytes().size()) {
        workspace_->write(
            at, actual_->bytes().first(std::min(actual_->bytes().size(), workspace_bytes_ - at)));
    }
    kernel.run(arguments);
    output_->read(0, actual_->bytes());
    if (!is_float(request_.output.dtype)) {
        return std::ranges::equal(actual_->bytes(), expected_->bytes());
    }
    const float bound = (tolerance_of(request_.output.dtype) + tie_tolerance(request_.op) +
                         2 * static_cast<float>(kernel.term_error())) *
                        largest_;
    const HostBufferPtr actual = converted(reference_, actual_, request_.output, DType::f32);
    return std::ranges::equal(floats_of(*actual), floats_of(*expected_),
                              [bound](float got, float wanted) {
                                  return std::abs(got - wanted) <= bound || got == wanted ||
                                         (std::isnan(got) && std::isnan(wanted));
                              });
}

double TestBench::seconds_of(const Kernel& kernel, int runs) {
    const Arguments arguments = arguments_for(kernel);
    device_.finish();
    const Stopwatch stopwatch(tuning_clock);
    for (int run = 0; run < runs; ++run) {
        kernel.run(arguments);
    }
    device_.finish();
    return stopwatch.seconds() / runs;
}

}  // namespace tandem::opencl
