#pragma once

#include "operators/variants.hpp"

namespace tandem::opencl {

/// Lets a kernel be used only once it has given known answers on this device and driver.
///
/// What is tried is the very programs that were chosen, on a miniature of their request, against
/// the CPU backend. So it builds little or nothing that the plan does not need.
class FirstContact {
public:
    using OpenReference = std::function<std::shared_ptr<Backend>()>;

    /// Where no variant is right, a device that was named gives an error, and any other declines.
    FirstContact(CLContext& context, OpenReference open_reference, bool is_named)
        : context_(context), open_reference_(std::move(open_reference)), is_named_(is_named) {}

    /// Chooses between `fma` and `mad`, before any other program is built. Throws if the device
    /// cannot be used, or if it was not named and the CPU would do better.
    void greet();

    /// Builds the first variant that is right, and that has won its race if it has one.
    KernelPtr choose(const Request& request, const Variants& variants);

private:
    Backend& reference();
    bool has_won(const Variant& variant, const Request& request);
    bool is_right(Kernel& kernel, const Variant& variant, const Request& request);
    DeviceVerdict try_miniature(const Kernel& kernel, const std::string& variant,
                                const Request& request);
    [[noreturn]] void give_up(const Request& request, const std::string& reason);

    CLContext& context_;
    OpenReference open_reference_;
    bool is_named_;
    double peak_ = 0;  ///< In GFLOP/s.
    Mutex opening_;
    std::shared_ptr<Backend> reference_;
};

}  // namespace tandem::opencl
