#include "decoding/cached_step.hpp"

#include <bit>

#include "compile_graph.hpp"
#include "functions/axes.hpp"
#include "passes/passes.hpp"

namespace tandem {
namespace {

/// Graphs drop what is empty, and broadcast what has one element. So neither is a fair sample.
constexpr int64_t shortest_sample = 2;

/// Whether an error says that a model cannot be compiled in this way, and may yet be in another.
bool is_refusal(const Error& error) {
    return error.code() == ErrorCode::unsupported || error.code() == ErrorCode::invalid_argument;
}

}  // namespace

std::optional<std::vector<Tensor>> CachedStep::host_values(const std::vector<Tensor>& inputs,
                                                           int64_t past) const {
    const size_t first = store_types.size() + 2 + inputs.size();
    std::vector<bool> wanted;
    for (size_t i = 0; i < host_shapes.size(); ++i) {
        wanted.push_back(executable->reads(first + i));
    }
    std::optional<std::vector<Tensor>> values = host->run(inputs, past, wanted);
    for (size_t i = 0; values && i < wanted.size(); ++i) {
        if (Tensor& value = (*values)[i]; wanted[i] && value.shape() != host_shapes[i]) {
            value = pad_axis(value, -1, 0, host_shapes[i][-1] - value.shape()[-1]);
        }
    }
    return values;
}

std::vector<Tensor> CachedStep::run(const KvStore& store, int64_t past, int64_t row,
                                    const std::vector<Tensor>& inputs,
                                    const std::vector<Tensor>& from_host, ArenaPool& arenas,
                                    const RunSettings& settings) const {
    std::vector<Tensor> all = store;
    for (const int64_t number : {past, row}) {
        all.push_back(executable->reads(all.size()) ? tensor_of(store[0].device(), Integers{number})
                                                    : Tensor());
    }
    all.insert(all.end(), inputs.begin(), inputs.end());
    all.insert(all.end(), from_host.begin(), from_host.end());
    return executable->run(all, arenas, settings);
}

std::vector<TensorType> CachedSteps::with_past(std::vector<TensorType> types, int64_t past) const {
    for (const CachePorts& cache : ports.caches) {
        types[cache.past].shape[2] = past;
    }
    if (ports.mask) {
        types[*ports.mask].shape[-1] = past + types[ports.ids].shape[-1];
    }
    return types;
}

std::vector<TensorType> CachedSteps::output_types(const CachedStep& step, TensorTypes types) const {
    std::vector<TensorType> outputs;
    auto next = step.executable->info().outputs.begin();
    for (size_t i = 0; i < model_.outputs().size(); ++i) {
        const auto cache = std::ranges::find(ports.caches, i, &CachePorts::present);
        if (cache == ports.caches.end()) {
            outputs.push_back(*next++);
        } else {
            outputs.emplace_back(types[cache->past]).shape[2] += types[ports.ids].shape[1];
        }
    }
    return outputs;
}

CachedSteps::Bound CachedSteps::bind(const StepKind& kind, int64_t most_past) const {
    const ModelSource& source = Internals::of(model_);
    GrowingInputs given{{shortest_sample, most_past},
                        {with_past(kind.types, shortest_sample), with_past(kind.types, most_past)},
                        {},
                        {},
                        target_.cpu};
    for (const std::optional<size_t> input : {ports.mask, ports.positions, ports.cache_position}) {
        given.on_host.insert(given.on_host.end(), input ? 1 : 0, input.value_or(0));
    }
    for (const auto& [input, value] : {std::pair{ports.has_past, int64_t{1}},
                                       {ports.logits_kept, kind.logits_kept.value_or(0)}}) {
        if (input) {
            given.constants[*input] = Tensor::full(source.host, kind.types[*input], value);
        }
    }
    GrowingTrace trace = source.trace_growing(given);

    const Precision precision = target_.options.precision;
    CacheBinding binding{
        .graphs = std::move(trace.graphs),
        .pasts = given.pasts,
        .caches = ports.caches,
        .tokens = kind.types[ports.ids].shape[-1],
        .capacity = kind.capacity,
        .narrow = precision == Precision::f16    ? std::optional(DType::f16)
                  : precision == Precision::bf16 ? std::optional(DType::bf16)
                                                 : std::nullopt,
        .pruned_output = kind.one_row ? std::optional(ports.logits) : std::nullopt};
    return {bind_caches(std::move(binding), source.host), trace.host};
}

CachedStep CachedSteps::compile(const StepKind& kind, int64_t past) const {
    // A model's table of positions may end before the capacity. Bisection finds where.
    int64_t works = std::max(past, shortest_sample + 1);
    int64_t fails = std::max(works, kind.capacity - kind.types[ports.ids].shape[-1]);
    const auto attempt = [&](int64_t most_past) -> std::optional<Bound> {
        try {
            return bind(kind, most_past);
        } catch (const Error& error) {
            if (!is_refusal(error)) {
                throw;
            }
            return std::nullopt;
        }
    };
    std::optional<Bound> bound = attempt(fails);
    works = bound ? fails : works;
    bound = bound ? std::move(bound) : bind(kind, works);
    while (fails - works > 1) {
        const int64_t middle = works + (fails - works) / 2;
        std::optional<Bound> longer = attempt(middle);
        (longer ? works : fails) = middle;
        bound = longer ? std::move(longer) : std::move(bound);
    }

    CachedStep step{.kind = kind, .most_past = works, .host = bound.value().host};
    Graph& graph = bound.value().graph;
    const size_t layers = ports.caches.size() / 2;
    for (NodeId id = 0; id < graph.input_count; ++id) {
        if (id < layers) {
            step.store_types.push_back(graph.nodes[id].type);
        } else if (id >= layers + 2 + kind.types.size()) {
            step.host_shapes.push_back(graph.nodes[id].type.shape);
        }
    }
    step.executable = compile_graph(std::move(graph), Internals::of(model_), target_, true, layers);
    return step;
}

std::shared_ptr<const CachedStep> CachedSteps::step_for(const StepKind& kind, int64_t past) const {
    const auto serves = [&](const CachedStep& step) {
        return step.least_past <= past && past <= step.most_past && step.kind == kind;
    };
    if (auto step = steps_.find(serves)) {
        return step;
    }
    const std::scoped_lock lock(compiling_);
    if (auto compiled_meanwhile = steps_.find(serves)) {
        return compiled_meanwhile;
    }
    try {
        require(target_.options.optimize, "it is not optimised");
        return steps_.add(std::make_shared<CachedStep>(compile(kind, past)));
    } catch (const Error& error) {
        if (!is_refusal(error)) {
            throw;
        }
        return steps_.add(std::make_shared<CachedStep>(
            CachedStep{.kind = kind, .least_past = past, .refusal = error.what()}));
    }
}

std::shared_ptr<const CachedStep> CachedSteps::step_for(TensorTypes types,
                                                        std::optional<int64_t> logits_kept) const {
    constexpr size_t least_capacity = 64;
    Internals::of(model_).check_inputs(types);
    const std::vector<TensorType> given(types.begin(), types.end());
    const int64_t past = types[ports.caches[0].past].shape[2];
    if (past == 0 || types[ports.ids].shape.rank() != 2 || types[ports.ids].shape.count() == 0 ||
        (ports.mask && types[*ports.mask].shape.rank() == 0) || with_past(given, past) != given) {
        return nullptr;
    }
    const auto total = static_cast<size_t>(past + types[ports.ids].shape[1]);
    const auto capacity = static_cast<int64_t>(std::bit_ceil(std::max(total, least_capacity)));
    return step_for({with_past(given, 0), logits_kept, capacity, false}, past);
}

std::optional<std::vector<Tensor>> CachedSteps::run(const std::vector<Tensor>& inputs,
                                                    ArenaPool& arenas, RunSettings settings) const {
    std::vector<TensorType> types;
    for (const Tensor& input : inputs) {
        types.push_back(input.type());
    }
    const auto number_at = [&](std::optional<size_t> input) -> std::optional<int64_t> {
        const bool is_number =
            input && *input < inputs.size() && inputs[*input].shape().count() == 1;
        return is_number ? std::optional(integers_of(inputs[*input])[0]) : std::nullopt;
    };
    const std::optional<int64_t> kept = number_at(ports.logits_kept);
    const bool has_past = !ports.has_past || number_at(ports.has_past).value_or(0) != 0;
    const auto step = has_past && (kept || !ports.logits_kept) ? step_for(types, kept) : nullptr;
    const int64_t past = step ? types[ports.caches[0].past].shape[2] : 0;
    const auto from_host =
        step && step->executable ? step->host_values(inputs, past) : std::nullopt;
    if (!from_host) {
        return std::nullopt;
    }

    const int64_t tokens = types[ports.ids].shape[1];
    std::vector<Tensor> pasts;
    for (const CachePorts& cache : ports.caches) {
        // A shorter sequence of a batch leaves some new rows unwritten, and they must not be stale.
        const Tensor& given = inputs[cache.past];
        pasts.push_back(given.shape()[0] > 1 ? pad_axis(given, 2, 0, tokens) : given);
        settings.bytes_held += given.type().bytes() / past * (past + tokens + step->kind.capacity);
    }
    std::span<const Tensor> offered;
    std::vector<Tensor> offered_for_step;
    if (settings.offer) {
        const std::vector<TensorType> wanted = output_types(*step, types);
        offered = settings.offer(wanted);
        offered =
            std::ranges::equal(offered, wanted, {}, &Tensor::type) ? offered : offered.first(0);
        for (size_t i = 0; i < offered.size(); ++i) {
            if (!ports.is_present(i)) {
                offered_for_step.push_back(offered[i]);
            }
        }
        settings.offer = [&](const std::vector<TensorType>&) {
            return std::span(offered_for_step);
        };
    }
    step->executable->check_memory(settings);
    std::unique_lock lock(store_mutex_);
    KvStore store = std::exchange(idle_store_, {});
    lock.unlock();
    store = allocate_store(target_.device, step->store_types, std::move(store));
    write_store(store, pasts);
    const std::vector<Tensor> others =
        step->run(store, past, 0, inputs, *from_host, arenas, settings);

    std::vector<Tensor> outputs(model_.outputs().size());
    std::vector<Tensor> presents;
    for (size_t i = 0; i < ports.caches.size() && !offered.empty(); ++i) {
        presents.push_back(offered[ports.caches[i].present]);
    }
    const bool are_in_place = !presents.empty() && read_store_into(store, presents);
    for (size_t i = 0; i < ports.caches.size(); ++i) {
        outputs[ports.caches[i].present] =
            are_in_place ? presents[i] : read_store(store, i, past + tokens, pasts[i].dtype());
    }
    auto next = others.begin();
    for (Tensor& output : outputs) {
        output = Internals::is_empty(output) ? *next++ : output;
    }
    lock.lock();
    idle_store_ = std::move(store);
    return outputs;
}

}  // namespace tandem
