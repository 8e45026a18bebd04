// The commands that only look: devices and info.
#include <fmt/ranges.h>

#include <chrono>

#include "common.hpp"
#include "inputs.hpp"
#include "json.hpp"
#include "output.hpp"

namespace tandem::cli {
namespace {

const char* name_of(DeviceKind kind) {
    constexpr const char* names[] = {"CPU backend", "OpenCL CPU", "OpenCL GPU",
                                     "OpenCL accelerator"};
    return names[static_cast<int>(kind)];
}

using cli::json_of;

Json json_of(const ValueInfo& value) { return {{"name", value.name}, {"type", to_string(value)}}; }

Json json_of(const StepInfo& step) {
    return {{"name", step.name},     {"operators", step.operators},
            {"kernel", step.kernel}, {"output", to_string(step.output)},
            {"runs", step.runs},     {"fallback_reason", step.fallback_reason}};
}

template <class Item>
Json json_of(const std::vector<Item>& items) {
    Json list = Json::array();
    for (const Item& item : items) {
        list.push_back(json_of(item));
    }
    return list;
}

void print_values(const char* heading, const std::vector<ValueInfo>& values) {
    std::vector<std::vector<std::string>> rows;
    for (const ValueInfo& value : values) {
        rows.push_back({value.name, to_string(value)});
    }
    fmt::print("{}\n", heading);
    print_table(rows);
}

void print_model(const Model& model) {
    print_values("Inputs", model.inputs());
    print_values("Outputs", model.outputs());
    std::vector<std::string> counts;
    for (const auto& [name, count] : model.operator_counts()) {
        counts.push_back(fmt::format("{} x{}", name, count));
    }
    fmt::print("Operators\n  {}\n", fmt::join(counts, ", "));
}

void print_plan(const Device& device, const PlanInfo& plan) {
    std::vector<std::vector<std::string>> rows{
        {"step", "node", "operators", "kernel", "output", ""}};
    std::vector<std::vector<std::string>> fallbacks;
    for (const StepInfo& step : plan.steps) {
        const std::string number = std::to_string(rows.size());
        rows.push_back({number, step.name, fmt::format("{}", fmt::join(step.operators, " + ")),
                        step.kernel, to_string(step.output),
                        step.runs > 1 ? fmt::format("x{}", step.runs) : ""});
        if (!step.fallback_reason.empty()) {
            fallbacks.push_back({number, step.name, step.fallback_reason});
        }
    }
    fmt::print("Plan on {}\n", describe(device));
    print_table(rows);
    if (!fallbacks.empty()) {
        fmt::print("Steps that fall back to the CPU\n");
        print_table(fallbacks);
    }
    if (plan.recompiles_for) {
        fmt::print("It is compiled for each length of its cache: {}\n", *plan.recompiles_for);
    }
    if (plan.waits_at) {
        fmt::print(
            "The steps from node \"{}\" on depend on the data, and are compiled as it runs\n",
            printable(*plan.waits_at));
    }
    fmt::print("{} steps, {} launches, {} fallbacks; {} of weights, {} of workspace\n",
               plan.steps.size(), plan.launches, fallbacks.size(), megabytes(plan.constant_bytes),
               megabytes(plan.workspace_bytes));
}

/// It takes a run. Made-up inputs may not suit the model, or may never end its loop.
std::optional<PlanInfo> all_stages(const Plan& plan, const Model& model, const Options& options) {
    using Clock = std::chrono::steady_clock;
    const std::vector<Tensor> inputs =
        gather_inputs(model, plan.device(), options, Missing::make_up);
    if (options.inputs.size() >= model.inputs().size() && !options.inputs.empty()) {
        return plan.describe(inputs);
    }
    const auto deadline = Clock::now() + std::chrono::seconds(10);
    try {
        return plan.describe(inputs, {.cancelled = [&] {
                                 plan.device().finish();
                                 return Clock::now() > deadline;
                             }});
    } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_argument && error.code() != ErrorCode::cancelled) {
            throw;
        }
        fmt::print(stderr,
                   "tandem: note: only the first stage is shown, since with made-up inputs {}; "
                   "give yours with -i\n",
                   error.what());
        return std::nullopt;
    }
}

