#include "vetting/test_bench.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "vetting/miniature.hpp"
#include "vetting/seeded_inputs.hpp"
#include "vetting/tuning_clock.hpp"

namespace tandem::opencl {
namespace {

/// There is room for each step to report an index.
size_t fault_bytes(const Request& request) {
    return steps_of(request).nodes.size() * sizeof(int64_t);
}

/// As a share of the largest result. Sums may differ in their order, and so 16-bit values in their
/// last place. An activation that is near a tie may round to int8 either way.
float tolerance_of(const Request& request) {
    float tolerance = 1e-4F;
    for (const Node& node : steps_of(request).nodes) {
        const DType dtype = node.op ? node.type.dtype : DType::f32;
        tolerance = std::max(tolerance, dtype == DType::bf16  ? 0x1p-6F
                                        : dtype == DType::f16 ? 0x1p-9F
                                                              : 0);
    }
    const auto* fused = std::get_if<Projection>(&request.op);
    const auto* blocks = fused != nullptr ? fused->blocks() : std::get_if<BlockMatMul>(&request.op);
    return tolerance + (blocks != nullptr && blocks->format.int8_activations ? 2e-3F : 0);
}

/// As any float, these bytes are NaN.
void poison(Buffer& buffer, size_t bytes) {
    const std::vector piece(std::min(bytes, size_t{16} << 20), std::byte{0xff});
    for (size_t at = 0; at < bytes; at += piece.size()) {
        buffer.write(at, std::span(piece).first(std::min(piece.size(), bytes - at)));
    }
}

}  // namespace

TestBench::TestBench(Backend& device, Backend& reference, const Request& request)
    : device_(device),
      reference_(reference),
      request_(request),
      values_(seeded_inputs(reference, request)),
      faults_(device.allocate(fault_bytes(request))) {
    for (size_t i = 0; i < values_.size(); ++i) {
        const TensorType& type = request.inputs[i];
        constants_.push_back(request.constant(i) ? std::make_shared<Constant>(type, values_[i])
                                                 : nullptr);
        buffers_.push_back(device.adopt(values_[i], type.dtype));
    }
    request_.constants = constants_;
    values_.push_back(std::make_shared<HostBuffer>(request.output.bytes()));
    buffers_.push_back(device.allocate(request.output.bytes()));

    const Graph steps = steps_of(request);
    for (const NodeId id : steps.outputs) {
        const Node& node = steps.nodes[id];
        const size_t place = steps.input_count + answers_.size();
        const bool is_updated = place < request.inputs.size() && traits_of(*node.op).updates_input;
        if (is_updated) {
            values_[place] = values_[node.inputs[0]];
            buffers_[place] = buffers_[node.inputs[0]];
        }
        answers_.push_back({node.type, place, is_updated});
    }
    for (const BufferPtr& buffer : buffers_) {
        places_.push_back({buffer.get()});
    }
}

/// With no constants, the reference takes no short cuts such as Winograd's.
void TestBench::work_out_answers() {
    std::vector<Place> places;
    for (const HostBufferPtr& values : values_) {
        places.push_back({values.get()});
    }
    HostBuffer faults(fault_bytes(request_));
    reference_.run_once(
        *reference_.prepare({request_.op, request_.inputs, request_.output, request_.epilogue}),
        std::span(places).first(request_.inputs.size()), places.back(), {&faults});
    for (Answer& answer : answers_) {
        answer.expected = values_[answer.place];
    }
}

Arguments TestBench::arguments_for(const Kernel& kernel) {
    if (const size_t bytes = kernel.workspace_bytes(); bytes > workspace_bytes_) {
        workspace_ = device_.allocate(bytes);
        workspace_bytes_ = bytes;
    }
    return {std::span(places_).first(request_.inputs.size()),
            places_.back(),
            {workspace_.get()},
            nullptr,
            {faults_.get()}};
}

int64_t TestBench::answers() const {
    int64_t count = 0;
    for (const Answer& answer : answers_) {
        count += answer.type.shape.count();
    }
    return count;
}

int64_t TestBench::mistakes_in(const Answer& answer, float tolerance) const {
    const auto actual = std::make_shared<HostBuffer>(answer.type.bytes());
    buffers_[answer.place]->read(0, actual->bytes());
    int64_t mistakes = 0;
    if (!is_float(answer.type.dtype)) {
        const size_t size = size_of(answer.type.dtype);
        for (size_t at = 0; at < answer.type.bytes(); at += size) {
            mistakes += std::memcmp(actual->data() + at, answer.expected->data() + at, size) != 0;
        }
        return mistakes;
    }
    const HostBufferPtr got = converted(reference_, actual, answer.type, DType::f32);
    const HostBufferPtr wanted = converted(reference_, answer.expected, answer.type, DType::f32);
    float largest = 0x1p-6F;  // A smaller result is what is left of larger terms.
    for (const float value : floats_of(*wanted)) {
        largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
    }
    for (size_t i = 0; i < floats_of(*got).size(); ++i) {
        const float x = floats_of(*got)[i];
        const float y = floats_of(*wanted)[i];
        const bool agrees =
            std::abs(x - y) <= tolerance * largest || x == y || (std::isnan(x) && std::isnan(y));
        mistakes += agrees ? 0 : 1;
    }
    return mistakes;
}

int64_t TestBench::mistakes_of(const Kernel& kernel) {
    if (!answers_[0].expected) {
        work_out_answers();
    }
    const Arguments arguments = arguments_for(kernel);
    for (const Answer& answer : answers_) {
        poison(*buffers_[answer.place], answer.is_updated ? 0 : answer.type.bytes());
    }
    if (workspace_) {
        poison(*workspace_, kernel.workspace_bytes());  // An earlier candidate's sums could pass.
    }
    kernel.run(arguments);
    const float tolerance = tolerance_of(request_) + 2 * static_cast<float>(kernel.term_error());
    int64_t mistakes = 0;
    for (const Answer& answer : answers_) {
        mistakes += mistakes_in(answer, tolerance);
    }
    return mistakes;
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
