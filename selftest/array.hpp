// The tests' own arrays, which share no code with the library.
#pragma once

#include <functional>
#include <string>
#include <tandem/tandem.hpp>
#include <vector>

namespace tandem::test {

using std::int64_t;

/// Holds every value of every type exactly.
using Real = long double;

/// What an oracle gives to sin, cos and tan. MinGW's for long double are wrong for large angles.
#if defined(__MINGW32__)
using Angle = double;
#else
using Angle = Real;
#endif
using Index = std::vector<int64_t>;

inline constexpr Real nan = __builtin_nanl("");
inline constexpr Real inf = __builtin_infl();

struct Array {
    Shape shape;
    std::vector<Real> values;
    DType dtype = DType::f32;

    /// The index may have more axes than the array, and broadcasts.
    Real at(const Index& index) const { return values.at(place_of(index)); }
    int64_t place_of(const Index& index) const;
};

/// Calls `visit` with each index of a shape, in row-major order.
void for_each_index(const Shape& shape, const std::function<void(const Index&)>& visit);

Array generate(const Shape& shape, DType dtype, const std::function<Real(const Index&)>& value);

/// Seeded, and different on each call. Floats are from -1 to 1, and integers span their type.
Array random(const Shape& shape, DType dtype = DType::f32);

/// Makes `random` begin its values again, so that a case is the same whatever ran before it.
void restart_random();

/// first, first + 1, ...
Array counting(const Shape& shape, Real first = 0, DType dtype = DType::f32);

Real lowest(DType dtype);
Real highest(DType dtype);

Tensor upload(const Device& device, const Array& array);
Array download(const Tensor& tensor);

/// |actual - expected| may be `relative` of the expected value, plus `absolute`, plus `of_largest`
/// of the largest finite expected value. NaN and infinity must match.
struct Tolerance {
    Real relative = 0;
    Real absolute = 0;
    Real of_largest = 0;
};

/// A description of the first difference, or nothing.
std::string difference(const Array& actual, const Array& expected, const Tolerance& tolerance = {});

}  // namespace tandem::test
