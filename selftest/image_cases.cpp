#include "image_cases.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tandem::test {
namespace {

using Given = const Tensors&;
using At = const Index&;

const char* const borders[] = {"constant", "replicate", "reflect_101"};
constexpr float outside = 7;

/// The exact values, of which u8 may be either neighbour.
TestCase near(const Array& x, Operation operation, const Shape& shape,
              const std::function<Real(At)>& value) {
    const bool bytes = x.dtype == DType::u8;
    const auto stored = [&](At i) {
        return bytes ? std::clamp<Real>(std::rint(value(i)), 0, 255) : value(i);
    };
    return {{x},
            std::move(operation),
            generate(shape, x.dtype, stored),
            {.absolute = bytes ? 1 : 1e-4L}};
}

TestCase exactly(const Array& x, Operation operation, const Shape& shape, DType dtype,
                 const std::function<Real(At)>& value) {
    return {{x}, std::move(operation), generate(shape, dtype, value)};
}

Real pixel(const Array& x, At i, int64_t row, int64_t column, std::string_view border) {
    Index at{i[0], row, column, i[3]};
    for (const int axis : {1, 2}) {
        const int64_t last = x.shape[axis] - 1;
        while (at[axis] < 0 || at[axis] > last) {
            if (border == "constant") {
                return outside;
            }
            at[axis] = border == "replicate" || last == 0 ? std::clamp<int64_t>(at[axis], 0, last)
                       : at[axis] < 0                     ? -at[axis]
                                                          : 2 * last - at[axis];
        }
    }
    return x.at(at);
}

Real bilinear(const Array& x, At i, Real row, Real column, std::string_view border) {
    Real sum = 0;
    for (const Real y : {std::floor(row), std::floor(row) + 1}) {
        for (const Real at : {std::floor(column), std::floor(column) + 1}) {
            sum += (1 - std::abs(row - y)) * (1 - std::abs(column - at)) *
                   pixel(x, i, std::lrint(y), std::lrint(at), border);
        }
    }
    return sum;
}

Real stretched(const Array& x, At i, image::Size size) {
    return bilinear(x, i, (i[1] + 0.5L) * x.shape[1] / size.height - 0.5L,
                    (i[2] + 0.5L) * x.shape[2] / size.width - 0.5L, "replicate");
}

std::vector<Real> window_at(const Array& x, At i, image::Size size, std::string_view border) {
    std::vector<Real> values;
    for (int64_t y = -size.height / 2; y <= size.height / 2; ++y) {
        for (int64_t column = -size.width / 2; column <= size.width / 2; ++column) {
            values.push_back(pixel(x, i, i[1] + y, i[2] + column, border));
        }
    }
    return values;
}

Shape with_channels(Shape shape, int64_t channels) {
    shape[3] = channels;
    return shape;
}

/// Of the pixels that are not the darkest, the share that are no brighter than this one.
Real equalized(const Array& x, At i) {
    std::vector<Real> levels;
    for_each_index({x.shape[1], x.shape[2]},
                   [&](At j) { levels.push_back(x.at({i[0], j[0], j[1], i[3]})); });
    std::erase(levels, std::ranges::min(levels));
    const auto below = std::ranges::count_if(levels, [&](Real level) { return level <= x.at(i); });
    return levels.empty() ? x.at(i) : Real{255} * below / levels.size();
}

}  // namespace

TestCases recoloring(const Shape& shape, DType dtype) {
    const Array x = random(shape, dtype);
    const int64_t channels = shape[3];
    const char* from = channels == 1 ? "gray" : channels == 3 ? "bgr" : "bgra";
    const auto rgba = [&](At i, int64_t c) {
        return c == 3 && channels < 4 ? (dtype == DType::u8 ? 255 : 1)
                                      : x.at({i[0], i[1], i[2], c < 3 ? 2 - c : 3});
    };
    const auto to = [from](const char* color) {
        return [=](Given t) { return image::convert_color(t[0], from, color); };
    };
    return {
        exactly(x, to("rgb"), with_channels(shape, 3), dtype, [&](At i) { return rgba(i, i[3]); }),
        exactly(x, to("rgba"), with_channels(shape, 4), dtype, [&](At i) { return rgba(i, i[3]); }),
        near(x, to("gray"), with_channels(shape, 1), [&](At i) {
            return 0.299L * rgba(i, 0) + 0.587L * rgba(i, 1) + 0.114L * rgba(i, 2);
        })};
}