/// A language model whose caches are given no shapes shows the steps that make one token.
PlanInfo info_of(const Model& model, const Device& device, const Options& options) {
    const Plan plan = model.compile(device, options.compile);
    const NamedExtents extents(model.inputs(), options);
    const auto is_open_past = [&](const ValueInfo& input) {
        return input.name.starts_with("past") && input.shape && input.shape->size() == 4 &&
               !(*extents.applied(input).shape)[2].extent;
    };
    const auto shapes = static_cast<int64_t>(options.shapes.size());
    const int64_t pasts = std::ranges::count_if(model.inputs(), is_open_past);
    if (shapes < pasts) {
        return Decoder(plan, {.inputs = named_inputs(model, device, options)}).prepare();
    }
    PlanInfo info = plan.prepare(input_shapes(model, options));
    return info.waits_at ? all_stages(plan, model, options).value_or(info) : info;
}

/// A plan, or else why open shapes keep the model from having one.
std::variant<PlanInfo, std::string> plan_or_reason(const Model& model, const Device& device,
                                                   const Options& options) try {
    return info_of(model, device, options);
} catch (const OpenShape& open) {
    return open.what();
} catch (const Error& error) {
    const auto is_open = [](const ValueInfo& input) {
        return !input.shape || std::ranges::any_of(*input.shape, [](const Dimension& axis) {
            return !axis.extent;
        });
    };
    const bool was_guessed = options.shapes.empty() && options.dims.empty() &&
                             options.inputs.empty() && std::ranges::any_of(model.inputs(), is_open);
    if (!was_guessed || error.code() != ErrorCode::invalid_argument) {
        throw;
    }
    return fmt::format("with its open extents as 1, {}; give them with --dim or --shape",
                       error.what());
}

}  // namespace

ExitCode devices_command(const Options& options) {
    const DeviceList list = Device::list();
    std::optional<std::string> automatic;
    Options for_auto;
    for_auto.device = "auto";
    try {
        automatic = open_device(for_auto).info().id;
    } catch (const Error& error) {
        // The list is what it takes to put TANDEM_DEVICE right.
        fmt::print(stderr, "tandem: warning: {}\n", error.what());
    }
    if (options.json) {
        print_json({{"devices", json_of(list.devices)},
                    {"auto", automatic ? Json(*automatic) : Json()},
                    {"notes", list.notes}});
        return success;
    }
    for (const DeviceInfo& device : list.devices) {
        fmt::print("{:9} {}{}\n", device.id, device.name, device.id == automatic ? "  (auto)" : "");
        fmt::print("{:9} {}, {}; {}\n", "", name_of(device.kind), device.vendor, device.driver);
        fmt::print(
            "{:9} target {}, {} {}, {:.1f} GB; {}\n", "", device.target, device.compute_units,
            device.kind == DeviceKind::cpu ? "threads" : "compute units",
            static_cast<double>(device.memory_bytes) / 1e9, fmt::join(device.features, ", "));
    }
    for (const std::string& note : list.notes) {
        fmt::print("OpenCL: {}\n", note);
    }
    return success;
}

ExitCode info_command(const Options& options) {
    const Device device = open_device(options);
    const Model model = Model::load(options.model);
    if (!options.json) {
        print_model(model);  // First, since it shows what --shape would have to say.
    }
    const auto found = plan_or_reason(model, device, options);
    const auto* reason = std::get_if<std::string>(&found);
    const PlanInfo plan = reason != nullptr ? PlanInfo() : std::get<PlanInfo>(found);
    if (!options.json) {
        reason != nullptr ? fmt::print("No plan yet: {}\n", *reason) : print_plan(device, plan);
        return success;
    }
    print_json({{"inputs", json_of(model.inputs())},
                {"outputs", json_of(model.outputs())},
                {"operators", model.operator_counts()},
                {"metadata", model.metadata()},
                {"no_plan", reason != nullptr ? Json(*reason) : Json()},
                {"device", device.info().id},
                {"steps", json_of(plan.steps)},
                {"waits_at", plan.waits_at ? Json(*plan.waits_at) : Json()},
                {"recompiles_for", plan.recompiles_for ? Json(*plan.recompiles_for) : Json()},
                {"launches", plan.launches},
                {"constant_bytes", plan.constant_bytes},
                {"workspace_bytes", plan.workspace_bytes}});
    return success;
}

}  // namespace tandem::cli
