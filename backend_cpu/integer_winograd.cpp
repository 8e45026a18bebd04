// 8-bit 3 x 3 convolution by Winograd's F(2x2, 3x3): a tile of 4 outputs from 16 products in place
// of 36. With the filter's transform doubled along each axis, every value is a whole number that
// fits i16, and the result is exactly four times the sum.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "packing.hpp"
#include "winograd.hpp"

namespace tandem::cpu {
namespace {

using std::int16_t;
using std::uint32_t;

constexpr int64_t points = 16;

/// With more, four times a sum might not fit i32.
constexpr int64_t most_exact_channels = INT32_MAX / (4 * 9 * 255 * 255);

constexpr int64_t most_tiles = 54;     ///< That are multiplied together.
constexpr int64_t most_outputs = 128;  ///< Channels for each task.

// Any processor has vectors of this size.
using Shorts __attribute__((vector_size(16))) = int16_t;
using Words __attribute__((vector_size(16))) = uint32_t;
using SignedWords __attribute__((vector_size(16))) = std::int32_t;
using Reals __attribute__((vector_size(16))) = float;

template <class Vector>
Vector vector_at(const void* from) {
    Vector value;
    std::memcpy(&value, from, sizeof(value));
    return value;
}

/// Applies a transform of a line to each column of a square, and then to each row.
template <int inputs, int outputs, class T>
[[gnu::always_inline]] inline void transform_square(auto read, auto transform, auto write) {
    std::array<std::array<T, outputs>, inputs> columns;
#pragma GCC unroll 4
    for (int x = 0; x < inputs; ++x) {
        columns[x] = transform([&](int y) { return read(y, x); });
    }
#pragma GCC unroll 4
    for (int y = 0; y < outputs; ++y) {
        const std::array<T, outputs> row = transform([&](int x) { return columns[x][y]; });
#pragma GCC unroll 4
        for (int x = 0; x < outputs; ++x) {
            write(y, x, row[x]);
        }
    }
}

/// No unit takes u8 weights as they are, so this is the one for pairs of i16.
const GemmMicroKernel& pair_kernel(const Context& context) {
    return context.micro_kernel(DType::u8, DType::u8);
}

/// The 16 planes of B, each packed as GemmBlock describes.
KernelPtr filter_transform(const Context& context, DType dtype, const SlidingWindow& conv) {
    return kernel_of("pack", [=, read = ByteReader(dtype)](const Arguments& arguments) {
        const int64_t inputs = conv.input_channels;
        const int64_t panel = pair_kernel(context).nr;
        const int64_t padded = round_up(conv.output_channels, context.isa.lanes);
        context.threads.run(ceil_div(padded, panel), [&](int64_t task, int) {
            const int64_t width = std::min(panel, padded - task * panel);
            int16_t* target = address<int16_t>(arguments.output) + task * panel * inputs;
            for (int64_t at = 0; at < width * inputs; ++at) {
                const int64_t output = task * panel + at / 2 % width;
                const int64_t filter = output * inputs + at / 2 / width * 2 + at % 2;
                transform_square<3, 4, int>(
                    [&](int y, int x) -> int {
                        const auto* weights = address<std::uint8_t>(arguments.inputs[0]);
                        return output < conv.output_channels
                                   ? read(weights[filter * 9 + y * 3 + x], 0)
                                   : 0;
                    },
                    [](auto g) {
                        return std::array{2 * g(0), g(0) + g(1) + g(2), g(0) - g(1) + g(2),
                                          2 * g(2)};
                    },
                    [&](int y, int x, int value) {
                        target[(y * 4 + x) * padded * inputs + at] = static_cast<int16_t>(value);
                    });
            }
        });
    });
}

/// A task is some channels of a band of one image's rows. Inputs: the widened images, and the
/// transformed filters.
class IntegerWinogradKernel final : public Kernel {
public:
    /// An epilogue's first step is the cast, which the output's transform does.
    IntegerWinogradKernel(const Context& context, const Request& request, const SlidingWindow& conv)
        : context_(context),
          micro_(pair_kernel(context)),
          conv_(conv),
          gives_floats_(!request.epilogue.empty()),
          epilogue_(context.isa, request, request.epilogue, conv.output_channels, TileSteps::none),
          across_(ceil_div(conv.x.output, 2)),
          down_(ceil_div(conv.y.output, 2)),
          bands_(ceil_div(down_, ceil_div(most_tiles / 2, across_) * 2)),
          blocks_(ceil_div(conv.output_channels, most_outputs)),
          zeros_(conv.input_channels) {
        const int64_t threads = context.threads.count();
        while (conv.batch * bands_ * blocks_ < threads &&
               blocks_ < ceil_div(conv.output_channels, 64)) {
            ++blocks_;
        }
        bands_ = std::clamp(ceil_div(threads, conv.batch * blocks_), bands_, down_);
    }