TestCases yuv_decoding(int64_t height, int64_t width) {
    TestCases test_cases;
    for (const std::string from : {"nv12", "nv21", "yuyv"}) {
        const bool packed = from == "yuyv";
        const Array x = random(
            packed ? Shape{2, height, width, 2} : Shape{2, height * 3 / 2, width, 1}, DType::u8);
        const char* standard = from == "nv12" ? "bt601" : "bt709";
        const Real red = from == "nv12" ? 0.299L : 0.2126L;
        const Real blue = from == "nv12" ? 0.114L : 0.0722L;
        const auto value = [&](At i) {
            const auto chroma = [&](int64_t side) {
                return (x.at({i[0], packed ? i[1] : height + i[1] / 2,
                              i[2] / 2 * 2 + (from == "nv21" ? 1 - side : side), 1}) -
                        128) *
                       255 / 112;
            };
            const Real y = std::max<Real>(x.at({i[0], i[1], i[2], 0}) - 16, 0) * 255 / 219;
            const Real r = y + (1 - red) * chroma(1);
            const Real b = y + (1 - blue) * chroma(0);
            return i[3] == 0 ? r : i[3] == 2 ? b : (y - red * r - blue * b) / (1 - red - blue);
        };
        test_cases.push_back(near(
            x, [=](Given t) { return image::convert_color(t[0], from, "rgb", standard); },
            {2, height, width, 3}, value));
    }
    return test_cases;
}

TestCases image_resizing(const Shape& shape, image::Size size, DType dtype) {
    const Array x = random(shape, dtype);
    const Shape result{shape[0], size.height, size.width, shape[3]};
    const auto by = [=](const char* mode) {
        return [=](Given t) { return image::resize(t[0], size, mode); };
    };
    TestCases test_cases{
        near(x, by("linear"), result, [&](At i) { return stretched(x, i, size); }),
        exactly(x, by("nearest"), result, dtype, [&](At i) {
            return x.at({i[0], i[1] * shape[1] / size.height, i[2] * shape[2] / size.width, i[3]});
        })};
    if (size.height <= shape[1] && size.width <= shape[2]) {
        const auto share = [&](At i, At j, int axis) {
            const Real step = Real(shape[axis]) / result[axis];
            return std::max<Real>(std::min<Real>(j[axis] + 1, (i[axis] + 1) * step) -
                                      std::max<Real>(j[axis], i[axis] * step),
                                  0) /
                   step;
        };
        test_cases.push_back(near(x, by("area"), result, [&](At i) {
            Real sum = 0;
            for_each_index({1, shape[1], shape[2]}, [&](At j) {
                sum += share(i, j, 1) * share(i, j, 2) * x.at({i[0], j[1], j[2], i[3]});
            });
            return sum;
        }));
    }
    return test_cases;
}

TestCases preprocessing(const Shape& shape, image::Size size) {
    const Array x = random(shape, DType::u8);
    const image::PreprocessOptions options{
        .source = "bgr", .mean = {0.25F, 0.5F, 0.75F}, .std = {0.5F}};
    const Array expected = generate({shape[0], 3, size.height, size.width}, DType::f32, [&](At i) {
        return (stretched(x, {i[0], i[2], i[3], 2 - i[1]}, size) / 255 - options.mean[i[1]]) * 2;
    });
    return known({x}, [=](Given t) { return image::preprocess(t[0], size, options); }, expected,
                 {.absolute = 1.001L / 255});
}

