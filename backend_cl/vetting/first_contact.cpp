#include "vetting/first_contact.hpp"

#include "checksum.hpp"
#include "fusion/hooks.hpp"
#include "runtime/cl_kernel.hpp"
#include "vetting/miniature.hpp"
#include "vetting/races.hpp"
#include "vetting/test_bench.hpp"

namespace tandem::opencl {
namespace {

using Kind = DeviceVerdict::Kind;

/// It fails once no variant of some f32 product is right, without which a device is of little use.
constexpr const char* products_subject = "products";

/// A request that cannot be made smaller than this is not tried.
constexpr double most_tried_bytes = 256e6;

/// Whether a rounding error can grow, as at a tie or in a difference, into a few wrong elements.
bool can_magnify_rounding(const Request& request) {
    const bool is_product =
        std::holds_alternative<MatMul>(request.op) || std::holds_alternative<Conv>(request.op);
    return is_product ? !SplitEpilogue(request.epilogue).rest.empty()
                      : traits_of(request.op).computes();
}

/// The step that a request's variants are those of.
Request main_step_of(const Request& request, std::optional<HostRequest>& host) {
    const auto* fused = std::get_if<Fused>(&request.op);
    return fused != nullptr && !fused->hosts.empty()
               ? host.emplace(request, fused->hosts[0]).request()
               : request;
}

/// "conv by gemm 64x32x8/8x4, programs 1a2b3c4d5e6f7a8b". Variants with the same programs differ
/// only in their arguments.
std::string subject_of(Kernel& kernel, const Variant& variant, const Request& request) {
    std::vector<std::uint64_t> digests;
    for (const CLKernel* launch : launches_of(kernel)) {
        digests.push_back(launch->program_digest());
    }
    digests.erase(std::unique(digests.begin(), digests.end()), digests.end());
    return fmt::format("{} by {}, programs {:016x}", name_of(request.op),
                       variant.name.substr(0, variant.name.find(" split ")),
                       checksum({reinterpret_cast<const char*>(digests.data()),
                                 digests.size() * sizeof(digests[0])}));
}

}  // namespace

Backend& FirstContact::reference() {
    const std::scoped_lock lock(opening_);
    if (!reference_) {
        reference_ = open_reference_();
    }
    return *reference_;
}

void FirstContact::greet() {
    Verdicts& verdicts = context_.verdicts;
    const std::optional<Peak> peak =
        verdicts.trusts() ? std::nullopt : std::optional(Peak::of(context_));
    if (peak ? peak->prefers_mad() : !context_.tuning.has_fma) {
        context_.compiler.define_for_all("TANDEM_UNFUSED");
    }
    if (!peak) {
        return;
    }
    peak_ = peak->gflop_per_s();
    if (!peak->fma.passed && !peak->mad.passed) {
        fail(ErrorCode::device_failure, "{} gets the simplest sums wrong", context_.options.name);
    }
    if (is_named_) {
        return;
    }
    if (const auto products = verdicts.known(Kind::kernel, products_subject)) {
        fail(ErrorCode::device_failure, "{}", products->detail);
    }
    const DeviceInfo& cpu = reference().info();
    const DeviceVerdict race =
        verdicts.of(Kind::race,
                    fmt::format("the device against {} on {} threads of {}", cpu.target,
                                cpu.compute_units, cpu.name),
                    [&] { return race_cpu(context_.backend, reference(), peak_); });
    if (!race.passed) {
        fail(ErrorCode::device_failure, "{}", race.detail);
    }
}

bool FirstContact::has_won(const Variant& variant, const Request& request) {
    if (variant.race.empty()) {
        return true;
    }
    std::optional<HostRequest> host;
    const Request like = main_step_of(request, host);
    const auto race = [&] {
        return race_variants(context_, reference(), variant.race, like, peak_,
                             std::bind_front(&FirstContact::choose, this));
    };
    const std::string subject =
        fmt::format("{} on {} and {}{}", variant.race, like.inputs[0].dtype, like.inputs[1].dtype,
                    like.allows_coarse_products ? ", coarsely" : "");
    return context_.verdicts.of(Kind::race, subject, race).passed;
}

DeviceVerdict FirstContact::try_miniature(const Kernel& kernel, const std::string& variant,
                                          const Request& request) {
    const Miniature miniature(request, [&](const Request& smaller) {
        const auto* fused = std::get_if<Fused>(&smaller.op);
        const auto hooks = [&](NodeId host) { return can_hook(context_, *fused->steps, host); };
        return (fused == nullptr || fused->concatenates_in_place ||
                std::ranges::all_of(fused->hosts, hooks)) &&
               std::ranges::count(variants_for(context_, smaller), variant, &Variant::name) > 0;
    });
    const Request small = miniature.request();
    if (small.cost().bytes > most_tried_bytes) {
        return {.passed = true, .detail = "it is too large to try"};
    }
    TestBench bench(context_.backend, reference(), small);
    const Variants variants = variants_for(context_, bench.request());
    const auto same = std::ranges::find(variants, variant, &Variant::name);
    const int64_t mistakes = bench.mistakes_of(*same->build());
    const int64_t answers = bench.answers();
    const int64_t allowed = can_magnify_rounding(request) ? (answers + 496) / 512 : 0;
    return {.passed = mistakes <= allowed,
            .detail = mistakes <= allowed ? ""
                                          : fmt::format("{} gets {} of {} known answers wrong",
                                                        kernel.name(), mistakes, answers)};
}

/// A right answer to a small request does not vouch for a large one, but a wrong one is final.
bool FirstContact::is_right(Kernel& kernel, const Variant& variant, const Request& request) {
    Verdicts& verdicts = context_.verdicts;
    // A host is tried with its fused steps.
    if (verdicts.trusts() || request.fused_steps != nullptr || variant.name == stepwise_variant ||
        std::holds_alternative<Custom>(request.op)) {
        return true;
    }
    const std::string subject = subject_of(kernel, variant, request);
    const std::string sized = fmt::format("{}, size {}", subject, Miniature::size_class(request));
    // A plan's rehearsals come side by side, and many have the same programs.
    const std::unique_lock lock = verdicts.hold(sized);
    if (verdicts.known(Kind::kernel, subject)) {
        return false;
    }
    if (verdicts.known(Kind::kernel, sized)) {
        return true;
    }
    DeviceVerdict verdict = try_miniature(kernel, variant.name, request);
    verdict.subject = verdict.passed ? sized : subject;
    verdicts.record(verdict, true);
    return verdict.passed;
}

void FirstContact::give_up(const Request& request, const std::string& reason) {
    const std::string message = fmt::format("no OpenCL kernel for {} is right on {}: {}",
                                            name_of(request.op), context_.options.name, reason);
    if (!request.is_rehearsal && request.inputs[0].dtype == DType::f32 &&
        (std::holds_alternative<MatMul>(request.op) || std::holds_alternative<Conv>(request.op))) {
        context_.verdicts.record(
            {Kind::kernel, products_subject, false, message.substr(0, message.find('\n'))}, true);
    }
    throw KernelFault(is_named_ ? ErrorCode::device_failure : ErrorCode::unsupported, message);
}

KernelPtr FirstContact::choose(const Request& request, const Variants& variants) {
    std::string first_fault;
    std::string refusal;
    const auto note = [&](const std::string& fault) {
        first_fault = first_fault.empty() ? fault : first_fault;
    };
    const auto pass_over = [&](const Variant& variant, const Error& error) {
        const std::string subject = fmt::format("{} by {}", name_of(request.op), variant.name);
        context_.verdicts.record({Kind::kernel, subject, false, error.what()}, false);
        note(error.what());
    };
    for (const Variant& variant : variants) {
        try {
            if (!has_won(variant, request)) {
                continue;
            }
            KernelPtr kernel = variant.build();
            if (is_right(*kernel, variant, request)) {
                return kernel;
            }
            note(kernel->name() + " gets known answers wrong");
        } catch (const KernelFault& fault) {
            if (std::holds_alternative<Custom>(request.op)) {
                throw;
            }
            pass_over(variant, fault);
        } catch (const Error& error) {
            if (error.code() == ErrorCode::unsupported) {
                refusal = error.what();
            } else if (variant.is_unpromised && error.code() == ErrorCode::device_failure) {
                pass_over(variant, error);
            } else {
                throw;
            }
        }
    }
    if (!first_fault.empty()) {
        give_up(request, first_fault);
    }
    fail(ErrorCode::unsupported, "{}", refusal);
}

}  // namespace tandem::opencl
