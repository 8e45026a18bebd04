#include <cmath>
#include <numeric>

#include "image/batch.hpp"

namespace tandem::image {
namespace {

/// With no sigma, OpenCV's short filters are in 256ths.
std::vector<float> gaussian_weights(int64_t size, double sigma) {
    static const std::vector<double> tables[] = {{256},
                                                 {64, 128, 64},
                                                 {16, 64, 96, 64, 16},
                                                 {8, 28, 56, 72, 56, 28, 8},
                                                 {4, 13, 30, 51, 60, 51, 30, 13, 4}};
    std::vector<double> weights;
    if (sigma == 0 && size <= 9) {
        weights = tables[size / 2];
    }
    const double spread = sigma > 0 ? sigma : 0.15 * static_cast<double>(size) + 0.35;
    while (std::ssize(weights) < size) {
        const int64_t distance = std::ssize(weights) - size / 2;
        weights.push_back(std::exp(-0.5 * std::pow(static_cast<double>(distance) / spread, 2)));
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    std::vector<float> shares;
    for (const double weight : weights) {
        shares.push_back(static_cast<float>(weight / total));
    }
    return shares;
}

/// The coefficients of (z - 1)^order (z + 1)^(size - 1 - order).
std::vector<float> sobel_weights(int64_t size, int order) {
    size = size == 1 && order > 0 ? 3 : size;
    require(order >= 0 && order < size, "a size of {} has no derivative of order {}", size, order);
    std::vector<float> weights{1};
    for (int64_t factor = 1; factor < size; ++factor) {
        weights.push_back(0);
        for (int64_t i = factor; i >= 0; --i) {
            weights[i] =
                (i > 0 ? weights[i - 1] : 0) + (factor <= order ? -weights[i] : weights[i]);
        }
    }
    return weights;
}

}  // namespace

Tensor gaussian_blur(const Tensor& image, Size size, double sigma, std::string_view border,
                     float value) {
    return in_context("gaussian_blur", [&] {
        require(sigma >= 0 && sigma < 1e6, "sigma cannot be {}", sigma);
        const int64_t reach = std::llrint(sigma * (image.dtype() == DType::u8 ? 6 : 8) + 1) | 1;
        const auto or_reach = [&](int64_t side) { return side == 0 && sigma > 0 ? reach : side; };
        const Extent window{or_reach(size.height), or_reach(size.width)};
        imaging::check_window(window);
        return run_on(image, imaging::Separable{gaussian_weights(window.height, sigma),
                                                gaussian_weights(window.width, sigma),
                                                border_of(border, value)});
    });
}

Tensor box_blur(const Tensor& image, Size size, std::string_view border, float value) {
    const auto flat = [](int64_t count) {
        return std::vector<float>(count, 1 / static_cast<float>(count));
    };
    return in_context("box_blur", [&] {
        imaging::check_window(extent_of(size));
        return run_on(image, imaging::Separable{flat(size.height), flat(size.width),
                                                border_of(border, value)});
    });
}

Tensor median_blur(const Tensor& image, int64_t size, std::string_view border, float value) {
    return in_context("median_blur", [&] {
        return run_on(image, imaging::Median{size, border_of(border, value)});
    });
}

Tensor filter2d(const Tensor& image, const Tensor& kernel, std::string_view border, float value) {
    return in_context("filter2d", [&] {
        require(kernel.shape().rank() == 2, "the kernel must be a matrix, not {}", kernel.shape());
        const Extent window{kernel.shape()[0], kernel.shape()[1]};
        imaging::check_window(window);
        const Tensor reals = kernel.dtype() == DType::f32
                                 ? kernel
                                 : cast(kernel.to(cpu_beside(kernel.device())), DType::f32);
        return run_on(image,
                      imaging::Filter{window, reals.to_vector<float>(), border_of(border, value)});
    });
}

Tensor sobel(const Tensor& image, int dx, int dy, int64_t size, std::string_view border,
             float value) {
    return in_context("sobel", [&] {
        imaging::check_window({size, size});
        require(size <= 31, "the size is at most 31, not {}", size);
        require(dx != 0 || dy != 0, "one of dx and dy must be above 0");
        return run_on(image, imaging::Separable{sobel_weights(size, dy), sobel_weights(size, dx),
                                                border_of(border, value), true});
    });
}

Tensor erode(const Tensor& image, Size size, std::string_view border, float value) {
    return in_context("erode", [&] {
        return run_on(image, imaging::Morphology{extent_of(size), false, border_of(border, value)});
    });
}

Tensor dilate(const Tensor& image, Size size, std::string_view border, float value) {
    return in_context("dilate", [&] {
        return run_on(image, imaging::Morphology{extent_of(size), true, border_of(border, value)});
    });
}

Tensor canny(const Tensor& image, float low, float high, bool l2) {
    if (low > high) {
        std::swap(low, high);
    }
    const auto strength = [&](float limit) { return l2 && limit > 0 ? limit * limit : limit; };
    return in_context("canny", [&] {
        return as_gray(run_on(run_on(image, imaging::MarkEdges{strength(low), strength(high), l2}),
                              imaging::LinkEdges{}));
    });
}

}  // namespace tandem::image