TestCases warping(const Shape& shape, DType dtype) {
    const Array x = random(shape, dtype);
    const Shape result{shape[0], 5, 70, shape[3]};
    TestCases test_cases;
    for (const char* border : borders) {
        const auto sheared = [=](Given t) {
            return image::warp_affine(t[0], {2, 1, -3, 0, 4, 2}, {5, 70}, "linear", border,
                                      outside);
        };
        test_cases.push_back(near(x, sheared, result, [&](At i) {
            return bilinear(x, i, (i[1] - 2) / 4.0L, (i[2] + 3 - (i[1] - 2) / 4.0L) / 2, border);
        }));
        const auto tilted = [=](Given t) {
            return image::warp_perspective(t[0], {1, 0, 0, 0, 1, 0, -0.01, 0, 1}, {5, 70}, "linear",
                                           border, outside);
        };
        test_cases.push_back(near(x, tilted, result, [&](At i) {
            return bilinear(x, i, i[1] / (1 + 0.01L * i[2]), i[2] / (1 + 0.01L * i[2]), border);
        }));
        const auto moved = [=](Given t) {
            return image::warp_affine(t[0], {1, 0, 2.25, 0, 1, -1}, {5, 70}, "nearest", border,
                                      outside);
        };
        test_cases.push_back(exactly(x, moved, result, dtype, [&](At i) {
            return pixel(x, i, i[1] + 1, i[2] - 2, border);
        }));
    }
    return test_cases;
}

TestCases linear_filtering(const Shape& shape, image::Size size, DType dtype) {
    const Array x = random(shape, dtype);
    const Array kernel = random({size.height, size.width});
    const auto count = static_cast<Real>(kernel.values.size());
    TestCases test_cases;
    for (const char* border : borders) {
        const auto weighed = [&](const std::vector<Real>& weights, image::Size window) {
            return [=, &x](At i) {
                return std::inner_product(weights.begin(), weights.end(),
                                          window_at(x, i, window, border).begin(), Real{0});
            };
        };
        test_cases.push_back(near(
            x, [=](Given t) { return image::box_blur(t[0], size, border, outside); }, shape,
            weighed(std::vector(kernel.values.size(), 1 / count), size)));
        test_cases.push_back(near(
            x, [=](Given t) { return image::gaussian_blur(t[0], {1, 5}, 0, border, outside); },
            shape, weighed({0.0625, 0.25, 0.375, 0.25, 0.0625}, {1, 5})));
        test_cases.push_back(near(
            x,
            [=](Given t) {
                return image::filter2d(t[0], upload(Device::open("cpu"), kernel), border, outside);
            },
            shape, weighed(kernel.values, size)));
        test_cases.push_back(exactly(
            x, [=](Given t) { return image::sobel(t[0], 1, 0, 3, border, outside); }, shape,
            dtype == DType::u8 ? DType::i16 : dtype, weighed({-1, 0, 1, -2, 0, 2, -1, 0, 1}, 3)));
        test_cases.back().tolerance.absolute = 1e-5;
    }
    return test_cases;
}

TestCases ranking(const Shape& shape, int64_t size, DType dtype) {
    Array x = random(shape, dtype);
    x.values.back() = dtype == DType::f32 ? nan : 0;
    TestCases test_cases;
    for (const char* border : borders) {
        const auto ranked = [&](int64_t rank) {
            return [=, &x](At i) {
                std::vector<Real> values = window_at(x, i, size, border);
                if (std::ranges::any_of(values, [](Real value) { return std::isnan(value); })) {
                    return nan;
                }
                std::ranges::sort(values);
                return values[rank];
            };
        };
        test_cases.push_back(exactly(
            x, [=](Given t) { return image::erode(t[0], size, border, outside); }, shape, dtype,
            ranked(0)));
        test_cases.push_back(exactly(
            x, [=](Given t) { return image::dilate(t[0], size, border, outside); }, shape, dtype,
            ranked(size * size - 1)));
        test_cases.push_back(exactly(
            x, [=](Given t) { return image::median_blur(t[0], size, border, outside); }, shape,
            dtype, ranked(size * size / 2)));
    }
    return test_cases;
}

