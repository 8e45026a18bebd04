#include "cpu_backend.hpp"

#include "buffer_pool.hpp"
#include "conversions.hpp"
#include "drivers.hpp"
#include "image/bands.hpp"
#include "machine.hpp"
#include "map_chain.hpp"
#include "operand_loader.hpp"
#include "os.hpp"
#include "pipeline.hpp"
#include "stepwise.hpp"
#include "widen.hpp"

namespace tandem::cpu {
namespace {

class CpuBackend final : public Backend {
public:
    CpuBackend(int threads, std::span<const IsaLevel> levels, std::vector<std::string> warnings)
        : threads_(threads),
          context_{*this, *levels.back().table, threads_, cache_sizes(), levels.back().feature} {
        ProcessorNames names = processor_names();
        info_ = {.id = "cpu",
                 .kind = DeviceKind::cpu,
                 .name = std::move(names.model),
                 .vendor = std::move(names.vendor),
                 .driver = "xsimd and oneTBB",
                 .target = context_.isa.name,
                 .compute_units = threads_.count(),
                 .memory_bytes = os::memory_bytes(),
                 .warnings = std::move(warnings)};
        for (const IsaLevel& level : levels) {
            info_.features.emplace_back(level.name);
        }
    }

    const DeviceInfo& info() const override { return info_; }

    std::string packing_key() const override {
        return fmt::format("{} {} {} {} {} {}", source_digest(), info_.name, info_.features.back(),
                           threads_.count(), cache_sizes().l1, cache_sizes().l2);
    }

    BufferPtr allocate(size_t bytes) override { return buffers_->allocate(bytes); }

    BufferPtr adopt(const HostBufferPtr& constant, DType dtype) override {
        if (reinterpret_cast<std::uintptr_t>(constant->data()) % size_of(dtype) == 0) {
            return constant;
        }
        BufferPtr aligned = allocate(constant->bytes().size());
        aligned->write(0, constant->bytes());
        return aligned;
    }

    void fuse(Graph& graph, size_t caches) const override {
        fuse_conversions(graph, caches);
        // A read may not move past the update of a cache in place.
        if (caches == 0) {
            fuse_operands(graph, threads_.count());
        }
    }

    KernelPtr prepare(const Request& request) override {
        if (computes_in_16_bits(request) && !takes_16_bits(request)) {
            return prepare_widened(*this, request);
        }
        return std::visit([&](const auto& op) { return choose(op, request); }, request.op);
    }

    void finish() override {}

    void for_each(int64_t count, const std::function<void(int64_t)>& body) const override {
        threads_.run(count, [&](int64_t task, int) { body(task); });
    }

    /// A larger K is cut into blocks, and is too much work for memory to matter.
    bool gains_by_conv_pair(int64_t k, const SlidingWindow& depthwise) const override {
        const int64_t middle =
            depthwise.batch * depthwise.y.input * depthwise.x.input * depthwise.input_channels;
        return k <= 256 && 4 * middle > context_.caches.l2 * threads_.count();
    }

private:
    /// Whether its kernel multiplies them as they are, or widens a little at a time in the cache.
    bool takes_16_bits(const Request& request) const {
        const bool is_native = context_.multiplies_natively(request.inputs[0].dtype);
        const Overloaded takes{
            [&](const MatMul&) { return is_native; },
            [&](const Conv& op) { return is_native || is_depthwise(op.geometry(request.inputs)); },
            [&](const Elementwise auto&) { return suits_chain(request); },
            []<class Other>(const Other&) {
                return one_of<Other, Attention, Fused, Norm, Softmax, Pool>;
            }};
        return std::visit(takes, request.op);
    }

    KernelPtr choose(const auto& op, const Request& request) const {
        return prepare_op(context_, request, op);
    }

    KernelPtr choose(const Elementwise auto&, const Request& request) const {
        const bool is_chain =
            computes_in_16_bits(request) || (!request.epilogue.empty() && suits_chain(request));
        return is_chain ? prepare_chain(context_, request) : prepare_elementwise(context_, request);
    }

    KernelPtr choose(const Rearrangement auto&, const Request& request) const {
        return prepare_copy(context_, regions_of(request), request.output.dtype);
    }

    KernelPtr choose(const MatMul&, const Request& request) const {
        return has_tiled_product(request.inputs[0].dtype) ? prepare_matmul(context_, request)
                                                          : prepare_plain_matmul(context_, request);
    }

    KernelPtr choose(const Gather&, const Request& request) const {
        return with_paged_table(context_, request, prepare_gather(context_, request));
    }

    KernelPtr choose(const ImageOp& op, const Request& request) const {
        return std::visit([&](const auto& kind) { return prepare_image(context_, request, kind); },
                          op.kind);
    }

    KernelPtr choose(const Custom&, const Request& request) const {
        return prepare_custom(request);
    }

    KernelPtr choose(const Fused&, const Request& request) const {
        if (KernelPtr kernel = prepare_loading(context_, request)) {
            return kernel;
        }
        if (KernelPtr kernel = prepare_conversions(context_, request)) {
            return kernel;
        }
        return prepare_stepwise(context_.backend, request, [&](const Request& step) {
            return context_.backend.prepare(step);
        });
    }

    KernelPtr choose(const Conv& op, const Request& request) const {
        const SlidingWindow geometry = op.geometry(request.inputs);
        if (im2col_wins(context_, request, geometry)) {
            return prepare_im2col_conv(context_, request, geometry);
        }
        if (op.options.layout == Layout::channels_first) {
            return prepare_through_channels_last(context_.backend, request);
        }
        return is_depthwise(geometry) && is_float(request.inputs[0].dtype)
                   ? prepare_depthwise(context_, request, geometry)
                   : prepare_conv(context_, request, geometry);
    }

    KernelPtr choose(const Pool&, const Request& request) const {
        return prepare_pool(context_, request);
    }

    std::shared_ptr<BufferPool> buffers_ = std::make_shared<BufferPool>();
    Threads threads_;
    Context context_;
    DeviceInfo info_;
};

}  // namespace

std::shared_ptr<Backend> open_backend(int threads, std::string_view highest_isa,
                                      std::vector<std::string> warnings) {
    return open_backend(threads, supported_levels(highest_isa), std::move(warnings));
}

std::shared_ptr<Backend> open_backend(int threads, std::span<const IsaLevel> levels,
                                      std::vector<std::string> warnings) {
    return std::make_shared<CpuBackend>(threads, levels, std::move(warnings));
}

}  // namespace tandem::cpu
