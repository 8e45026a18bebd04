// Faults from the test driver, each of which the check must find and put in the right step. The
// right step is the first whose output differs between a plain run with the fault and one without.
#include <fmt/format.h>

#include <cmath>

#include "plan_state.hpp"
#include "step_check.hpp"
#include "support/fixtures.hpp"
#include "support/planned.hpp"
#include "support/process.hpp"

namespace tandem::test {
namespace {

/// A change to a kernel's source. It must have no semicolon, and keep within every buffer.
struct Mutation {
    const char* kind;
    const char* find;
    const char* put;
};

// clang-format off
constexpr Mutation mutations[] = {
    {"a skipped last term", "(int)GEMM_K - tile.k_begin)", "(int)GEMM_K - tile.k_begin - 4)"},
    {"a dropped bias", "ADDEND(BIAS, bias, (MAY_ADD_BIAS && adds.x)", "ADDEND(BIAS, bias, 0"},
    {"one element off by 1%", "output, at, result_,", "output, at, result_ * (float4)((at) == 4 ? 1.01f : 1.0f, 1.0f, 1.0f, 1.0f),"},
    {"sums kept in f16", "return TANDEM_MAD((slice4_t)(a), b, sums)", "#define ROUNDED(x) (float4)(from_f16(to_f16(x.s0)), from_f16(to_f16(x.s1)), from_f16(to_f16(x.s2)), from_f16(to_f16(x.s3)))\nreturn ROUNDED(TANDEM_MAD((slice4_t)(a), b, sums))"},
    {"an off-by-one index", "(uint)position < (uint)axis.input", "(uint)position < (uint)axis.input - 1"},
    {"an off-by-one index", "index < 0 ? index + sizes.x : index", "index < 0 ? index + sizes.x : max(index - 1, 0L)"},
    {"an off-by-one index", "POINTER(WORD, source)[offsets.x]", "POINTER(WORD, source)[max(offsets.x - 1, 0)]"},
    {"an off-by-one index", "tile[i % SIDE][i / SIDE]", "tile[max(i % SIDE - 1, 0)][i / SIDE]"},
    {"an off-by-one index", "((key) <= (query)", "((key) - 1 <= (query)"},
    {"an off-by-one index", "index >= 0 && index < sizes.x && weight", "index >= 1 && index < sizes.x && weight"},
    {"an off-by-one index", "1.0f / (index_t)sizes.x", "1.0f / (index_t)(sizes.x - 1)"},
    {"a skipped last term", "term < terms", "term < terms - 1"},
    {"a skipped last term", "kx < s.x.size", "kx < s.x.size - 1"},
    {"a skipped last term", "c < channels", "c < channels - (ky + 1 == s.y.size && kx + 1 == s.x.size)"},
    {"a skipped last term", "i < (int)sizes.z", "i < (int)sizes.z - 1"},
    {"a skipped last term", "const int k = GEMM_K", "const int k = GEMM_K - 1"},
    {"a skipped last term", "(key) < keys &&", "(key) < keys - 1 &&"},
    {"a dropped bias", "ADDEND(STORED, residual, (MAY_ADD_RESIDUAL && adds.y)", "ADDEND(STORED, residual, 0"},
    {"a dropped bias", "if (flags.z)", "if (0)"},
    {"a dropped bias", "count > 0 ? loader->zero : 0", "0"},
    {"a dropped bias", "shift : score + shift", "shift : score"},
    {"one element off by 1%", "exp(x) * scale", "exp(x) * scale * (float4)(get_global_id(0) == 0 ? 1.01f : 1.0f, 1.0f, 1.0f, 1.0f)"},
    {"one element off by 1%", "totals[l] /= (T)divisor", "totals[l] /= (T)divisor * (result + l == 3 ? 1.01f : 1.0f)"},
    {"one element off by 1%", "(QUAD(q) - moments.x) * factor", "(QUAD(q) - moments.x) * factor * (float4)(get_global_id(0) == 0 ? 1.01f : 1.0f, 1.0f, 1.0f, 1.0f)"},
    {"one element off by 1%", "acc[r][c] * factor", "acc[r][c] * factor * (float4)(get_global_id(0) == 0 && r == 0 ? 1.01f : 1.0f, 1.0f, 1.0f, 1.0f)"},
    {"sums kept in f16", "const float sum = total.x + term", "const float sum = from_f16(to_f16(total.x + term))"},
    {"sums kept in f16", "row_sum[r] += weight", "row_sum[r] = from_f16(to_f16(row_sum[r] + weight))"},
    {"sums kept in f16", "FORMULA(totals[l], packet[l])", "from_f16(to_f16(FORMULA(totals[l], packet[l])))"},
};
// clang-format on

Tensor weights(const Shape& shape, int64_t terms) {
    return constant(shape) * (1.7 / std::sqrt(static_cast<double>(terms)));
}

Tensor convolved(const Tensor& x, int64_t outputs, int64_t side, int64_t groups = 1) {
    const int64_t inputs = x.shape()[1] / groups;
    return conv(x, weights({outputs, inputs, side, side}, inputs * side * side),
                constant({outputs}), {.pads = Index(4, side / 2), .groups = groups});
}

Tensors convolutional(const Tensors& in) {
    const Tensor stem = max_pool(relu(convolved(in[0], 64, 3)), {.kernel = {2, 2}});
    const Tensor block = silu(convolved(relu(convolved(stem, 64, 3)), 64, 1) + stem);
    const Tensor gated = convolved(block, 64, 3, 64) * sigmoid(global_average_pool(block));
    const Tensor wide =
        resize(average_pool(convolved(gated, 4, 3), {.kernel = {2, 2}}), {2, 4, 13, 20});
    return {softmax(matmul(reshape(wide, {2, -1}), weights({1040, 12}, 1040)) + constant({12}))};
}

Tensors transformer(const Tensors& in) {
    const Tensor tokens = take(constant({50, 32}), cast(reshape(in[0], {2, -1}) * 20, DType::i64));
    const Tensor x = layer_norm(slice(tokens, {{1, 0, 70}}), constant({32}), constant({32}));
    const auto linear = [](const Tensor& y, int64_t outputs) {
        return matmul(y, weights({y.shape()[-1], outputs}, y.shape()[-1])) + constant({outputs});
    };
    const auto heads = [&] {
        return transpose(reshape(linear(x, 32), {2, 70, 2, 16}), {0, 2, 1, 3});
    };
    const Tensor mixed =
        attention(heads(), heads(), heads(), constant({70, 70}), {.causal = true, .past = 30});
    const Tensor y = rms_norm(linear(reshape(transpose(mixed, {0, 2, 1, 3}), x.shape()), 32) + x);
    return {mean(softmax(transpose(linear(gelu(linear(y, 128)), 32) + y, {0, 2, 1})), {1})};
}

Tensors quantized(const Tensors& in) {
    const Tensor scale = Tensor::full(cpu_device(), {}, 0.01);
    const Tensor zero = Tensor::full(cpu_device(), {DType::u8}, 121);
    Tensor x = quantize(in[0], scale, zero);
    for (const int64_t side : {3, 1}) {
        const Tensor sums = conv_integer(x, constant({16, x.shape()[1], side, side}, DType::i8),
                                         zero, {}, {.pads = Index(4, side / 2)});
        x = quantize(cast(sums, DType::f32) * 2e-5 + constant({16, 1, 1}) * 0.1, scale, zero);
    }
    return {top_k(cumsum(dequantize(x, scale, zero), 3), 5).values};
}

struct Subject {
    Model model;
    Precision precision;
};

class Faults : public ::testing::Test {
protected:
    void SetUp() override {
        const std::filesystem::path library = beside_tests("libfake_opencl.so");
        setenv("TANDEM_OPENCL_LIBRARY", library.c_str(), 1);
        setenv("TANDEM_TENSOR_CORES", "off", 1);   // The mutations are of the portable kernels.
        setenv("TANDEM_FIRST_CONTACT", "off", 1);  // It would pass over them.
        TANDEM_NEED_OPENCL();
    }

