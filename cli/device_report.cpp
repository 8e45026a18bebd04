#include "device_report.hpp"

#include "array.hpp"
#include "common.hpp"
#include "json.hpp"

namespace tandem::cli {
namespace {

/// A message's first line, up to the first word that may be a path. A compiler's log, which follows
/// that line, may name the user's folders.
std::string without_paths(const std::string& message) {
    size_t end = message.find('\n');
    for (const char* start : {" /", "\"/", "'/", "=/", "~", "\\"}) {
        end = std::min(end, message.find(start));
    }
    return message.substr(0, end);
}

Json verdicts_of(const Device& device) {
    constexpr const char* kinds[] = {"kernel", "probe", "race"};
    Json list = Json::array();
    for (const DeviceVerdict& verdict : device.verdicts()) {
        if (!verdict.passed || verdict.kind != DeviceVerdict::Kind::kernel) {
            list.push_back({{"kind", kinds[static_cast<int>(verdict.kind)]},
                            {"subject", verdict.subject},
                            {"passed", verdict.passed},
                            {"detail", without_paths(verdict.detail)},
                            {"gflop_per_s", verdict.gflop_per_s}});
        }
    }
    return list;
}

struct Workload {
    std::string name;
    TensorType input;
    std::function<Tensor(const Tensor&)> function;
    Precision precision = Precision::f32;
};

/// A product takes a few milliseconds at the device's peak.
std::vector<Workload> workloads_for(double peak) {
    const auto scale = static_cast<int64_t>(std::clamp(peak / 200, 1.0, 64.0));
    const auto weights = [](const Shape& shape, DType dtype = DType::f32) {
        return test::upload(Device::open("cpu"), test::random(shape, dtype));
    };
    const Shape rows{256 * scale, 1024};
    std::vector<Workload> all;
    for (const Precision precision : {Precision::f32, Precision::f16}) {
        const std::string type = precision == Precision::f32 ? " in f32" : " in f16";
        all.push_back({"matmul" + type,
                       {DType::f32, rows},
                       [=](const Tensor& x) { return matmul(x, weights({1024, 1024})); },
                       precision});
        all.push_back({"conv" + type,
                       {DType::f32, {scale, 128, 40, 40}},
                       [=](const Tensor& x) {
                           return conv(x, weights({128, 128, 3, 3}), {}, {.pads = {1, 1, 1, 1}});
                       },
                       precision});
        all.push_back({"attention" + type,
                       {DType::f32, {scale, 8, 512, 64}},
                       [](const Tensor& x) { return attention(x, x, x); },
                       precision});
    }
    all.push_back({"matmul in int8", {DType::u8, rows}, [=](const Tensor& x) {
                       return matmul_integer(x, weights({1024, 1024}, DType::i8), {}, {});
                   }});
    all.push_back(
        {"relu in f32", {DType::f32, {scale, 1 << 20}}, [](const Tensor& x) { return relu(x); }});
    return all;
}

/// Of the workload's own step, without any casts and transposes round it.
Json speed_of(const Device& device, const Workload& workload, double peak) try {
    const auto function = [&](const std::vector<Tensor>& x) {
        return std::vector{workload.function(x[0])};
    };
    const Plan plan =
        Model::trace(function, {workload.input})
            .compile(device, {.precision = workload.precision, .allow_fallback = false});
    const Tensor input =
        test::upload(device, test::random(workload.input.shape, workload.input.dtype));
    std::vector<StepProfile> runs;
    while (runs.size() < 5) {
        runs.push_back(std::ranges::max(plan.profile({input}), {}, [](const StepProfile& each) {
            return each.step.operations;
        }));
    }
    std::ranges::sort(runs, {}, &StepProfile::ms);
    const StepProfile& median = runs[runs.size() / 2];
    const double speed = 1e-6 * median.step.operations / median.ms;
    return {{"work", workload.name},
            {"kernel", median.step.kernel},
            {"passed", check(plan, {input}).passed},
            {"gflop_per_s", speed},
            {"share_of_peak", speed / peak},
            {"gb_per_s", 1e-6 * median.step.bytes / median.ms}};
} catch (const Error& error) {
    return {{"work", workload.name}, {"passed", false}, {"failure", without_paths(error.what())}};
}

}  // namespace

std::string device_report(const Device& device, const std::vector<JUnitCase>& results) {
    Json failures = Json::object();
    Json skipped = Json::object();
    for (const JUnitCase& result : results) {
        if (!(result.failure + result.skipped).empty()) {
            (result.failure.empty() ? skipped : failures)[result.name] =
                without_paths(result.failure + result.skipped);
        }
    }
    double peak = 0;
    for (const DeviceVerdict& verdict : device.verdicts()) {
        const bool is_peak = verdict.subject == "fma" || verdict.subject == "mad";
        peak = std::max(peak, is_peak ? verdict.gflop_per_s : 0);
    }
    Json speeds = Json::array();
    for (const Workload& workload : workloads_for(peak)) {
        speeds.push_back(speed_of(device, workload, peak));
    }
    const auto is_right_kernel = [](const DeviceVerdict& verdict) {
        return verdict.passed && verdict.kind == DeviceVerdict::Kind::kernel;
    };
    return text_of({{"tandem", TANDEM_VERSION},
                    {"device", json_of(device.info())},
                    {"cases", results.size()},
                    {"failures", failures},
                    {"skipped", skipped},
                    {"right_kernels", std::ranges::count_if(device.verdicts(), is_right_kernel)},
                    {"verdicts", verdicts_of(device)},
                    {"peak_gflop_per_s", peak},
                    {"speeds", speeds}}) +
           "\n";
}

}  // namespace tandem::cli
