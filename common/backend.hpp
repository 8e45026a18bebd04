// The interface between the API and a backend.
#pragma once

#include <string>
#include <tandem/device_info.hpp>

#include "buffer.hpp"
#include "epilogue.hpp"
#include "op.hpp"

namespace tandem {

/// The tensors of one run of a kernel. The output overlaps no input.
struct Arguments {
    std::span<const Place> inputs;
    Place output;
    Place workspace{};
};

/// An operator made ready for one set of types. It may be run from many threads at once.
class Kernel {
public:
    virtual ~Kernel() = default;

    /// The algorithm and its variant, for people.
    virtual std::string name() const = 0;

    virtual size_t workspace_bytes() const { return 0; }
    virtual int launches() const { return 1; }

    /// False for a constant input that the kernel has taken in, and no longer needs to be given.
    virtual bool reads(size_t /*input*/) const { return true; }

    /// Starts the work. It neither allocates tensors nor compiles.
    virtual void run(const Arguments& arguments) const = 0;
};

using KernelPtr = std::unique_ptr<Kernel>;

/// What a kernel is wanted for. `infer` has accepted the types, and the output is not empty.
struct Request {
    const Op& op;
    TensorTypes inputs;
    const TensorType& output;
    Epilogue epilogue{};
    std::span<const HostBufferPtr> constants{};  ///< By input; null or missing where it varies.
};

class Backend {
public:
    virtual ~Backend() = default;

    virtual const DeviceInfo& info() const = 0;

    /// Uninitialised memory.
    virtual BufferPtr allocate(size_t bytes) = 0;

    /// A buffer with these contents, which must not change. It may be the same buffer.
    virtual BufferPtr adopt(const HostBufferPtr& constant, DType dtype) = 0;

    /// Chooses an algorithm, packs constants and builds programs. To decline, it throws
    /// `ErrorCode::unsupported` with the reason.
    virtual KernelPtr prepare(const Request& request) = 0;

    /// Waits for all the work that has been started.
    virtual void finish() = 0;

    /// Prepares and runs an operator once, with a workspace of its own.
    void run_once(const Request& request, std::span<const Place> inputs, Place output);
    void run_once(const Kernel& kernel, std::span<const Place> inputs, Place output);
};

}  // namespace tandem