    /// Tandem's cache would hand out programs from before a mutation.
    Plan compile(const Subject& subject, const std::string& settings) {
        set(settings);
        const auto cache = folder_ / std::to_string(std::hash<std::string>{}(settings));
        return subject.model.compile(
            Device::open(opencl_device()->info().id, {.cache_folder = cache}),
            {.precision = subject.precision});
    }

    /// Each call differs from the last, which restarts the driver's count of launches.
    void set(const std::string& settings) {
        setenv("FAKE_CL", fmt::format("{};turn={}", settings, ++turn_).c_str(), 1);
    }

    /// Every step's output from a plain run, whose memory starts as zeros.
    std::vector<Array> record(const Plan& plan, const std::string& settings) {
        set(settings);
        std::vector<Array> outputs;
        const auto each_step = [&](const Step& step, const StepInfo& info,
                                   const Arguments& arguments) {
            for (const auto& [place, bytes] :
                 {std::pair{arguments.output, info.output.bytes()},
                  {arguments.workspace, step.kernel->workspace_bytes()}}) {
                if (bytes > 0) {
                    place.buffer->write(place.offset, std::vector<std::byte>(bytes));
                }
            }
            Arguments unchecked = arguments;
            unchecked.fault = {};
            step.kernel->run(unchecked);
            outputs.push_back(download(read_tensor(arguments.output, info.output, cpu_device())));
        };
        Internals::of(plan).run({input_}, {.runner = {each_step}});
        return outputs;
    }

