// An image operator's attributes as lists of numbers, and back.
#include <algorithm>
#include <cmath>

#include "fail.hpp"
#include "image/ops.hpp"

namespace tandem {
namespace {

using namespace imaging;
using Numbers = std::vector<double>;

/// Calls `one(name, value)` for each pair of its arguments.
template <class One>
struct InPairs {
    One one;

    void operator()() const {}
    void operator()(const char* name, auto& value, auto&... rest) const {
        one(name, value);
        (*this)(rest...);
    }
};

/// Calls `visit` with each number of an attribute.
template <class Value>
void for_each_number(Value& value, const auto& visit) {
    if constexpr (std::is_same_v<Value, Extent>) {
        visit(value.height);
        visit(value.width);
    } else if constexpr (std::is_same_v<Value, Border>) {
        visit(value.mode);
        visit(value.value);
    } else if constexpr (std::ranges::range<Value>) {
        std::ranges::for_each(value, visit);
    } else {
        visit(value);
    }
}

template <class Value>
Value from_number(double number) {
    if constexpr (std::is_same_v<Value, float>) {
        return static_cast<float>(number);
    } else {
        constexpr double most =
            std::is_same_v<Value, Color>        ? static_cast<int>(Color::yuyv)
            : std::is_same_v<Value, BorderMode> ? static_cast<int>(BorderMode::reflect_101)
            : std::is_same_v<Value, Sampling>   ? static_cast<int>(Sampling::antialiased_cubic)
                                                : INT32_MAX;
        require(number <= most && number >= (std::is_enum_v<Value> ? 0 : -most), "it cannot be {}",
                number);
        return static_cast<Value>(static_cast<int64_t>(number));
    }
}

template <class Value>
void assign(Value& value, const Numbers& numbers) {
    if constexpr (requires { value.resize(0); }) {
        value.resize(numbers.size());
    }
    size_t next = 0;
    for_each_number(value, [&]<class Part>(Part& part) {
        require(next < numbers.size(), "it has too few values");
        part = from_number<Part>(numbers[next++]);
    });
    require(next == numbers.size(), "it has too many values");
}

template <size_t index = 0>
ImageOp::Kind kind_named(std::string_view name) {
    if constexpr (index == std::variant_size_v<ImageOp::Kind>) {
        fail(ErrorCode::unsupported, "there is no image operator \"{}\"", printable(name));
    } else {
        using Kind = std::variant_alternative_t<index, ImageOp::Kind>;
        return name == Kind::name() ? Kind{} : kind_named<index + 1>(name);
    }
}

}  // namespace

ImageOp::Attributes ImageOp::attributes() const {
    Attributes all;
    const auto add = [&](const char* name, auto& value) {
        Numbers& numbers = all.emplace_back(name, Numbers{}).second;
        for_each_number(value, [&](auto part) { numbers.push_back(static_cast<double>(part)); });
    };
    std::visit([&](auto op) { op.fields(InPairs<decltype(add)>{add}); }, kind);
    return all;
}

ImageOp ImageOp::from(std::string_view name, const Attributes& attributes) {
    ImageOp result{kind_named(name)};
    for (const auto& attribute : attributes) {
        bool known = false;
        const auto set = [&](const char* own, auto& value) {
            if (attribute.first == own) {
                in_context(own, [&] { assign(value, attribute.second); });
                known = true;
            }
        };
        std::visit([&](auto& op) { op.fields(InPairs<decltype(set)>{set}); }, result.kind);
        require(known, "{} has no attribute \"{}\"", name, printable(attribute.first));
    }
    return result;
}

}  // namespace tandem