TestCases edge_linking(int64_t height) {
    // A line of 10 on 0 has edges of strength 40 on each side. Only the first image's has a bright
    // foot.
    const Array x = generate({2, height, 300, 1}, DType::u8, [&](At i) {
        return i[2] != 9 ? 0 : i[0] == 0 && i[1] == height - 1 ? 16 : 10;
    });
    return {exactly(
        x, [](Given t) { return image::canny(t[0], 30, 55); }, x.shape, DType::u8,
        [](At i) { return i[0] == 0 && (i[2] == 8 || i[2] == 10) ? 255 : 0; })};
}

TestCases leveling(const Shape& shape, DType dtype) {
    const Array x = random(shape, dtype);
    const Array y = random(shape, dtype);
    const float level = dtype == DType::u8 ? 100.5F : 0.25F;
    const auto cut = [&](const char* kind, const std::function<Real(Real, bool)>& value) {
        return exactly(
            x, [=](Given t) { return image::threshold(t[0], level, 200, kind); }, shape, dtype,
            [&](At i) { return value(x.at(i), x.at(i) > level); });
    };
    const auto joined = [&](BinaryFunction function, const std::function<Real(Real, Real)>& value) {
        TestCase test_case = near(
            x, [=](Given t) { return function(t[0], t[1]); }, shape,
            [&](At i) { return value(x.at(i), y.at(i)); });
        test_case.inputs.push_back(y);
        test_case.tolerance.absolute = 1e-6;
        return test_case;
    };
    return {cut("binary", [](Real, bool above) { return above ? 200 : 0; }),
            cut("binary_inverse", [](Real, bool above) { return above ? 0 : 200; }),
            cut("to_zero", [](Real value, bool above) { return above ? value : 0; }),
            cut("to_zero_inverse", [](Real value, bool above) { return above ? 0 : value; }),
            joined(image::add, std::plus()),
            joined(image::subtract, std::minus()),
            joined(image::absdiff, [](Real a, Real b) { return std::abs(a - b); })};
}

TestCases counting_pixels(const Shape& shape, DType dtype) {
    const Array x = random(shape, dtype);
    const auto total = [&](int64_t image, int64_t channel, const Shape& part,
                           const std::function<Real(Real)>& term) {
        Real sum = 0;
        for_each_index(part, [&](At j) { sum += term(x.at({image, j[0], j[1], channel})); });
        return sum;
    };
    const float high = dtype == DType::u8 ? 200 : 0.75F;
    TestCases test_cases{exactly(
        x, [=](Given t) { return image::histogram(t[0], 7, 0, high); }, {shape[0], shape[3], 7},
        DType::i32,
        [&](At i) {
            return total(i[0], i[1], {shape[1], shape[2]},
                         [&](Real value) { return std::floor(value * 7 / high) == i[2] ? 1 : 0; });
        })};
    if (dtype == DType::u8) {
        const Array tables = random({shape[3], 256}, dtype);
        test_cases.push_back(
            {{x, tables},
             [](Given t) { return image::lookup(t[0], t[1]); },
             generate(shape, dtype, [&](At i) { return tables.at({i[3], std::lrint(x.at(i))}); })});
        test_cases.push_back(near(
            x, [](Given t) { return image::equalize(t[0]); }, shape,
            [&](At i) { return equalized(x, i); }));
        test_cases.push_back(exactly(
            x, [](Given t) { return image::integral(t[0]); },
            {shape[0], shape[1] + 1, shape[2] + 1, shape[3]}, DType::i32,
            [&](At i) { return total(i[0], i[3], {i[1], i[2]}, std::identity()); }));
    }
    return test_cases;
}

}  // namespace tandem::test