    std::string name() const override {
        return fmt::format("winograd {}{}", micro_.label, context_.isa.name);
    }

    size_t workspace_bytes() const override { return scratch_bytes() * context_.threads.count(); }

    void run(const Arguments& arguments) const override {
        context_.threads.run(conv_.batch * bands_ * blocks_, [&](int64_t task, int thread) {
            run_task(arguments, task, address(arguments.workspace + scratch_bytes() * thread));
        });
    }

private:
    // The planes are skewed, to keep them out of each other's cache sets.
    int64_t width() const {
        return round_up(largest_part(conv_.output_channels, micro_.nr, blocks_), 16);
    }
    int64_t input_plane() const { return most_tiles * conv_.input_channels + 32; }
    int64_t product_plane() const { return most_tiles * width() + 16; }
    size_t inputs_bytes() const { return aligned_size(points * input_plane() * 2); }
    size_t products_bytes() const { return points * product_plane() * 4; }
    size_t scratch_bytes() const {
        const int64_t pixels = 2 * ceil_div(down_, bands_) * conv_.x.output;
        return inputs_bytes() + products_bytes() + (epilogue_.narrows() ? pixels * width() * 4 : 0);
    }

    void run_task(const Arguments& arguments, int64_t task, std::byte* scratch) const {
        const int64_t image = task / (bands_ * blocks_);
        const auto [top, height] = partition(conv_.y.output, 2, task / blocks_ % bands_, bands_);
        const auto [column, columns] =
            partition(conv_.output_channels, micro_.nr, task % blocks_, blocks_);
        const OutputBlock block{(image * conv_.y.output + top) * conv_.x.output,
                                height * conv_.x.output, column, columns};
        auto* inputs = reinterpret_cast<int16_t*>(scratch);
        auto* products = reinterpret_cast<uint32_t*>(scratch + inputs_bytes());
        float* sums =
            epilogue_.narrows()
                ? reinterpret_cast<float*>(products + points * product_plane())
                : address<float>(arguments.output) + block.row * conv_.output_channels + column;
        const int64_t stride = epilogue_.narrows() ? columns : conv_.output_channels;

        const int64_t tiles = ceil_div(height, 2) * across_;
        for (int64_t part = 0, parts = ceil_div(tiles, most_tiles); part < parts; ++part) {
            const auto [first, count] = partition(tiles, micro_.mr, part, parts);
            for (int64_t i = 0; i < count; ++i) {
                transform_input(address<int16_t>(arguments.inputs[0]), image,
                                top + (first + i) / across_ * 2, (first + i) % across_ * 2,
                                inputs + i * conv_.input_channels);
            }
            multiply(inputs, address<KGroup>(arguments.inputs[1]), {0, count, column, columns},
                     products);
            for (int64_t i = 0; i < count; ++i) {
                const int64_t y = (first + i) / across_ * 2;
                const int64_t x = (first + i) % across_ * 2;
                transform_output(products + i * width(), sums + (y * conv_.x.output + x) * stride,
                                 stride, height - y, conv_.x.output - x, columns);
            }
        }
        epilogue_.after_store(arguments, block, sums);
    }