    void inject(const char* kind, const Plan& plan, const std::vector<Array>& clean,
                const std::string& settings) {
        Count& count = counts_[kind];
        ++count.injected;
        const std::vector<Array> faulty = record(plan, settings);
        size_t step = 0;
        while (step < clean.size() && difference(faulty[step], clean[step]).empty()) {
            ++step;
        }
        // Rounding is what the stored type or an f32 sum can explain.
        const bool narrow = step < clean.size() && is_16_bit_float(clean[step].dtype);
        if (step == clean.size() || difference(faulty[step], clean[step],
                                               {narrow ? 4 * roundoff(clean[step].dtype) : 0, 0,
                                                clean[step].dtype <= DType::f64 ? 1e-5 : 0})
                                        .empty()) {
            return;
        }
        ++count.harmful;
        set(settings);
        const CheckReport report = check(plan, {input_});
        const auto named = static_cast<size_t>(
            std::ranges::find(report.steps, false, &CheckStep::passed) - report.steps.begin());
        count.caught += named == step ? 1 : 0;
        if (named != step) {
            fmt::print("missed in step {} ({}): {}\n", step, report.steps[step].info.kernel,
                       settings);
        }
    }

    void inject_all(const Subject& subject, size_t every, size_t mutants) {
        const Plan plan = compile(subject, "");
        const std::vector<Array> clean = record(plan, "");
        ASSERT_TRUE(check(plan, {input_}).passed);
        for (size_t launch = 0;
             launch < static_cast<size_t>(plan.prepare({input_.shape()}).launches);
             launch += every) {
            inject("a dropped launch", plan, clean, fmt::format("drop={}", launch));
            inject("a missing last group", plan, clean, fmt::format("cut={}", launch));
        }
        for (const Mutation& mutation : std::span(mutations).first(mutants)) {
            inject(mutation.kind,
                   compile(subject, fmt::format("find={};put={}", mutation.find, mutation.put)),
                   clean, fmt::format("find={}", mutation.find));
        }
    }

    void expect_caught(int least_harmful) const {
        Count total;
        for (const auto& [kind, count] : counts_) {
            fmt::print("{:24} injected {:3}, beyond rounding {:3}, caught in the right step {:3}\n",
                       kind, count.injected, count.harmful, count.caught);
            total.harmful += count.harmful;
            total.caught += count.caught;
        }
        EXPECT_GE(total.harmful, least_harmful);
        EXPECT_GE(100 * total.caught, 99 * total.harmful);
    }

    Subject subject(const Model::Function& network, Precision precision = Precision::f32) const {
        return {Model::trace(network, {input_.type()}), precision};
    }

private:
    struct Count {
        int injected = 0;
        int harmful = 0;
        int caught = 0;
    };

    Scratch folder_;
    Tensor input_ = constant({2, 4, 11, 12});
    int turn_ = 0;
    std::map<std::string, Count> counts_;
};

TEST(Mutations, EachHasItsTextInAKernel) {
    std::string sources;
    for (const auto& file :
         std::filesystem::directory_iterator(source_file("backend_cl/kernels"))) {
        sources += read_file(file.path());
    }
    for (const Mutation& mutation : mutations) {
        EXPECT_NE(sources.find(mutation.find), std::string::npos) << mutation.find;
    }
}

TEST_F(Faults, AFewAreCaught) {
    inject_all(subject([](const Tensors& x) {
                   return Tensors{matmul(relu(matmul(x[0], constant({12, 64})) + constant({64})),
                                         constant({64, 8}))};
               }),
               1, 4);
    expect_caught(8);
}

TEST_F(Faults, HundredsAreCaught) {
    if (!full_run()) {
        GTEST_SKIP() << "it builds many programs, and is left to `make test-full`";
    }
    for (const Precision precision : {Precision::f32, Precision::f16}) {
        inject_all(subject(convolutional, precision), 1, std::size(mutations));
        inject_all(subject(transformer, precision), 1, std::size(mutations));
    }
    inject_all(subject(quantized), 1, std::size(mutations));
    expect_caught(200);
}

}  // namespace
}  // namespace tandem::test
