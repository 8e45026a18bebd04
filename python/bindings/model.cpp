// The Model and Plan classes.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/variant.h>

#include <chrono>

#include "bindings.hpp"

namespace tandem::python {
namespace {

constexpr const char* precisions[] = {"f32", "tf32", "f16", "bf16"};
constexpr const char* tuning_modes[] = {"off", "rapid", "normal", "exhaustive"};

using ExternalData = std::map<std::string, nb::bytes>;

/// `bytes` never change, so the model uses them in place.
Model from_bytes(const nb::bytes& onnx, const ExternalData& external_data) {
    const auto span_of = [](const nb::bytes& bytes) {
        return std::span(static_cast<const std::byte*>(bytes.data()), bytes.size());
    };
    const auto release = [](PyObject* held) {
        const nb::gil_scoped_acquire acquired;
        Py_DECREF(held);
    };
    ModelBytes bytes{.onnx = span_of(onnx),
                     .owner = {nb::make_tuple(onnx, external_data).release().ptr(), release}};
    for (const auto& [location, data] : external_data) {
        bytes.external_data[location] = span_of(data);
    }
    return unlocked([&] { return Model::from_bytes(bytes); });
}

nb::tuple state_of(const Model& model) {
    const ModelBytes bytes = unlocked([&] { return model.to_bytes(); });
    ExternalData external_data;
    for (const auto& [location, data] : bytes.external_data) {
        external_data[location] = nb::bytes(data.data(), data.size());
    }
    return nb::make_tuple(nb::bytes(bytes.onnx.data(), bytes.onnx.size()), external_data);
}

Model load(const std::filesystem::path& path) {
    require_file(path);
    return unlocked([&] { return Model::load(path); });
}

nb::object one_or_several(const nb::object& arrays) {
    const bool several = PyList_Check(arrays.ptr()) || PyTuple_Check(arrays.ptr());
    return several ? arrays : nb::make_tuple(arrays);
}

/// A dict of examples names the inputs, and the function takes them by those names.
Model trace(const nb::callable& function, const nb::args& examples) {
    const bool by_name =
        examples.size() == 1 &&
        nb::isinstance(examples[0], nb::module_::import_("collections.abc").attr("Mapping"));
    std::vector<std::string> names;
    for (const nb::handle name : by_name ? nb::object(examples[0]) : nb::tuple()) {
        names.emplace_back(nb::str(name).c_str());
    }
    std::vector<TensorType> types;
    for (const nb::handle example : by_name ? examples[0].attr("values")() : nb::object(examples)) {
        types.push_back(to_tensor(example).type());
    }
    const auto call = [&](const std::vector<Tensor>& inputs) {
        nb::dict named;
        for (size_t i = 0; i < names.size(); ++i) {
            named[names[i].c_str()] = nb::cast(inputs[i], nb::rv_policy::copy);
        }
        const nb::object results =
            by_name ? function(*nb::tuple(), **named) : function(*nb::cast(inputs));
        std::vector<Tensor> outputs;
        for (const nb::handle output : one_or_several(results)) {
            outputs.push_back(to_tensor(output));
        }
        return outputs;
    };
    return Model::trace(call, types, names);
}

nb::object listed(const nb::object& given, const std::vector<ValueInfo>& values, const char* role) {
    return PyList_Check(given.ptr())
               ? given
               : from_package("_arrays", "listed")(given, names_of(values), role);
}

template <class Value>
nb::object named_outputs(const Model& model, const std::vector<Value>& values) {
    return from_package("_outputs", "NamedOutputs")(values, names_of(model.outputs()));
}

nb::object call_in_trace(const Model& self, const nb::args& by_place, const nb::kwargs& by_name) {
    return named_outputs(self, self(to_inputs(self, by_place, by_name)));
}

/// Tuning can take minutes, so it heeds Ctrl-C.
bool heed_signals(const TuningProgress&) {
    const nb::gil_scoped_acquire acquired;
    if (PyErr_CheckSignals() != 0) {
        throw nb::python_error();
    }
    return true;
}

CompiledPlan compile(const Model& model, const DeviceLike& device, const std::string& precision,
                     bool allow_fallback, bool optimize, const std::string& tuning, double budget) {
    const NamedDevice target = to_device(device);
    const CompileOptions options{
        choose<Precision>(precision, "precision", precisions),
        allow_fallback,
        optimize,
        {choose<TuningMode>(tuning, "tuning", tuning_modes), budget, heed_signals}};
    return {unlocked([&] { return model.compile(target.device, options); }), model, target,
            options};
}

nb::tuple recipe_of(const CompiledPlan& plan) {
    const CompileOptions& options = plan.options;
    return nb::make_tuple(plan.model, plan.device, precisions[static_cast<int>(options.precision)],
                          options.allow_fallback, options.optimize,
                          tuning_modes[static_cast<int>(options.tuning.mode)],
                          options.tuning.budget_seconds);
}

void compile_again(CompiledPlan* plan, const nb::tuple& recipe) {
    new (plan) CompiledPlan(nb::cast<CompiledPlan>(nb::cpp_function(compile)(*recipe)));
}

/// A model's own input of that name comes first.
std::optional<std::uint64_t> take_seed(const Model& model, const nb::kwargs& by_name) {
    const auto has_it = [](const std::vector<ValueInfo>& inputs) {
        return std::ranges::count(inputs, "seed", &ValueInfo::name) > 0;
    };
    std::optional<std::uint64_t> seed;
    if (!by_name.empty() && !has_it(model.inputs()) && !has_it(model.optional_inputs()) &&
        !nb::try_cast(by_name.attr("pop")("seed", nb::none()), seed)) {
        refuse("seed must be a whole number from 0 to 2**64 - 1, or None");
    }
    return seed;
}

nb::object run(const CompiledPlan& self, const nb::args& by_place, Bytes memory_limit,
               Seconds timeout, const nb::kwargs& by_name) {
    RunOptions options = limits_of(self.plan.device(), memory_limit, timeout);
    options.seed = take_seed(self.model, by_name);
    const auto is_tensor = [](const ValueInfo& v) { return !v.is_sequence && !v.is_optional; };
    if (std::ranges::all_of(self.model.inputs(), is_tensor) &&
        std::ranges::all_of(self.model.outputs(), is_tensor)) {
        const std::vector<Tensor> inputs = to_inputs(self.model, by_place, by_name);
        return named_outputs(self.model, unlocked([&] { return self.plan.run(inputs, options); }));
    }
    const std::vector<AnyValue> inputs = to_values(self.model, by_place, by_name);
    return named_outputs(self.model,
                         unlocked([&] { return self.plan.run_values(inputs, options); }));
}

PlanInfo describe(const CompiledPlan& self, const nb::args& by_place, const nb::kwargs& by_name) {
    const std::vector<Tensor> inputs = to_inputs(self.model, by_place, by_name);
    return unlocked([&] { return self.plan.describe(inputs); });
}

nb::list profile(const CompiledPlan& self, const nb::args& by_place, const nb::kwargs& by_name) {
    const std::vector<Tensor> inputs = to_inputs(self.model, by_place, by_name);
    nb::list steps;
    for (const StepProfile& step : unlocked([&] { return self.plan.profile(inputs); })) {
        steps.append(nb::make_tuple(step.step, step.ms));
    }
    return steps;
}

void warm_up(const CompiledPlan& self, const nb::args& by_place, const nb::kwargs& by_name) {
    const std::vector<AnyValue> inputs = to_values(self.model, by_place, by_name);
    unlocked([&] { return self.plan.run_values(inputs, {.warm_up = true}); });
}

void run_into(const CompiledPlan& self, const Inputs& given, const Outputs& arrays,
              Bytes memory_limit, Seconds timeout) {
    const std::vector<Tensor> inputs = to_inputs(self.model, nb::make_tuple(given), nb::dict());
    std::vector<Tensor> outputs;
    for (const nb::handle array : one_or_several(listed(arrays, self.model.outputs(), "output"))) {
        outputs.push_back(to_output(array));
    }
    const RunOptions limits = limits_of(self.plan.device(), memory_limit, timeout);
    unlocked([&] { self.plan.run_into(inputs, outputs, limits); });
}

PlanInfo prepare(const CompiledPlan& self, const Shapes& given) {
    std::vector<Integers> shapes;
    if (!nb::try_cast(listed(given, self.model.inputs(), "input"), shapes)) {
        throw nb::type_error("shapes must be a list or a dict of sequences of whole numbers");
    }
    return unlocked([&] { return self.plan.prepare({shapes.begin(), shapes.end()}); });
}

auto declared_shape(const ValueInfo& value) {
    using Extent = std::optional<std::variant<std::int64_t, std::string>>;
    std::optional<std::vector<Extent>> shape;
    if (value.shape) {
        shape.emplace();
        for (const auto& [extent, name] : *value.shape) {
            shape->push_back(extent ? Extent(*extent) : name.empty() ? Extent() : Extent(name));
        }
    }
    return shape;
}

void bind_records(nb::module_& module) {
    bind_record<ValueInfo>(module, "ValueInfo", "An input or output, as the model declares it.")
        .def_ro("name", &ValueInfo::name)
        .def_prop_ro(
            "dtype",
            [](const ValueInfo& value) {
                return value.has_dtype ? std::optional(from_dtype(value.dtype)) : std::nullopt;
            },
            "None for an output that is declared by its name alone.")
        .def_prop_ro("shape", declared_shape,
                     "An open extent is its name or None. With an open rank, this is None.")
        .def_ro("is_sequence", &ValueInfo::is_sequence, "It is a list of such tensors.")
        .def_ro("is_optional", &ValueInfo::is_optional, "It may be None.");
    bind_record<StepInfo>(module, "StepInfo", "One kernel of a plan.")
        .def_ro("name", &StepInfo::name)
        .def_ro("nodes", &StepInfo::nodes, "Every node of the model whose work it does.")
        .def_ro("operators", &StepInfo::operators, "The main one, and then those fused into it.")
        .def_ro("kernel", &StepInfo::kernel)
        .def_ro("runs", &StepInfo::runs, "How often a loop ran it.")
        .def_ro("fallback_reason", &StepInfo::fallback_reason,
                "Why it runs on the CPU, if it does.");
    bind_record<PlanInfo>(module, "PlanInfo", "A plan as compiled for one set of input shapes.")
        .def_ro("steps", &PlanInfo::steps)
        .def_ro("launches", &PlanInfo::launches)
        .def_ro("workspace_bytes", &PlanInfo::workspace_bytes)
        .def_ro("constant_bytes", &PlanInfo::constant_bytes)
        .def_ro("waits_at", &PlanInfo::waits_at,
                "The first node whose steps depend on the data. `prepare` stops there.")
        .def_ro("recompiles_for", &PlanInfo::recompiles_for,
                "Why a language model is compiled for each length of its cache, if it is.");
}

}  // namespace

/// Signals are looked at ten times a second. A device only queues its steps, so with a timeout each
/// is waited for.
RunOptions limits_of(const Device& device, Bytes memory_limit, Seconds timeout) {
    using Clock = std::chrono::steady_clock;
    if (memory_limit == 0 || !(timeout.value_or(1) > 0)) {
        refuse("memory_limit and timeout must be above 0, or None");
    }
    const Clock::time_point start = Clock::now();
    return {memory_limit.value_or(0), [device, timeout, start, last = start]() mutable {
                if (timeout) {
                    device.finish();
                }
                const Clock::time_point now = Clock::now();
                if (now - last > std::chrono::milliseconds(100)) {
                    heed_signals({});
                    last = now;
                }
                return timeout && now - start > std::chrono::duration<double>(*timeout);
            }};
}

void bind_model(nb::module_& module) {
    bind_records(module);
    nb::class_<Model> model(module, "Model",
                            "A network and its weights, tied to no device. It pickles whole.");
    nb::class_<CompiledPlan> plan(
        module, "Plan",
        "A model compiled for a device. Many threads may run it. Unpickling compiles it again, for "
        "whatever the device's name means there.");

    model
        .def_static("load", load, "path"_a,
                    "Reads an ONNX file. Weights that are overwritten before a plan has read them "
                    "raise FileError.")
        .def_static("from_bytes", from_bytes, "onnx"_a, "external_data"_a = nb::dict(),
                    "Reads an ONNX file's contents, with those of its external data by location.")
        .def_static("trace", trace,
                    nb::sig("def trace(function: collections.abc.Callable[..., typing.Any], /, "
                            "*examples: tandem._types.Inputs) -> Model"),
                    "Records the operators that a function applies to tensors of the examples' "
                    "types. A dict of examples names them.")
        .def_prop_ro("inputs", [](const Model& self) { return self.inputs(); })
        .def_prop_ro(
            "optional_inputs", [](const Model& self) { return self.optional_inputs(); },
            "Those that have default values, and may be given by name.")
        .def_prop_ro("outputs", [](const Model& self) { return self.outputs(); })
        .def_prop_ro(
            "metadata", [](const Model& self) { return self.metadata(); },
            "The file's `metadata_props`, such as a detector's class names.")
        .def("__call__", call_in_trace,
             nb::sig("def __call__(self, /, *inputs: tandem._types.Inputs, **named: "
                     "tandem._types.ArrayLike) -> tandem._outputs.NamedOutputs"),
             "Within a function that is being traced, records this model.")
        .def("then", &Model::then, "next"_a,
             "This model, with its outputs as the inputs of another.")
        .def("operator_counts", &Model::operator_counts, "How many times it uses each operator.")
        .def("compile", compile, "device"_a = "auto", "precision"_a = "f32", nb::kw_only(),
             "allow_fallback"_a = true, "optimize"_a = true, "tuning"_a = "off",
             "tuning_seconds"_a = 0.0,
             "The precision may be 'f32', 'tf32', 'f16' or 'bf16', and tuning 'off', 'rapid', "
             "'normal' or 'exhaustive'.")
        .def("__getstate__", state_of)
        .def("__setstate__", [](Model* self, const nb::tuple& state) {
            new (self)
                Model(from_bytes(nb::cast<nb::bytes>(state[0]), nb::cast<ExternalData>(state[1])));
        });

    plan.def("run", run, "inputs"_a, "memory_limit"_a = nb::none(), "timeout"_a = nb::none(),
             "named"_a,
             nb::sig("def run(self, /, *inputs: tandem._types.Inputs, memory_limit: int | None = "
                     "None, timeout: float | None = None, seed: int | None = None, **named: "
                     "tandem._types.Inputs) -> "
                     "tandem._outputs.NamedOutputs"),
             "Takes arrays by position and by name, or one list or dict of them, and gives the "
             "outputs. The limits are in bytes and seconds. `seed` fixes random operators. A "
             "sequence is a list, and an optional may be None.")
        .def("run_into", run_into, "inputs"_a, "outputs"_a, nb::kw_only(),
             "memory_limit"_a = nb::none(), "timeout"_a = nb::none(),
             "Runs into your own array or tensor, or a list or dict of them.")
        .def("prepare", prepare, "shapes"_a,
             "Compiles for these input shapes, and describes the result.")
        .def("describe", describe,
             nb::sig("def describe(self, /, *inputs: tandem._types.Inputs, **named: "
                     "tandem._types.ArrayLike) -> PlanInfo"),
             "Runs once, and describes all the stages and loop bodies that it goes through.")
        .def("profile", profile,
             nb::sig("def profile(self, /, *inputs: tandem._types.Inputs, **named: "
                     "tandem._types.ArrayLike) -> list[tuple[StepInfo, float]]"),
             "Runs once with a wait after each step, and gives each with its milliseconds.")
        .def("warm_up", warm_up,
             nb::sig("def warm_up(self, /, *inputs: tandem._types.Inputs, **named: "
                     "tandem._types.Inputs) -> None"),
             "Runs once, and waits for what would otherwise be built in the background.")
        .def_prop_ro("model", [](const CompiledPlan& self) { return self.model; })
        .def_prop_ro("device", [](const CompiledPlan& self) { return self.device; })
        .def("__getstate__", recipe_of)
        .def("__setstate__", compile_again);
}

}  // namespace tandem::python
