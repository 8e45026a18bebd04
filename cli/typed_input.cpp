#include "typed_input.hpp"

#include <charconv>
#include <cmath>
#include <regex>

#include "common.hpp"
#include "output.hpp"
#include "text.hpp"

namespace tandem::cli {
namespace {

std::vector<std::string> numbers_in(const std::string& text) {
    std::vector<std::string> words = split(lower_case(text), ",");
    for (std::string& word : words) {
        word.erase(word.find_last_not_of(' ') + 1).erase(0, word.find_first_not_of(" +"));
        word = word == "true" ? "1" : word == "false" ? "0" : word;
    }
    return words;
}

/// A tensor of one element, or none if the type cannot hold the number.
std::optional<Tensor> element_of(const Device& cpu, const std::string& word, DType dtype) {
    if (dtype <= DType::f64) {
        const double value = std::strtod(word.c_str(), nullptr);
        const Tensor rounded = cast(Tensor::from(cpu, {1}, {value}), dtype);
        const bool is_infinite = std::isinf(cast(rounded, DType::f64).to_vector<double>()[0]);
        return is_infinite == word.ends_with("inf") ? std::optional(rounded) : std::nullopt;
    }
    const auto read_as = [&](auto value) -> std::optional<Tensor> {
        const char* const end = word.data() + word.size();
        const auto [stop, error] = std::from_chars(word.data(), end, value);
        const Tensor exact = Tensor::from(cpu, {1}, {value});
        const Tensor narrow = cast(exact, dtype);
        const bool fits = stop == end && error == std::errc() &&
                          cast(narrow, exact.dtype()).to_vector<decltype(value)>()[0] == value;
        return fits ? std::optional(narrow) : std::nullopt;
    };
    return dtype == DType::u64 ? read_as(std::uint64_t{}) : read_as(std::int64_t{});
}

Shape shape_holding(std::int64_t count, const ValueInfo& input) {
    Shape shape;
    std::optional<int> last_open;
    for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>(1))) {
        last_open = dimension.extent ? last_open : shape.rank();
        shape.push_back(dimension.extent.value_or(1));
    }
    if (last_open && shape.count() > 0) {
        shape[*last_open] = count / shape.count();
    }
    if (shape.count() != count) {
        refuse(fmt::format("the input \"{}\" is {}, which {} number{} cannot fill",
                           printable(input.name), to_string(input), count, count == 1 ? "" : "s"));
    }
    return shape;
}

}  // namespace

bool is_typed(const std::string& text) {
    static const std::regex number(R"(-?(inf|nan|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?))");
    const auto is_number = [](const std::string& word) {
        constexpr size_t longest = 400;
        return word.size() <= longest && std::regex_match(word, number);
    };
    std::error_code ignored;
    const std::vector<std::string> words = numbers_in(text);
    return std::ssize(words) == std::ranges::count(text, ',') + 1 &&
           std::ranges::all_of(words, is_number) &&
           !std::filesystem::is_regular_file(os::path_of(text), ignored);
}

Tensor typed_input(const std::string& text, const ValueInfo& input) {
    const Device cpu = Device::open("cpu", {.threads = 1});
    std::vector<Tensor> elements;
    for (const std::string& word : numbers_in(text)) {
        const std::optional<Tensor> element = element_of(cpu, word, input.dtype);
        if (!element) {
            refuse(fmt::format("the input \"{}\" is {}, which cannot hold {}",
                               printable(input.name), to_string(input.dtype), word));
        }
        elements.push_back(*element);
    }
    const Shape shape = shape_holding(std::ssize(elements), input);
    return reshape(concat(elements, 0), shape);
}

}  // namespace tandem::cli
