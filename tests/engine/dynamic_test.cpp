// Plans whose shapes, sizes or indices are known only when they run.
#include <fmt/format.h>
#include <pthread.h>

#include <set>
#include <thread>

#include "naive.hpp"
#include "onnx_writer.hpp"
#include "support/fixtures.hpp"
#include "support/guarded.hpp"
#include "support/planned.hpp"

namespace tandem::test {
namespace {

using ::testing::ElementsAre;

Tensor integers(const Index& values) {
    return Tensor::from(cpu_device(), {std::ssize(values)}, values);
}

TANDEM_ON_EACH_BACKEND(Dynamic);

TEST_P(Dynamic, AnOutputsSizeMayDependOnTheData) {
    const Plan plan = load(OnnxWriter()
                               .input("x", {4})
                               .output("y")
                               .node("Relu", {"x"}, {"positive"})
                               .node("Neg", {"x"}, {"kept_across"})
                               .node("NonZero", {"positive"}, {"places"})
                               .node("Gather", {"kept_across", "places"}, {"y"}))
                          .compile(device(), {.allow_fallback = false});
    EXPECT_EQ(plan.prepare({{4}}).waits_at, "places");

    std::vector<std::jthread> threads;
    for (const std::vector<float>& input :
         {std::vector<float>{1, -2, 3, 4}, {0, 5, 0, 0}, {0, 0, 0, -1}, {6, 0, 0, 0}}) {
        threads.emplace_back([&plan, input] {
            std::vector<float> expected;
            for (const float value : input) {
                expected.insert(expected.end(), value > 0 ? 1 : 0, -value);
            }
            for (int run = 0; run < 5; ++run) {
                EXPECT_EQ(plan.run({Tensor::from(cpu_device(), {4}, input)})[0].to_vector<float>(),
                          expected);
            }
        });
    }
}

TEST_P(Dynamic, AShapeMayBeAnInput) {
    const Plan plan = load(OnnxWriter()
                               .input("x", {6})
                               .input("shape", {2}, DType::i64)
                               .output("y")
                               .node("Reshape", {"x", "shape"}, {"y"}))
                          .compile(device());
    Tensor shape = integers({2, 3}).to(device());
    for (const Index& wanted : {Index{2, 3}, Index{6, 1}, Index{2, 3}}) {
        shape.write(wanted);
        EXPECT_EQ(plan.run({constant({6}), shape})[0].shape(), Shape(wanted));
    }
    EXPECT_ERROR(invalid_argument, plan.run({constant({6}), integers({4, 2})}),
                 "node \"y\": reshape");
}

TEST_P(Dynamic, AnIndexOutOfRangeIsAnErrorOfThatRunAlone) {
    const Plan plan = load(OnnxWriter()
                               .input("i", {2}, DType::i64)
                               .output("y")
                               .weights("table", counting({3}))
                               .node("Gather", {"table", "i"}, {"y"}))
                          .compile(guarded(device()));
    EXPECT_ERROR(invalid_argument, plan.run({integers({0, 3})}),
                 "node \"y\": index 3 is out of range for an axis of length 3");
    EXPECT_THAT(plan.run({integers({2, -3})})[0].to_vector<float>(), ElementsAre(2, 0));
    EXPECT_ERROR(invalid_argument, plan.run({integers({INT64_MIN, 0})}),
                 "index -9223372036854775808");

    const Tensor x = constant({3}).to(device());
    EXPECT_ERROR(invalid_argument, take(x, integers({-4}).to(device())), "take: index -4");
    EXPECT_ERROR(invalid_argument, put_along_axis(x, integers({0, 1, 7}).to(device()), x, 0),
                 "index 7");
}

TEST(Plan, AStepThatFallsBackChecksItsIndicesToo) {
    const Device picky = guarded(cpu_device(), [](const Request&) -> KernelPtr {
        fail(ErrorCode::unsupported, "nothing runs here");
    });
    const Plan plan =
        Model::trace([](const Tensors& x) { return Tensors{take(constant({3}), x[0])}; },
                     {{DType::i64, {1}}})
            .compile(picky);
    EXPECT_ERROR(invalid_argument, plan.run({integers({5})}), "index 5");
}

TEST(Plan, ASizeThatDependsOnTheDataCannotBeTraced) {
    EXPECT_ERROR(
        unsupported,
        Model::trace([](const Tensors& x) { return Tensors{nonzero(x[0])}; }, {{DType::f32, {2}}}),
        "nonzero: its size depends on the data");
}

TEST(Plan, ShapesShareFoldedWeightsAndOldOnesAreForgotten) {
    std::set<ConstantPtr> weights;
    int prepared = 0;
    const Device watched = guarded(cpu_device(), [&](const Request& request) {
        ++prepared;
        weights.insert(request.constant(1));
        return backend_of(cpu_device()).prepare(request);
    });
    const Array w = random({32, 32});
    const Plan plan = load(OnnxWriter()
                               .input("x", {-1, 32})
                               .output("y")
                               .weights("w", w)
                               .node("Transpose", {"w"}, {"turned"})
                               .node("MatMul", {"x", "turned"}, {"y"}))
                          .compile(watched);
    for (const int64_t rows : {1, 2, 3, 2, 1}) {
        const Array x = random({rows, 32});
        EXPECT_EQ(difference(download(plan.run({upload(watched, x)})[0]),
                             naive::matmul(x, naive::transpose(w, {1, 0})), {.of_largest = 1e-6}),
                  "");
    }
    EXPECT_EQ(prepared, 3);

    for (int64_t rows = 5000; rows > 0; --rows) {
        plan.prepare({{rows, 32}});
    }
    plan.prepare({{100, 32}});
    EXPECT_EQ(prepared, 5003);
    EXPECT_EQ(weights.size(), 1);
}

TEST(Plan, ShapesAreKeptByTheBytesOfWhatTheyFold) {
    int prepared = 0;
    const Device watched = guarded(cpu_device(), [&](const Request& request) {
        ++prepared;
        return backend_of(cpu_device()).prepare(request);
    });
    const Plan plan = load(OnnxWriter()
                               .input("x", {-1})
                               .output("y")
                               .node("Shape", {"x"}, {"shape"})
                               .node("ConstantOfShape", {"shape"}, {"zeros"})
                               .node("Max", {"x", "zeros"}, {"y"}))
                          .compile(watched);
    const auto compiles_for = [&](const Index& lengths) {
        const int before = prepared;
        for (const int64_t length : lengths) {
            plan.prepare({{length}});
        }
        return prepared - before;
    };
    EXPECT_EQ(compiles_for({10, 11, 12, 10, 11, 12}), 3);
    EXPECT_EQ(compiles_for({3'000'000, 3'000'001, 3'000'002, 3'000'002, 3'000'000}), 4);
}

TEST(Constants, AFormIsMadeOnceWhileItIsHeld) {
    const ConstantPtr weights = constant_of(constant({4}));
    Backend& backend = backend_of(cpu_device());
    int made = 0;
    const auto form = [&](const char* name) {
        return weights->form(backend, name, [&] { return backend.allocate(++made); });
    };
    BufferPtr held = form("packed");
    EXPECT_EQ(form("packed"), held);
    EXPECT_NE(form("another"), held);
    held.reset();
    form("packed");
    EXPECT_EQ(made, 3);
    EXPECT_EQ(weights.use_count(), 1);
}

TEST(Plan, AVeryDeepGraphNeedsNoDeepStack) {
    constexpr int depth = 25'000;
    OnnxWriter writer;
    writer.input("x0", {256}).weights("w0", counting({256})).weights("one", {{}, {1}}).output("y");
    for (int i = 0; i < depth; ++i) {
        for (const char chain : {'x', 'w'}) {
            writer.node("Add", {fmt::format("{}{}", chain, i), "one"},
                        {fmt::format("{}{}", chain, i + 1)});
        }
    }
    writer.node("Add", {fmt::format("x{}", depth), fmt::format("w{}", depth)}, {"y"});

    std::function<void()> work = [&] {
        const Tensor zeros = Tensor::full(cpu_device(), {DType::f32, {256}}, 0);
        EXPECT_EQ(difference(download(load(writer).compile(cpu_device()).run({zeros})[0]),
                             counting({256}, 2 * depth)),
                  "");
    };
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 512 << 10);
    pthread_t thread{};
    const auto start = [](void* function) -> void* {
        (*static_cast<std::function<void()>*>(function))();
        return nullptr;
    };
    ASSERT_EQ(pthread_create(&thread, &small_stack, start, &work), 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&small_stack);
}

}  // namespace
}  // namespace tandem::test
