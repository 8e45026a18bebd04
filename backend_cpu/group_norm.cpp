// A GroupNorm reads its input twice: for the moments of each block of pixels, and to normalise it.
#include <cmath>

#include "epilogue_runner.hpp"

namespace tandem::cpu {
namespace {

class GroupNormKernel final : public Kernel {
public:
    GroupNormKernel(const Context& context, const Request& request)
        : context_(context),
          op_(std::get<GroupNorm>(request.op)),
          g_(GroupNorm::geometry(request.output.shape)),
          blocks_(ceil_div(g_.length, block_pixels)),
          epilogue_(context.isa, request, request.epilogue, g_.inner, TileSteps::none) {}

    std::string name() const override { return "group norm"; }

    /// Each block's three rows of moments, and then each image's rows of means and of factors.
    size_t workspace_bytes() const override {
        return sizeof(float) * g_.outer * (3 * blocks_ + 2) * g_.inner;
    }

    void run(const Arguments& arguments) const override {
        const auto for_each = [&](int64_t count, int64_t cost, auto body) {
            context_.threads.split(Window::flat(g_.outer * count), cost, [&](const Window& piece) {
                for (int64_t i = piece[0].start; i < piece[0].end; ++i) {
                    (this->*body)(arguments, i / count, i % count);
                }
            });
        };
        for_each(blocks_, block_pixels * g_.inner, &GroupNormKernel::measure);
        for_each(op_.groups, 16 * blocks_ * g_.inner / op_.groups, &GroupNormKernel::merge);
        for_each(blocks_, 2 * block_pixels * g_.inner, &GroupNormKernel::normalise);
    }

private:
    static constexpr int64_t block_pixels = 32;

    int64_t pixels_in(int64_t block) const {
        return std::min(block_pixels, g_.length - block * block_pixels);
    }

    float* moments_of(const Arguments& arguments, int64_t image, int64_t block) const {
        return address<float>(arguments.workspace) +
               (image * (3 * blocks_ + 2) + 3 * block) * g_.inner;
    }

    void measure(const Arguments& arguments, int64_t image, int64_t block) const {
        const int64_t pixel = image * g_.length + block * block_pixels;
        context_.isa.column_moments({address<float>(arguments.inputs[0]) + pixel * g_.inner,
                                     moments_of(arguments, image, block), pixels_in(block),
                                     g_.inner});
    }

    /// The sums are about the group's first estimate, which is as good as any in doubles.
    void merge(const Arguments& arguments, int64_t image, int64_t group) const {
        const int64_t channels = g_.inner / op_.groups;
        const double origin = moments_of(arguments, image, 0)[group * channels];
        double total = 0;
        double squares = 0;
        for (int64_t block = 0; block < blocks_; ++block) {
            const auto pixels = static_cast<double>(pixels_in(block));
            const float* own = moments_of(arguments, image, block) + group * channels;
            for (int64_t channel = 0; channel < channels; ++channel, ++own) {
                const double shift = own[0] - origin;
                const double sum = own[g_.inner] + pixels * shift;
                total += sum;
                squares += own[2 * g_.inner] + shift * (own[g_.inner] + sum);
            }
        }
        const auto count = static_cast<double>(g_.length * channels);
        const double rest = total / count;
        const auto variance = static_cast<float>(std::max(squares / count - rest * rest, 0.0));
        float* means = moments_of(arguments, image, blocks_) + group * channels;
        std::fill_n(means, channels, static_cast<float>(origin + rest));
        std::fill_n(means + g_.inner, channels, 1 / std::sqrt(variance + op_.epsilon));
    }

    /// A few pixels at a time, which stay in the L1 cache.
    void normalise(const Arguments& arguments, int64_t image, int64_t block) const {
        const int64_t width = g_.inner;
        constexpr float nothing = -0.0F;
        const int64_t step = std::max<int64_t>(2048 / width, 1);
        const float* means = moments_of(arguments, image, blocks_);
        for (int64_t done = 0; done < pixels_in(block); done += step) {
            const int64_t pixel = image * g_.length + block * block_pixels + done;
            const int64_t rows = std::min(step, pixels_in(block) - done);
            const float* x = address<float>(arguments.inputs[0]) + pixel * width;
            float* y = address<float>(arguments.output) + pixel * width;
            context_.isa.affine({rows,
                                 width,
                                 {{x, width, false},
                                  {means, 0, false},
                                  {means + width, 0, false},
                                  {&nothing, 0, true}},
                                 y,
                                 width,
                                 -INFINITY,
                                 INFINITY});
            epilogue_.after_store(arguments, OutputBlock{pixel, rows, 0, width});
        }
    }

    Context context_;
    GroupNorm op_;
    ReduceGeometry g_;
    int64_t blocks_;  ///< In each image.
    EpilogueRunner epilogue_;
};

}  // namespace

KernelPtr prepare_op(const Context& context, const Request& request, const GroupNorm&) {
    return std::make_unique<GroupNormKernel>(context, request);
}

}  // namespace tandem::cpu
