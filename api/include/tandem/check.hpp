#pragma once

#include <filesystem>
#include <optional>
#include <tandem/plan.hpp>

namespace tandem {

struct CheckOptions {
    /// If either is set, every float's bound is atol + rtol |reference|, and not the arithmetic's.
    /// For an output, the reference is its largest value.
    std::optional<double> rtol{};
    std::optional<double> atol{};
    /// If it is set, the first step that fails is written there, as model.onnx with input_0.pb, ...
    std::filesystem::path reproducer{};
};

/// The element that is furthest outside its bound, or nearest to it.
struct WorstElement {
    std::vector<std::int64_t> index{};
    double actual = 0;
    double expected = 0;
};

/// Where a tensor is wrong, seen as a matrix with its last axis across and shrunk to a small grid.
struct ErrorMap {
    int columns = 0;
    std::vector<float> shares{};  ///< Row by row, the share of each cell's elements that are wrong.
};

/// One comparison: of a step of the plan, or of one of the model's outputs.
struct CheckStep {
    enum class Kind {
        step,
        unchecked,  ///< A step that fell back to the CPU, or a branch that was not taken. It counts
                    ///< as passed.
        output,
    };

    std::string name{};
    bool passed = false;
    /// For a step, the worst element's difference and bound. For an output, the largest difference
    /// over the largest value, or how many integers differ.
    double error = 0;
    double bound = 0;

    Kind kind = Kind::step;
    StepInfo info{};
    std::int64_t wrong = 0;  ///< Elements.
    WorstElement worst{};
    ErrorMap map{};  ///< Empty unless it failed.
    double device_ms = 0;
    double cpu_ms = 0;

    /// In a 16-bit plan, how far the result has come from that of the same steps in f32, as the
    /// Euclidean norm of the difference over that of the values.
    std::optional<double> drift{};

    /// It differs, but rounding alone could make it differ by as much as its values, or by any
    /// amount. So it has neither passed nor failed.
    bool inconclusive = false;

    bool failed() const { return !passed && !inconclusive; }
};

struct CheckReport {
    bool passed = false;  ///< No step has failed. Some may be unchecked or inconclusive.
    std::optional<std::string> first_failure{};  ///< The name of the first step that failed.
    std::vector<CheckStep> steps{};              ///< In the order they ran, and then the outputs.
    /// In a 16-bit plan, the first step that made an infinity where f32 has none.
    std::optional<std::string> first_overflow{};
    std::optional<std::filesystem::path> reproducer{};  ///< Its folder, if one was written.
    std::optional<std::string>
        reproducer_error{};  ///< Why a failure has none, if one was asked for.
};

/// Runs a plan a step at a time, and compares each step with the CPU's unfused operators on the
/// same inputs. Then compares the outputs with the unoptimised model's. Throws `device_failure` if
/// every step falls back to the CPU, since nothing would be checked.
TANDEM_API CheckReport check(const Plan& plan, const std::vector<Tensor>& inputs,
                             const CheckOptions& options = {});

/// What went wrong in a step, on several lines.
TANDEM_API std::string describe_failure(const CheckStep& step, const Device& device);

}  // namespace tandem
