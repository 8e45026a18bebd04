#include "onnx/passes.hpp"

#include "values.hpp"

namespace tandem::onnx {
namespace {

/// Unrolling lets one pass fuse with the next, but each is compiled.
constexpr int64_t most_unrolled_nodes = 128;

bool is_traced_value(const Value& value) {
    return value.tensor ? is_traced(*value.tensor)
                        : value.sequence && std::ranges::any_of(*value.sequence, is_traced);
}

std::optional<PassResults> unrolled(const Passes& passes, const Scope& scope) {
    const int64_t count = passes.count ? integers_of(*passes.count)[0] : INT64_MAX;
    PassResults last{passes.carried, {}, passes.starts};
    std::vector<Tensors> rows(passes.gathered.size());
    int64_t pass = 0;
    for (; pass < count && (!last.goes_on || holds(*last.goes_on)); ++pass) {
        scope.tracer().count_walked();
        last = passes.body(scope, scalar_tensor(scope.setting().host, DType::i64, pass),
                           std::move(last.carried), passes.fixed);
        for (size_t i = 0; i < rows.size(); ++i) {
            rows[i].push_back(tensor_in(last.gathered[i]));
        }
    }
    for (size_t i = 0; pass > 0 && i < rows.size(); ++i) {
        last.gathered[i] = passes.gathered[i] == Loop::Gathered::stacked ? Value{stack(rows[i], 0)}
                                                                         : sequence_of(rows[i]);
    }
    return pass > 0 ? std::optional(last) : std::nullopt;
}

/// A loop's body, between the tensors that Loop describes.
class LoopBody {
public:
    LoopBody(const Passes& passes, const Scope& scope)
        : setting_(scope.setting()), body_(passes.body), stream_(scope.tracer().next_stream()) {
        for (size_t i = 0; i < passes.carried.size(); ++i) {
            headers_.push_back(!passes.carried[i].tensor ||
                               (i < passes.are_optional.size() && passes.are_optional[i]));
        }
    }

    /// Keeps the constants among the fixed values, and gives the tensors of the others.
    Tensors split(const Values& fixed) {
        Tensors traced;
        for (const Value& value : fixed) {
            fixed_.push_back(is_traced_value(value) ? Fixed(!value.tensor) : Fixed(value));
            if (is_traced_value(value)) {
                append_value(traced, to_any(value), !value.tensor, setting_.host);
            }
        }
        return traced;
    }

    void append_carried(Tensors& tensors, const Values& carried) const {
        for (size_t i = 0; i < carried.size(); ++i) {
            append_value(tensors, to_any(carried[i]), headers_[i], setting_.host);
        }
    }

    Values take_carried(std::span<const Tensor> tensors) const {
        Values carried;
        for (const bool has_header : headers_) {
            carried.push_back(from_any(take_value(tensors, has_header)));
        }
        return carried;
    }

    Graph operator()(Tracer& tracer) const {
        const Tensors inputs = tracer.inputs();
        std::span<const Tensor> rest = std::span(inputs).subspan(1);
        Values fixed;
        for (const Fixed& value : fixed_) {
            fixed.push_back(value.index() == 0 ? std::get<Value>(value)
                                               : from_any(take_value(rest, std::get<bool>(value))));
        }
        // The last two are the draws outside.
        Draws draws{fixed.end()[-2], fixed.end()[-1]};
        fixed.resize(fixed.size() - 2);
        if (draws.seed.tensor) {
            const Tensor own = inputs[0] + ((stream_ + 1) << 40);
            draws.passes = {(draws.passes.tensor ? *draws.passes.tensor + own : own) *
                            int64_t{0x5851f42d4c957f2d}};
        }
        const PassResults results =
            body_(Scope(setting_, tracer, draws), inputs[0], take_carried(rest), fixed);

        const std::optional<Tensor>& goes_on = results.goes_on;
        const bool always = !goes_on || (!is_traced(*goes_on) && holds(*goes_on));
        Tensors outputs{always ? allocate_tensor(setting_.host, {DType::boolean, {0}})
                               : reshape(*goes_on, {})};
        std::ranges::transform(results.gathered, std::back_inserter(outputs), tensor_in);
        append_carried(outputs, results.carried);
        return tracer.finish(outputs);
    }

private:
    /// A constant, or for a traced value whether it has a header.
    using Fixed = std::variant<Value, bool>;

    Setting setting_;
    decltype(Passes::body) body_;
    int64_t stream_;
    std::vector<Fixed> fixed_;
    std::vector<bool> headers_;
};

std::optional<PassResults> as_plan(const Passes& passes, const Scope& scope) {
    const Device& host = scope.setting().host;
    LoopBody body(passes, scope);
    Values fixed = passes.fixed;
    fixed.insert(fixed.end(), {scope.draws().seed, scope.draws().passes});
    Tensors arguments = body.split(fixed);
    const auto loop = std::make_shared<const Loop>(Loop{body, arguments.size(), passes.gathered});
    arguments.insert(arguments.begin(),
                     {passes.count.value_or(scalar_tensor(host, DType::i64, INT64_MAX)),
                      passes.starts.value_or(scalar_tensor(host, DType::boolean, true))});
    body.append_carried(arguments, passes.carried);

    const Tensors tensors = scope.tracer().repeat(loop, arguments);
    if (tensors.empty()) {
        return std::nullopt;
    }
    std::span<const Tensor> rest = tensors;
    PassResults results;
    for (const Loop::Gathered form : passes.gathered) {
        results.gathered.push_back(from_any(take_value(rest, form != Loop::Gathered::stacked)));
    }
    results.carried = body.take_carried(rest);
    return results;
}

}  // namespace

std::optional<PassResults> Passes::run(const Scope& scope) const {
    require(!count || (count->dtype() == DType::i64 && count->shape().count() == 1),
            "a count of passes must be one i64, not {}", count ? count->type() : TensorType());
    const bool is_short =
        count && !is_traced(*count) &&
        integers_of(*count)[0] <=
            std::max<int64_t>(most_unrolled_nodes / static_cast<int64_t>(body_nodes + 1), 1);
    return is_short || !scope.tracer().has_stages() || scope.setting().is_dry_run
               ? unrolled(*this, scope)
               : as_plan(*this, scope);
}

}  // namespace tandem::onnx