    void transform_input(const int16_t* images, int64_t image, int64_t top, int64_t left,
                         int16_t* planes) const {
        std::array<const int16_t*, points> pixels{};
        for (int point = 0; point < points; ++point) {
            const int64_t y = top + point / 4 - conv_.y.pad_start;
            const int64_t x = left + point % 4 - conv_.x.pad_start;
            const bool inside = y >= 0 && y < conv_.y.input && x >= 0 && x < conv_.x.input;
            pixels[point] = inside ? images + ((image * conv_.y.input + y) * conv_.x.input + x) *
                                                  conv_.input_channels
                                   : zeros_.data();
        }
        const int64_t plane = input_plane();
        for (int64_t c = 0, channels = conv_.input_channels; c < channels; c += 8) {
            transform_square<4, 4, Shorts>(
                [&](int y, int x) { return vector_at<Shorts>(pixels[y * 4 + x] + c); },
                [](auto d) {
                    return std::array<Shorts, 4>{d(0) - d(2), d(1) + d(2), d(2) - d(1),
                                                 d(1) - d(3)};
                },
                [&](int y, int x, Shorts value) {
                    std::memcpy(planes + (y * 4 + x) * plane + c, &value, sizeof(value));
                });
        }
    }

    void multiply(const int16_t* inputs, const KGroup* weights, const OutputBlock& block,
                  uint32_t* products) const {
        const int64_t pairs = conv_.input_channels / 2;
        const int64_t weight_plane = round_up(conv_.output_channels, context_.isa.lanes) * pairs;
        for (int64_t point = 0; point < points; ++point) {
            const KGroup* own = weights + point * weight_plane + block.column * pairs;
            micro_.run({.a = inputs + point * input_plane(),
                        .lda = pairs,
                        .b = own,
                        .c = products + point * product_plane(),
                        .ldc = width(),
                        .m = block.rows,
                        .n = block.columns,
                        .k = pairs,
                        .k_total = pairs,
                        .prefetch = own + weight_plane,
                        .prefetch_count = pairs * micro_.nr});
        }
    }

    /// Sums along the way may wrap round. Only `rows` and `pixels` from the tile's corner on exist.
    void transform_output(const uint32_t* planes, float* corner, int64_t stride, int64_t rows,
                          int64_t pixels, int64_t channels) const {
        const int64_t plane = product_plane();
        const int64_t line = conv_.x.output * stride;
        const bool floats = gives_floats_;
        for (int64_t c = 0; c < channels; c += 4) {
            transform_square<4, 2, Words>(
                [&](int y, int x) { return vector_at<Words>(planes + (y * 4 + x) * plane + c); },
                [](auto m) { return std::array<Words, 2>{m(0) + m(1) + m(2), m(1) - m(2) - m(3)}; },
                [&](int y, int x, Words fourfold) {
                    const SignedWords sum = SignedWords(fourfold) >> 2;
                    const Reals value = floats ? __builtin_convertvector(sum, Reals) : Reals(sum);
                    if (y < rows && x < pixels) {
                        std::memcpy(corner + y * line + x * stride + c, &value, sizeof(value));
                    }
                });
        }
    }

    Context context_;
    const GemmMicroKernel& micro_;
    SlidingWindow conv_;
    bool gives_floats_;
    EpilogueRunner epilogue_;
    int64_t across_;  ///< These two count tiles.
    int64_t down_;
    int64_t bands_;
    int64_t blocks_;
    std::vector<int16_t> zeros_;
};

}  // namespace

KernelPtr integer_winograd_kernel(const Context& context, const Request& request,
                                  const SlidingWindow& conv) {
    // Smaller images wait for their weights, which the transform makes larger.
    const bool wins = request.constant(1) && conv.y.output >= 10 && conv.x.output >= 10 &&
                      conv.input_channels >= 32 && conv.output_channels >= 32;
    if (!wins || !conv.suits_winograd() || conv.input_channels > most_exact_channels ||
        conv.input_channels % 8 != 0 || conv.output_channels % 4 != 0) {
        return nullptr;
    }
    const TensorType planes{
        DType::i16,
        {points, round_up(conv.output_channels, context.isa.lanes), conv.input_channels}};
    Pipeline pipeline(context.backend, request);
    Pipeline::Slots inputs = pipeline.inputs();
    inputs[0] = add_i16_widening(context, request, conv.input_channels, pipeline);
    inputs[1] = pipeline.pack("winograd pairs",
                              filter_transform(context, request.inputs[1].dtype, conv), 1, planes);
    pipeline.add_output(std::make_unique<IntegerWinogradKernel>(context, request, conv), inputs);
    return pipeline.finish();
}

}  // namespace tandem::cpu
