// Writes docs/operators.md from the code, and checks that the file says the same.
#include <fmt/ranges.h>

#include <fstream>

#include "cl_device.hpp"
#include "onnx/call.hpp"
#include "onnx/inert.hpp"
#include "operators/variants.hpp"
#include "os.hpp"
#include "support/fixtures.hpp"

namespace tandem::test {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

#define UNARY(name, ...) {#name, [](X x) { return name(x __VA_OPT__(, ) __VA_ARGS__); }},

/// Each function, applied to a tensor of [1, 1, 1, 2] and others like it.
std::vector<std::pair<std::string, Function>> functions() {
    const Tensor index = Tensor::full(cpu_device(), {DType::i64, {1, 1, 1, 2}}, 0);
    const Tensor one = Tensor::full(cpu_device(), {}, 1);
    const auto first = [](X x) { return slice(reshape(x, {2}), {{0, 0, 1}}); };
    return {
#define OF_ONE(name, domain) {#name, [](X x) { return dispatch(Unary{UnaryKind::name}, {x}); }},
#define OF_TWO(name, domain) {#name, [](X x) { return name(x, x); }},
#define OF_ALL(name, domain) {#name, [](X x) { return name(x); }},
        // clang-format off
        TANDEM_UNARY_KINDS(OF_ONE) TANDEM_BINARY_KINDS(OF_TWO) TANDEM_REDUCE_KINDS(OF_ALL)
        UNARY(remainder, x) UNARY(greater, x) UNARY(greater_equal, x) UNARY(argmin, -1) UNARY(argmax, -1)
        UNARY(cumsum, -1) UNARY(cumprod, -1) UNARY(softmax) UNARY(log_softmax) UNARY(layer_norm) UNARY(rms_norm)
        UNARY(conv, x) UNARY(conv_transpose, x) UNARY(conv_integer, x) UNARY(attention, x, x)
        UNARY(max_pool, {.kernel = {1, 2}}) UNARY(average_pool, {.kernel = {1, 2}})
        UNARY(global_max_pool) UNARY(global_average_pool) UNARY(resize, {1, 1, 2, 3}) UNARY(argsort)
        UNARY(cast, x.dtype() == DType::f32 ? DType::i32 : DType::f32) UNARY(reshape, {2}) UNARY(transpose)
        UNARY(broadcast_to, {2, 1, 1, 2}) UNARY(tile, {1, 1, 1, 2}) UNARY(slice, {{3, 1}}) UNARY(pad, Index(8, 1))
        UNARY(fft) UNARY(ifft) UNARY(rfft) UNARY(irfft, 2) UNARY(stft, reshape(x, {2}), 1)
        // clang-format on
        {"concat", [](X x) { return concat({x, x}, 0); }},
        {"where",
         [](X x) { return where(Tensor::full(cpu_device(), {DType::boolean}, true), x, x); }},
        {"matmul", [](X x) { return matmul(x, reshape(x, {2, 1})); }},
        {"matmul_integer", [](X x) { return matmul_integer(x, reshape(x, {2, 1})); }},
        {"gemm", [](X x) { return gemm(reshape(x, {1, 2}), reshape(x, {2, 1})); }},
        {"einsum", [](X x) { return einsum("...i,...i", {x, x}); }},
        {"batch_norm", [=](X x) { return batch_norm(x, first(x), first(x), first(x), first(x)); }},
        {"group_norm", [=](X x) { return group_norm(x, 1, first(x), first(x)); }},
        {"rotary_embedding", [=](X x) { return rotary_embedding(x, first(x), first(x)); }},
        {"grid_sample", [=](X x) { return grid_sample(x, cast(index, DType::f32)); }},
        {"roi_align",
         [=](X x) { return roi_align(x, broadcast_to(one, {1, 4}), first(index), 1, 1, {.samples = 1}); }},
        {"take", [=](X x) { return take(x, index, 3); }},
        {"take_along_axis", [=](X x) { return take_along_axis(x, index, 3); }},
        {"put_along_axis", [=](X x) { return put_along_axis(x, index, x, 3); }},
        {"top_k", [](X x) { return top_k(x, 1).values; }},
        {"quantize", [=](X x) { return quantize(one, one, x); }},
        {"dequantize", [=](X x) { return dequantize(x, one, x); }},
    };
}

/// Whether OpenCL has a kernel for each step, on a device with no extensions.
bool runs_on_bare_opencl(const Graph& graph) {
    opencl::CLContext& context =
        static_cast<opencl::CLBackend&>(backend_of(*opencl_device())).context();
    const auto extensions = std::exchange(context.options.extensions, {});
    const auto has_kernel = [&](const Node& node) {
        const std::vector<TensorType> types = graph.input_types(node);
        try {
            return !node.op || !opencl::variants_for(context, {*node.op, types, node.type}).empty();
        } catch (const Error& error) {
            EXPECT_THAT(error.what(), HasSubstr("cl_khr_fp64"));
            return false;
        }
    };
    const bool runs = std::ranges::all_of(graph.nodes, has_kernel);
    context.options.extensions = extensions;
    return runs;
}

std::string joined_types(const std::vector<std::string>& names) {
    std::string text = fmt::format("{}", fmt::join(names, ", "));
    for (const auto& [list, word] : {std::pair{"i8, i16, i32, i64, u8, u16, u32, u64", "integers"},
                                     {"f32, f16, bf16, f64", "floats"},
                                     {"floats, bool, integers", "all"}}) {
        if (const size_t at = text.find(list); at != std::string::npos) {
            text.replace(at, std::string_view(list).size(), word);
        }
    }
    return text;
}

std::string function_rows() {
    std::map<std::string, std::set<std::string>> by_support;
    for (const auto& [name, function] : functions()) {
        std::vector<std::string> taken;
        std::vector<std::string> need_doubles;
        for (int number = 0; number <= static_cast<int>(DType::u64); ++number) {
            const TensorType type{static_cast<DType>(number), {1, 1, 1, 2}};
            const auto tracer = Tracer::start(cpu_device(), {&type, 1}, Tracer::Constants::copied);
            try {
                const Graph graph = tracer->finish(std::array{function(tracer->inputs()[0])});
                taken.push_back(to_string(type.dtype));
                need_doubles.insert(need_doubles.end(), runs_on_bare_opencl(graph) ? 0 : 1,
                                    taken.back());
            } catch (const Error& error) {
                EXPECT_EQ(error.code(), ErrorCode::invalid_argument);
            }
        }
        EXPECT_FALSE(taken.empty()) << name;

        by_support[joined_types(taken) + " | " + joined_types(need_doubles)].insert(name);
    }
    std::string rows;
    for (const auto& [support, names] : by_support) {
        rows += fmt::format("| `{}` | {} |\n", fmt::join(names, "`, `"), support);
    }
    return rows;
}

std::string onnx_rows() {
    std::map<std::string, std::vector<std::string_view>> by_domain;
    for (const auto& [name, importer] : onnx::importers()) {
        const size_t dot = name.rfind('.');
        by_domain[dot == std::string::npos ? "ai.onnx" : std::string(name.substr(0, dot))]
            .push_back(name.substr(dot + 1));
    }
    std::string rows;
    for (const auto& [domain, names] : by_domain) {
        rows += fmt::format("| `{}` | {} |\n", domain, fmt::join(names, ", "));
    }
    return rows;
}

std::string inert_rows() {
    std::string rows;
    for (const auto& [name, operators, reason] : onnx::inert_attributes) {
        rows += fmt::format("| `{}` | {} | {} |\n", name, operators, reason);
    }
    return rows;
}

TEST(OperatorsPage, SaysWhatTheCodeDoes) {
    TANDEM_NEED_OPENCL();
    const std::string page = fmt::format(R"(# Operators

This page is generated from the code. `TANDEM_WRITE_DOCS=1 make test` writes it again.

## Functions

The CPU and OpenCL both run every function on every type that it takes. On an OpenCL device without
`cl_khr_fp64`, some steps for the types in the last column fall back to the CPU.

| Functions | Types | Need `cl_khr_fp64` |
|---|---|---|
{}
For `quantize` the types are the result's. `nonzero` takes every type, `non_max_suppression` any
floats, and `clip` integers too.

## ONNX

These are supported in opsets {} to {}, for every type above that ONNX allows them. Each is made of the
functions' kernels, so both backends run it. [Models](models.md) has the limits.

| Domain | Operators |
|---|---|
{}
An attribute or an input that Tandem does not read is an error that names it. These have no effect on
results, and neither has any whose name starts with `__`:

| Attribute | Of | Because |
|---|---|---|
{})",
                                         function_rows(), onnx::oldest_opset, onnx::newest_opset,
                                         onnx_rows(), inert_rows());
    if (!os::environment("TANDEM_WRITE_DOCS").empty()) {
        std::ofstream(source_file("docs/operators.md")) << page;
    }
    EXPECT_EQ(read_file(source_file("docs/operators.md")), page);
}

}  // namespace
}  // namespace tandem::test
