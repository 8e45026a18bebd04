// The interface between the API and a backend.
#pragma once

#include <functional>
#include <string>
#include <tandem/device_info.hpp>
#include <tandem/tuning.hpp>

#include "buffer.hpp"
#include "constant.hpp"
#include "graph.hpp"
#include "linked_steps.hpp"
#include "lru_cache.hpp"
#include "op_traits.hpp"

namespace tandem {

/// A queue of a backend's that times or records launches, in the place of its usual one.
struct SpecialQueue {};

/// The tensors of one run of a kernel. The output overlaps no input, but it may be the very input
/// that an operator updates.
struct Arguments {
    std::span<const Place> inputs;
    Place output;
    Place workspace{};
    const SpecialQueue* queue = nullptr;
    /// An i64 that starts as 0, which is a valid index. A kernel stores a bad index in it. Fused
    /// steps have one for each that checks its indices, in order.
    Place fault{};
    const Arguments* fused = nullptr;  ///< For a host in a Fused node, those of that node.
};

/// An operator made ready for one set of types. It may be run from many threads at once.
class Kernel {
public:
    virtual ~Kernel() = default;

    /// The algorithm and its variant, for people.
    virtual std::string name() const = 0;

    virtual size_t workspace_bytes() const { return 0; }
    virtual int launches() const { return 1; }

    /// How much further off its sums may be, if it does not add plain f32 products, as a factor of
    /// the magnitudes of a sum's own terms. The cross-check adds this to its bound.
    virtual double term_error() const { return 0; }

    /// False for a constant input that the kernel has taken in, and no longer needs to be given.
    virtual bool reads(size_t /*input*/) const { return true; }

    /// Visits the kernels that it is made of, or else itself.
    virtual void for_each_part(const std::function<void(Kernel&)>& visit) { visit(*this); }

    /// Starts the work. It neither allocates tensors nor compiles.
    virtual void run(const Arguments& arguments) const = 0;
};

using KernelPtr = std::unique_ptr<Kernel>;

class Timer {
public:
    virtual ~Timer() = default;

    /// Runs a kernel alone, waits for it, and gives its time.
    virtual double seconds_of(const Kernel& kernel, Arguments arguments) = 0;
};

/// What a kernel is wanted for. `infer` has accepted the types, and the output is not empty.
struct Request {
    const Op& op;
    TensorTypes inputs;
    const TensorType& output;
    Epilogue epilogue{};
    std::span<const ConstantPtr> constants{};  ///< By input; null or missing where it varies.
    /// A product of f32 may round its operands to 11 bits, and one of f16 may add runs of its terms
    /// in f16.
    bool allows_coarse_products = false;
    bool is_rehearsal = false;  ///< Only the kernel's programs are wanted, so nothing is packed.

    /// For a host in a Fused node: that node's steps, and which of them it is.
    const Graph* fused_steps = nullptr;
    NodeId host = 0;

    /// Without the epilogue's operands.
    TensorTypes own_inputs() const { return inputs.first(inputs.size() - operand_count(epilogue)); }

    Request with_inputs(TensorTypes others) const {
        Request changed = *this;
        changed.inputs = others;
        return changed;
    }

    ConstantPtr constant(size_t input) const {
        return input < constants.size() ? constants[input] : nullptr;
    }

    Cost cost() const { return cost_of(op, inputs, output); }
};

class Backend : public std::enable_shared_from_this<Backend> {
public:
    virtual ~Backend() = default;

    virtual const DeviceInfo& info() const = 0;

    /// Uninitialised memory.
    virtual BufferPtr allocate(size_t bytes) = 0;

    /// A buffer with these contents, which must not change. It may be the same buffer.
    virtual BufferPtr adopt(const HostBufferPtr& constant, DType dtype) = 0;

    /// Makes Fused nodes of the steps that it can run together. The graph's first inputs are
    /// `caches` KV caches, which are updated in place.
    virtual void fuse(Graph& /*graph*/, size_t /*caches*/) const {}

    /// Is told a plan's requests before any is prepared, so that it can tune them, with `reference`
    /// for the right results, and build their programs together.
    virtual void precompile(std::span<const Request> /*requests*/, const TuningOptions& /*tuning*/,
                            Backend& /*reference*/) {}

    /// Chooses an algorithm, packs constants and builds programs. To decline, it throws
    /// `ErrorCode::unsupported` with the reason.
    virtual KernelPtr prepare(const Request& request) = 0;

    /// Whether `link` ever gives any.
    virtual bool can_link() const { return false; }

    /// Launches for some of a plan's calls, in order. The calls' other buffers outlive those, but
    /// `variables` only stand in for buffers that differ from run to run.
    virtual Links link(std::span<const KernelCall> /*calls*/,
                       std::span<const BufferPtr> /*variables*/) {
        return {};
    }

    /// Is told that all the steps of a run have been started. Nothing else holds `new_outputs` yet.
    virtual void end_run(std::span<Buffer* const> /*inputs*/,
                         std::span<Buffer* const> /*new_outputs*/) {}

    /// All that its packed weights depend on, apart from their forms' names. If it is empty, they
    /// are not kept on disk.
    virtual std::string packing_key() const { return ""; }

    /// How many programs it has built from source.
    virtual int programs_built() const { return 0; }

    /// By the host's clock, unless the backend has a better one.
    virtual std::unique_ptr<Timer> make_timer();

    /// Waits for all the work that has been started.
    virtual void finish() = 0;

    /// Calls `body` with each number below `count`, on the threads that it has on the host.
    virtual void for_each(int64_t count, const std::function<void(int64_t)>& body) const;

    /// Whether a ConvPair of images with `k` channels is quicker than its two convolutions.
    virtual bool gains_by_conv_pair(int64_t /*k*/, const SlidingWindow& /*depthwise*/) const {
        return false;
    }

    /// Whether its convolutions are much faster if they can load four channels at a time.
    virtual bool loads_quads() const { return false; }

    /// Up to how many rows a Projection may have a norm or a gate, if it has kernels for those.
    virtual std::optional<int64_t> projection_rows() const { return std::nullopt; }

    /// Runs an operator with no epilogue, in a workspace of its own. If it has indices to check,
    /// this waits for it. The latest kernels are kept for calls like this one.
    void run_once(const Request& request, std::span<const Place> inputs, Place output);
    void run_once(const Kernel& kernel, std::span<const Place> inputs, Place output,
                  Place fault = {});

protected:
    /// For when `prepare` would now choose otherwise.
    void forget_kernels() { ++choices_; }

private:
    struct CachedKernel {
        Op op;
        std::vector<TensorType> inputs;
        int choices;
        KernelPtr kernel;
    };

    std::shared_ptr<const CachedKernel> kernel_for(const Request& request);

    std::atomic<int> choices_ = 0;  ///< How often they have changed.
    /// It is never waited for: its holder may have been left behind by a fork.
    std::mutex cache_in_use_;
    LruCache<CachedKernel> cache_{32};
};

}  // namespace tandem
