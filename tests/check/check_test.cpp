#include <fmt/ranges.h>

#include "onnx/reproducer.hpp"
#include "onnx_writer.hpp"
#include "output_check.hpp"
#include "random_models.hpp"
#include "step_check.hpp"
#include "support/fixtures.hpp"
#include "support/guarded.hpp"
#include "support/planned.hpp"

namespace tandem::test {
namespace {

using ::testing::ElementsAre;

/// The CPU, with each relu, fused or not, a little leaky.
Device leaky_device() {
    return guarded(cpu_device(), [](const Request& request) {
        const Unary relu{UnaryKind::relu};
        const Unary leaky{UnaryKind::leaky_relu, 0.001F};
        const Op op = request.op == Op(relu) ? leaky : request.op;
        Epilogue epilogue = request.epilogue;
        std::ranges::replace(epilogue, EpilogueStep(relu), leaky);
        return backend_of(cpu_device()).prepare({op, request.inputs, request.output, epilogue});
    });
}

Model layers() {
    OnnxWriter writer;
    writer.input("x", {3, 8}).output("y").weights("w", random({8, 8})).weights("b", random({8}));
    writer.node("Tanh", {"x"}, {"first"})
        .node("MatMul", {"first", "w"}, {"product"})
        .node("Add", {"product", "b"}, {"shifted"});
    return Model::load(Scratch().write(
        "m.onnx",
        writer.node("Relu", {"shifted"}, {"active"}).node("Softmax", {"active"}, {"y"}).bytes()));
}

std::vector<bool> verdicts(const CheckReport& report) {
    std::vector<bool> passed;
    for (const CheckStep& step : report.steps) {
        passed.push_back(step.passed);
    }
    return passed;
}

CheckReport check_on(const Device& device, const Tensor& input,
                     const std::function<Tensor(const Tensor&)>& function,
                     Precision precision = Precision::f32) {
    const Model model =
        Model::trace([&](const Tensors& x) { return Tensors{function(x[0])}; }, {input.type()});
    return check(model.compile(device, {.precision = precision}), {input});
}

TEST(Check, NamesTheOneWrongStepWithItsNodesAndItsWorstElement) {
    const Device device = leaky_device();
    const CheckReport report = check(layers().compile(device), {constant({3, 8})});
    EXPECT_THAT(verdicts(report), ElementsAre(true, false, true, true));
    EXPECT_EQ(report.first_failure, "product");

    const CheckStep& step = report.steps[1];
    EXPECT_THAT(step.info.nodes, ElementsAre("product", "shifted", "active"));
    EXPECT_LT(step.worst.actual, -step.bound);
    EXPECT_EQ(step.worst.expected, 0);
    EXPECT_EQ(step.map.shares.at(step.worst.index[0] * 8 + step.worst.index[1]), 1);
    EXPECT_EQ(std::ranges::count(step.map.shares, 1), step.wrong);
    EXPECT_THAT(describe_failure(step, device), HasSubstr("matmul + add + relu -> f32[3, 8]"));
}

/// In the first row, the terms that a strict bound counts are zeros, and the others cancel.
TEST(Check, AProductThatFailsItsStrictBoundIsJudgedByTheWholeOne) {
    const auto checked_with_error = [](float error) {
        const Device device = guarded(cpu_device(), [=](const Request& request) {
            Epilogue epilogue = request.epilogue;
            epilogue.emplace_back(Unary{UnaryKind::clip, error, INFINITY});
            return backend_of(cpu_device())
                .prepare({request.op, request.inputs, request.output, epilogue});
        });
        std::vector<float> values(2048, 1.0F);
        std::fill_n(values.begin(), 512, 0.0F);
        std::fill_n(values.begin() + 768, 256, -1.0F);
        const Tensor ones = Tensor::full(cpu_device(), {DType::f32, {1024, 3}}, 1);
        return check_on(device, Tensor::from(cpu_device(), {2, 1024}, values),
                        [&](const Tensor& x) { return matmul(x, ones); })
            .steps.at(0);
    };
    const double whole_bound = (2 * 32 + 8) * 512 * 0x1p-24;
    EXPECT_TRUE(checked_with_error(1e-3F).passed);
    const CheckStep wrong = checked_with_error(3e-3F);
    EXPECT_FALSE(wrong.passed);
    EXPECT_NEAR(wrong.bound, whole_bound, 1e-9);
}

TEST(Check, TolerancesReplaceTheBounds) {
    const Plan plan = layers().compile(leaky_device());
    EXPECT_TRUE(check(plan, {constant({3, 8})}, {.atol = 0.01}).passed);
    EXPECT_FALSE(check(plan, {constant({3, 8})}, {.rtol = 0.5}).passed);
    EXPECT_ERROR(invalid_argument, check(plan, {constant({3, 8})}, {.rtol = -1}), "not negative");
}

TEST(Check, AnElementThatIsNotWrittenFailsInEveryType) {
    struct Idle final : Kernel {
        std::string name() const override { return "idle"; }
        void run(const Arguments&) const override {}
    };
    const Device idle =
        guarded(cpu_device(), [](const Request&) { return std::make_unique<Idle>(); });
    for (const DType dtype :
         {DType::f32, DType::f16, DType::f64, DType::boolean, DType::u8, DType::i64}) {
        const Tensor input = upload(cpu_device(), {{3}, {0, 1, nan}});
        EXPECT_EQ(
            check_on(idle, cast(input, dtype), [](const Tensor& x) { return concat({x, x}, 0); })
                .steps[0]
                .wrong,
            6)
            << to_string(dtype);
    }
}

TEST(Check, OutputsThatNoRoundingExplainsFail) {
    const Plan plan = layers().compile(cpu_device());
    const Tensor input = constant({3, 8});
    const auto passes = [&](double factor) {
        return check_outputs(Internals::of(plan), {input}, {plan.run({input})[0] * factor}, {})[0]
            .passed;
    };
    EXPECT_TRUE(passes(1 + 1e-6));
    EXPECT_FALSE(passes(1.002));
}

TEST(Check, AnElementThatRoundingMakesNaNExcusesNoOther) {
    const Tensor input = concat({constant({3, 8}), constant({1, 8}) * 0}, 0);
    const auto lengths = [](const Tensors& x) { return Tensors{sqrt(sum(x[0] * x[0], {1}))}; };
    const Plan plan = Model::trace(lengths, {input.type()}).compile(cpu_device());
    const auto passes = [&](std::initializer_list<float> factors) {
        const Tensor output = plan.run({input})[0] * Tensor::from(cpu_device(), {4}, factors);
        return check_outputs(Internals::of(plan), {input}, {output}, {})[0].passed;
    };
    EXPECT_TRUE(passes({1, 1, 1, NAN}));
    EXPECT_FALSE(passes({2, 1, 1, 1}));
    EXPECT_FALSE(passes({NAN, 1, 1, 1}));
}

TANDEM_ON_EACH_BACKEND(Checks);

TEST_P(Checks, TiesAndAlikeTermsAreNoFalseAlarm) {
    // The columns are equal but for the order of their terms.
    const Tensor column = constant({64, 1});
    const Tensor weights =
        concat({column, slice(column, {{.axis = 0, .step = -1}}), column, column}, 1);
    const auto tied = [&](const Tensor& x) {
        return argmax(matmul(x + slice(x, {{.axis = 1, .step = -1}}), weights), 1);
    };
    EXPECT_TRUE(check_on(device(), constant({40, 64}), tied).passed);

    const Tensor tenths = Tensor::full(cpu_device(), {DType::f32, {4, 5000}}, 0.1);
    EXPECT_TRUE(check_on(device(), tenths, [&](const Tensor& x) {
                    return floor(matmul(x, transpose(tenths)));
                }).passed);
}

TEST(Check, StepsThatFallBackAreNotChecked) {
    const auto declining = [](bool everything) {
        return guarded(cpu_device(), [everything](const Request& request) {
            if (everything || std::holds_alternative<Softmax>(request.op)) {
                fail(ErrorCode::unsupported, "not here");
            }
            return backend_of(cpu_device()).prepare(request);
        });
    };
    const CheckReport report = check(layers().compile(declining(false)), {constant({3, 8})});
    EXPECT_TRUE(report.passed);
    EXPECT_EQ(report.steps[2].kind, CheckStep::Kind::unchecked);
    EXPECT_ERROR(device_failure, check(layers().compile(declining(true)), {constant({3, 8})}),
                 "nothing was checked");
}

TEST(Check, A16BitPlanShowsItsDriftAndItsFirstOverflow) {
    const Tensor large = Tensor::full(cpu_device(), {DType::f32, {4, 4}}, 300.1);
    const auto twice = [&](const Tensor& x) { return matmul(matmul(x, large), large); };
    const CheckReport report = check_on(
        cpu_device(), Tensor::full(cpu_device(), {DType::f32, {1, 4}}, 1), twice, Precision::f16);
    EXPECT_EQ(report.steps[0].drift, 0);
    // In f16, 300.1 is 300.
    EXPECT_NEAR(report.steps[1].drift.value(), 0.1 / 300.1, 1e-7);
    EXPECT_EQ(report.first_overflow, "step 3");
    EXPECT_EQ(report.first_failure, "output_0");
    EXPECT_EQ(check_on(cpu_device(), constant({1, 4}), twice, Precision::bf16).first_overflow,
              std::nullopt);
}

TEST(Check, ADeviceMayCheckEachEagerOperator) {
    const Device device = device_on(Internals::of(leaky_device()).backend, {.check = true});
    const Tensor x = Tensor::from(device, {2}, {-2.0F, 3.0F});
    EXPECT_THAT(abs(x).to_vector<float>(), ElementsAre(2, 3));
    EXPECT_ERROR(check_failed, relu(x), "[0] is -0.002");
    EXPECT_THAT(relu(x.to(Device::open("cpu", {.check = true}))).to_vector<float>(),
                ElementsAre(0, 3));
}

TEST(Reproducer, FailsInTheSameWayAndOverwritesNothing) {
    const Scratch folder;
    const Device device = leaky_device();
    const auto run = [&] {
        return check(layers().compile(device), {constant({3, 8})}, {.reproducer = folder / "step"});
    };
    const CheckReport report = run();
    EXPECT_EQ(report.reproducer, folder / "step");
    const CheckStep& first = report.steps[1];
    const CheckStep again = check(Model::load(folder / "step/model.onnx").compile(device),
                                  {load_tensor(device, folder / "step/input_0.pb")})
                                .steps[0];
    EXPECT_EQ(
        describe_failure(again, device).substr(describe_failure(again, device).find("operators")),
        describe_failure(first, device).substr(describe_failure(first, device).find("operators")));
    EXPECT_THAT(run().reproducer_error.value_or(""), HasSubstr("is there already"));
}

TEST(Reproducer, ElevenInputsSortInTheirOrder) {
    const Tensors inputs(11, constant({1}));
    const std::vector types(11, inputs[0].type());
    const Op op = Concat{0};
    const Tensor output = concat(inputs, 0);
    const Scratch folder;
    onnx::export_step({op, types, output.type()}, inputs, output, folder / "step");
    EXPECT_TRUE(std::filesystem::exists(folder / "step/input_02.pb"));
    EXPECT_EQ(Model::load(folder / "step/model.onnx").inputs()[10].name, "input_10");
}

TEST(Reproducer, APairOfConvolutionsGivesItsResult) {
    const Tensors inputs{constant({1, 5, 6, 4}), constant({8, 4, 1, 1}), constant({8}),
                         constant({8, 1, 3, 3}), constant({8})};
    const ConvOptions depthwise{.groups = 8, .layout = Layout::channels_last};
    const Tensor middle =
        relu(conv(inputs[0], inputs[1], inputs[2], {.layout = Layout::channels_last}));
    const Tensor output = conv(middle, inputs[3], inputs[4], depthwise);
    std::vector<TensorType> types;
    for (const Tensor& input : inputs) {
        types.push_back(input.type());
    }
    const Op op = ConvPair{Unary{UnaryKind::relu}, Conv{depthwise}};
    const Scratch folder;
    onnx::export_step({op, types, output.type()}, inputs, output, folder / "step");
    const Plan alone = Model::load(folder / "step/model.onnx").compile(cpu_device());
    EXPECT_EQ(difference(download(alone.run(inputs)[0]), download(output), {.of_largest = 1e-6}),
              "");
}

TEST(Reproducer, EveryKindOfStepComesBackAsItself) {
    // The check writes fused steps one at a time.
    const Device unfused = guarded(cpu_device(), {}, Fusing::off);
    std::set<std::string> seen;
    for (std::uint64_t seed = 0; seed < 300; ++seed) {
        const RandomModel random = random_model(seed);
        const Plan plan = random.model.compile(unfused);
        const auto each_step = [&](const Step& step, const StepInfo& info,
                                   const Arguments& arguments) {
            step.kernel->run(arguments);
            const std::string kind = fmt::format("{}", fmt::join(info.operators, "+"));
            if (kind == "reshape" || !seen.insert(kind).second) {
                return;
            }
            Tensors inputs;
            Tensors varying;
            for (size_t i = 0; i < step.task.inputs.size(); ++i) {
                const ConstantPtr& fixed = step.task.constants[i];
                inputs.push_back(
                    fixed ? tensor_of(cpu_device(), fixed)
                          : read_tensor(arguments.inputs[i], step.task.inputs[i], cpu_device()));
                varying.insert(varying.end(), fixed ? 0 : 1, inputs.back());
            }
            const Scratch folder;
            const Tensor output = read_tensor(arguments.output, info.output, cpu_device());
            onnx::export_step(step.task.request(), inputs, output, folder / "step");

            const Plan alone = Model::load(folder / "step/model.onnx").compile(unfused);
            EXPECT_EQ(difference(download(alone.run(varying)[0]), download(output)), "") << kind;
            EXPECT_THAT(
                alone.profile(varying),
                ::testing::Contains(::testing::Field(
                    &StepProfile::step, ::testing::Field(&StepInfo::operators, info.operators))))
                << kind;
        };
        Internals::of(plan).run({random.input}, {.runner = {each_step}});
    }
    EXPECT_GT(seen.size(), 60);
}

}  // namespace
}  // namespace tandem::test
