#pragma once

#include "shadow.hpp"
#include "step_check.hpp"
#include "step_numbers.hpp"

namespace tandem {

/// Takes a plan's steps as they come, and holds only the tensors of the one at hand.
class Checker {
public:
    Checker(const Target& target, const CheckOptions& options, CheckReport& report);

    void take(const Step& step, const StepInfo& info, const Arguments& arguments);

    /// The same, but of a step that a loop runs again and again the report keeps only its first
    /// failure, or else its worst pass.
    void take_once(const Step& step, const StepInfo& info, const Arguments& arguments);

    /// An output of linked launches must have the bits that the steps give one at a time.
    void compare_linked(const Tensor& alone, const Tensor& linked);

    /// Adds the first of those comparisons that failed, or else the last, if there has been any.
    void report_linked();

    StepNumbers numbers;

private:
    struct Launch {
        std::string name;
        std::function<double()> run;
        double term_error;
    };
    class FusedCheck;

    static bool is_worse(const CheckStep& step, const CheckStep& other);

    /// Later steps get the right values, so that each failure is its own.
    Verdict judge_step(const Task& task, const Arguments& arguments,
                       const std::vector<Tensor>& inputs, const Launch& launch);

    /// Each of the steps is judged in turn: an output as the fused launch leaves it, and any other
    /// by a kernel of its own, whose bits the launch has to reproduce. The worst stands for all.
    CheckStep judge_fused(const Task& task, const Arguments& arguments,
                          const std::vector<Tensor>& inputs, const Launch& launch);

    /// Takes the shadow of a 16-bit plan past a step.
    void follow(const Task& task, const Arguments& arguments, const std::vector<Tensor>& inputs,
                const std::string& name, Verdict& verdict);

    /// Constants come from the model, so that a fault in packing them shows too.
    std::vector<Tensor> inputs_of(const Task& task, const Arguments& arguments) const;

    /// What an earlier run left there must not stand in for work that is not done.
    void poison(Place workspace, size_t bytes);

    void write_reproducer(const Task& task, const std::vector<Tensor>& inputs,
                          const Tensor& expected);

    const Target& target_;
    const CheckOptions& options_;
    CheckReport& report_;
    std::unique_ptr<Timer> timer_;
    std::optional<Shadow> shadow_;
    std::vector<std::byte> poison_;
    std::optional<CheckStep> linked_;
};

}  // namespace tandem
