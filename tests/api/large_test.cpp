#include <numeric>

#include "support/fixtures.hpp"

namespace tandem::test {
namespace {

TANDEM_ON_EACH_BACKEND(Large);

/// Each element is its row plus its column, modulo 256.
TEST_P(Large, ATensorMayHaveOver2To32Elements) {
    constexpr int64_t rows = 65'600;
    constexpr int64_t columns = 65'536;
    // OpenCL promises only a quarter of its memory for one buffer.
    const std::uint64_t room = GetParam() == "cpu" ? 12'000'000'000 : 32'000'000'000;
    if (!full_run() || device().info().memory_bytes < room) {
        GTEST_SKIP() << "it needs a device of " << room << " bytes, and `make test-full`";
    }
    const auto counting = [](const Shape& shape) {
        std::vector<std::uint8_t> values(shape.count());
        std::iota(values.begin(), values.end(), 0);
        return Tensor::from(device(), shape, values);
    };
    const auto last_row = [](const Tensor& x) {
        return slice(x, {{0, -1}}).to_vector<std::uint8_t>();
    };
    const auto expected = [](int64_t count, int64_t first) {
        std::vector<std::uint8_t> values(count);
        std::iota(values.begin(), values.end(), static_cast<std::uint8_t>(first));
        return values;
    };
    const Tensor x = counting({rows, 1}) + counting({columns});
    EXPECT_TRUE(last_row(x) == expected(columns, rows - 1));
    EXPECT_TRUE(last_row(transpose(x)) == expected(rows, columns - 1));
    const Tensor flat = reshape(x, {-1});
    const Tensor place = Tensor::full(device(), {DType::i64, {1}}, rows * columns - 3);
    EXPECT_EQ(take(flat, place, 0).to_vector<std::uint8_t>(), expected(1, rows + columns - 4));
    EXPECT_EQ(max(flat).to_vector<std::uint8_t>(), expected(1, 255));

    const auto twice = [](const std::vector<Tensor>& in) { return std::vector{in[0] + in[0]}; };
    const Tensor doubled =
        Model::trace(twice, {x.type()}).compile(device(), {.allow_fallback = false}).run({x})[0];
    EXPECT_EQ(last_row(doubled).back(), static_cast<std::uint8_t>(2 * (rows + columns - 2)));
}

}  // namespace
}  // namespace tandem::test
