#pragma once

#include "broadcast.hpp"
#include "operators/definitions.hpp"

namespace tandem::opencl {

/// Unary, Binary, Where and Cast, with broadcasting. A work-item takes sixteen bytes. Floats may
/// go on through an epilogue.
class CLElementwiseKernel : public CLKernel {
public:
    CLElementwiseKernel(CLContext& context, const Request& request);

    int launches() const override;

protected:
    /// `program` has the formula. The layout of the tensors is added here.
    CLElementwiseKernel(CLContext& context, const Request& request, CLProgram program);

private:
    /// The elements that a work-item takes.
    int64_t lanes_for(const Request& request) const;

    void run(const Window& window, const CLQueue& queue, const Arguments& arguments) const override;

    Broadcast broadcast_;
    std::vector<DType> input_types_;
    DType output_type_;
    cl_float2 parameters_{};
    std::optional<SplitEpilogue> chain_;
    cl_long columns_;
};

enum class BitwiseOperation { bitwise_and, bitwise_or, bitwise_xor, bitwise_not };

/// AND, OR, XOR and NOT of any integer type or bool, on whole words whatever the element's size.
class CLBitwiseKernel final : public CLElementwiseKernel {
public:
    CLBitwiseKernel(CLContext& context, const Request& request, BitwiseOperation operation);

private:
    static CLProgram program_for(const Request& request, BitwiseOperation operation);
};

}  // namespace tandem::opencl
