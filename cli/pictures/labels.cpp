#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>
#include <regex>
#include <sstream>

#include "pictures.hpp"

namespace tandem::pictures {
namespace {

/// The sum may be as far off as bf16 leaves it.
bool are_probabilities(std::span<const float> scores) {
    return std::ranges::all_of(scores, [](float score) { return score >= 0 && score <= 1; }) &&
           std::abs(std::accumulate(scores.begin(), scores.end(), 0.0) - 1) < 1e-2;
}

}  // namespace

std::vector<std::string> read_labels(const std::filesystem::path& path) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    std::ostringstream contents;
    contents << std::ifstream(path, std::ios::binary).rdbuf();
    std::istringstream file(std::regex_replace(contents.str(), std::regex("\r\n?"), "\n"));
    std::vector<std::string> labels;
    for (std::string line; std::getline(file, line);) {
        if (line.find('\0') != std::string::npos) {
            throw Error(ErrorCode::bad_file,
                        path.string() + ": labels must be UTF-8 text, not UTF-16 or binary");
        }
        if (labels.empty() && line.starts_with(byte_order_mark)) {
            line.erase(0, byte_order_mark.size());
        }
        labels.push_back(line.erase(line.find_last_not_of(" \t") + 1));
    }
    while (!labels.empty() && labels.back().empty()) {
        labels.pop_back();
    }
    if (labels.empty()) {
        throw Error(ErrorCode::bad_file, path.string() + ": it cannot be read, or has no labels");
    }
    return labels;
}

std::vector<std::vector<Guess>> top_guesses(const Tensor& scores, size_t count,
                                            const std::vector<std::string>& labels) {
    const Shape& shape = scores.shape();
    if (shape.count() == 0) {
        return {};
    }
    const std::int64_t rows = shape.rank() > 1 ? shape[0] : 1;
    const auto classes = static_cast<size_t>(shape.count() / rows);
    if (!labels.empty() && labels.size() != classes) {
        throw Error(ErrorCode::invalid_argument,
                    fmt::format("there are {} labels, but the output {} has {} classes",
                                labels.size(), to_string(shape), classes));
    }
    const Tensor matrix =
        cast(reshape(scores.to(Device::open("cpu", {.threads = 1})), {rows, -1}), DType::f32);
    const std::vector<float> raw = matrix.to_vector<float>();
    const std::vector<float> softened = softmax(matrix).to_vector<float>();

    std::vector<std::vector<Guess>> guesses;
    for (size_t first = 0; first < raw.size(); first += classes) {
        const auto row = std::span(raw).subspan(first, classes);
        const auto rank_of = [&](size_t index) {
            return std::isnan(row[index]) ? INFINITY : row[index];
        };
        std::vector<size_t> order(classes);
        std::iota(order.begin(), order.end(), 0);
        std::stable_sort(order.begin(), order.end(),
                         [&](size_t a, size_t b) { return rank_of(a) > rank_of(b); });
        const std::vector<float>& shown = are_probabilities(row) ? raw : softened;
        guesses.emplace_back();
        for (const size_t index : std::span(order).first(std::min(count, classes))) {
            guesses.back().push_back(
                {index, shown[first + index],
                 labels.empty() ? fmt::format("class {}", index) : labels[index]});
        }
    }
    return guesses;
}

}  // namespace tandem::pictures
