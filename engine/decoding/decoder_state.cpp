// Running a model on more tokens: in chunks of a few sizes, so that few forms are compiled.
#include "decoding/decoder_state.hpp"

#include <bit>

#include "functions/axes.hpp"

namespace tandem {
namespace {

/// The same tokens with each sequence's real ones first, and where each of the given ones went.
std::pair<Tokens, Integers> with_real_ones_first(const Tokens& given) {
    const int64_t count = given.count();
    Tokens moved{Integers(given.ids.size()), given.real};
    Integers places(given.ids.size());
    for (int64_t b = 0; b < given.batch(); ++b) {
        for (int64_t i = 0, next = 0; i < count; ++i) {
            if (given.real[b][i]) {
                moved.ids[b * count + next] = given.ids[b * count + i];
                places[b * count + i] = b * count + next++;
            }
        }
    }
    return {moved, places};
}

bool has_padding(const Padding& real) {
    return std::ranges::any_of(real,
                               [](const auto& row) { return std::ranges::count(row, false) > 0; });
}

bool has_row_for_each(const Tensor& output, int64_t batch, int64_t tokens) {
    return output.shape().rank() > 1 && output.shape()[0] == batch && output.shape()[1] == tokens;
}

}  // namespace

/// One run's outputs in the model's order, with the presents empty.
struct Decoder::State::Piece {
    std::vector<Tensor> outputs;
    int64_t count;
    int64_t padded;
};

Decoder::State::State(Plan handle, DecoderOptions given)
    : plan(std::move(handle)),
      options(std::move(given)),
      engine(Internals::of(plan).for_decoding()),
      steps(engine.cached_steps(DecoderPorts::of(engine.model, options.names))),
      inputs(engine.model, steps->ports, options.inputs, engine.target.device, engine.target.cpu) {
    require(options.capacity > 0 && options.capacity <= 1 << 24,
            "a decoder's capacity is from 1 to {} tokens, not {}", 1 << 24, options.capacity);
}

void Decoder::State::check_tokens(const Tokens& tokens) const {
    const int64_t length = std::ssize(sequences.tokens);
    require(length == 0 || tokens.batch() == std::ssize(sequences.padding),
            "the cache has {} sequences, but the ids are for {}", sequences.padding.size(),
            tokens.batch());
    require(tokens.count() <= options.capacity - length,
            "{} more tokens do not fit: the cache has {}, and its capacity is {}", tokens.count(),
            length, options.capacity);
    for (int64_t i = 0; i < std::ssize(tokens.ids); ++i) {
        require((tokens.ids[i] >= 0 && tokens.ids[i] < inputs.vocabulary) ||
                    !tokens.real[i / tokens.count()][i % tokens.count()],
                "the id {} is outside the vocabulary of {}", tokens.ids[i], inputs.vocabulary);
    }
    require(!has_padding(tokens.real) ||
                (steps->ports.mask && (inputs.has_all_logits || !inputs.pads_on_right)),
            "the model cannot take padding, since it has {}",
            steps->ports.mask ? "logits for only its last token" : "no input for a mask");
}

/// A power of two. On a GPU, extra tokens cost less than another pass over the weights does.
int64_t Decoder::State::padded_count(int64_t tokens, int64_t past, bool may_pad) const {
    const bool on_cpu = is_host(engine.target.device);
    const auto most =
        static_cast<size_t>(std::min<int64_t>(inputs.most_tokens, on_cpu ? 256 : 2048));
    const auto wanted = std::min(static_cast<size_t>(tokens), most);
    const auto padded = static_cast<int64_t>(std::bit_ceil(wanted));
    const bool pads = may_pad && inputs.has_all_logits && padded <= options.capacity - past &&
                      (!on_cpu || padded - tokens <= 4 + tokens / 8);
    return pads ? padded : static_cast<int64_t>(std::bit_floor(wanted));
}

std::vector<Tensor> Decoder::State::pasts_of(const Sequences& from, int64_t batch,
                                             int64_t length) const {
    std::vector<Tensor> pasts;
    for (const CachePorts& cache : steps->ports.caches) {
        const size_t i = pasts.size();
        const TensorType type = inputs.empty_past(cache.past, batch);
        pasts.push_back(length == 0             ? Tensor::full(engine.target.device, type, 0)
                        : from.presents.empty() ? read_store(from.store, i, length, type.dtype)
                        : from.presents[i].shape()[2] == length
                            ? from.presents[i]
                            : part(from.presents[i], 2, 0, length));
    }
    return pasts;
}

std::optional<Decoder::State::Piece> Decoder::State::run_cached(Sequences& next, const Chunk& chunk,
                                                                bool is_last,
                                                                const Wishes& wishes) const {
    const DecoderPorts& ports = steps->ports;
    const int64_t batch = chunk.tokens.batch();
    const int64_t past = chunk.past();
    std::vector<Tensor> given = inputs.for_chunk(chunk, next.encoder_caches);
    StepKind kind{{},
                  std::nullopt,
                  options.capacity,
                  wishes.with_last_logits && inputs.has_all_logits && chunk.padded > 1};
    for (size_t i = 0; i < given.size(); ++i) {
        kind.types.push_back(Internals::is_empty(given[i]) ? inputs.empty_past(i, batch)
                                                           : given[i].type());
    }
    kind.types = steps->with_past(std::move(kind.types), 0);
    const auto step = steps->step_for(kind, past);
    const auto from_host = step->executable ? step->host_values(given, past) : std::nullopt;
    if (!from_host) {
        return std::nullopt;
    }

    const bool is_new = next.store.empty();
    next.store = allocate_store(engine.target.device, step->store_types, std::move(next.store));
    for (size_t i = 0; observe && is_new && i < next.store.size(); ++i) {
        copy_into(Tensor::full(engine.target.cpu, step->store_types[i], std::nan("")),
                  next.store[i]);
    }
    if (!next.presents.empty()) {
        write_store(next.store, pasts_of(next, batch, past));
        next.presents.clear();
    }
    const std::vector<Tensor> pasts = observe ? pasts_of(next, batch, past) : std::vector<Tensor>{};

    Piece piece{std::vector<Tensor>(engine.model.outputs().size()), chunk.count, chunk.padded};
    const auto take_outputs = [&](const std::vector<Tensor>& others) {
        for (size_t i = 0, taken = 0; i < piece.outputs.size(); ++i) {
            piece.outputs[i] = ports.is_present(i) ? Tensor() : others[taken++];
        }
        if (is_last && wishes.with_last_logits) {
            wishes.with_last_logits(piece.outputs[ports.logits]);
        }
    };
    step->run(next.store, past, chunk.count - 1, given, *from_host, engine.arenas,
              {.runner = wishes.runner, .options = &wishes.options, .meanwhile = take_outputs});

    if (observe) {
        DecoderCall call{given, piece.outputs,
                         kind.one_row ? std::optional(chunk.count - 1) : std::nullopt};
        const std::vector<Tensor> presents = pasts_of(next, batch, past + chunk.padded);
        for (size_t i = 0; i < pasts.size(); ++i) {
            call.inputs[ports.caches[i].past] = pasts[i];
            call.outputs[ports.caches[i].present] = presents[i];
        }
        observe(call);
    }
    return piece;
}

Decoder::State::Piece Decoder::State::run_exact(Sequences& next, const Chunk& chunk,
                                                const Wishes& wishes) const {
    const DecoderPorts& ports = steps->ports;
    std::vector<Tensor> given = inputs.for_chunk(chunk, next.encoder_caches);
    const std::vector<Tensor> pasts = pasts_of(next, chunk.tokens.batch(), chunk.past());
    for (size_t i = 0; i < pasts.size(); ++i) {
        given[ports.caches[i].past] = pasts[i];
    }
    Piece piece{engine.run_exactly(given, {.runner = wishes.runner, .options = &wishes.options}),
                chunk.count, chunk.count};
    if (wishes.with_last_logits && chunk.first + chunk.count == chunk.tokens.count()) {
        wishes.with_last_logits(part(piece.outputs[ports.logits], 1, -1, INT64_MAX));
    }
    if (observe) {
        observe({given, piece.outputs, std::nullopt});
    }
    next.presents.clear();
    for (const CachePorts& cache : ports.caches) {
        next.presents.push_back(std::exchange(piece.outputs[cache.present], {}));
    }
    for (const CachePorts& cache : ports.encoder_caches) {
        if (chunk.past() == 0) {
            next.encoder_caches[cache.past] = piece.outputs[cache.present];
        }
    }
    return piece;
}

std::vector<Tensor> Decoder::State::extend(Sequences& next, const Tokens& given,
                                           const Wishes& wishes) const {
    const DecoderPorts& ports = steps->ports;
    const int64_t batch = given.batch();
    const int64_t count = given.count();
    const bool moves = inputs.pads_on_right && has_padding(given.real);
    auto [tokens, places] = moves ? with_real_ones_first(given) : std::pair(given, Integers());
    for (int64_t& id : tokens.ids) {
        id = std::clamp<int64_t>(id, 0, inputs.vocabulary - 1);  // Padding may hold anything.
    }
    next.padding.resize(batch);

    std::vector<Piece> pieces;
    bool may_pad = true;
    for (int64_t first = 0; first < count;) {
        const int64_t left = count - first;
        const int64_t past = std::ssize(next.tokens) + first;
        const int64_t padded = padded_count(left, past, may_pad);
        const bool takes_other_branch = ports.has_past && past == 0;
        std::optional<Piece> piece;
        try {
            if (!takes_other_branch) {
                piece =
                    run_cached(next, {next.padding, tokens, first, std::min(left, padded), padded},
                               padded >= left, wishes);
            }
        } catch (const Error& error) {
            // The added tokens may have passed the end of the model's table of positions.
            if (padded <= left || error.code() != ErrorCode::invalid_argument) {
                throw;
            }
            may_pad = false;
            continue;
        }
        const int64_t all = takes_other_branch ? left : std::min(left, inputs.most_tokens);
        pieces.push_back(piece ? std::move(*piece)
                               : run_exact(next, {next.padding, tokens, first, all, all}, wishes));
        first += pieces.back().count;
    }

    next.tokens.insert(next.tokens.end(), tokens.ids.begin(), tokens.ids.begin() + count);
    for (int64_t b = 0; b < batch; ++b) {
        next.padding[b].insert(next.padding[b].end(), given.real[b].begin(), given.real[b].end());
    }
    if (wishes.with_last_logits) {
        return {};
    }

    const auto joined_output = [&, &order = places](size_t output) {
        std::vector<Tensor> parts;
        for (const Piece& piece : pieces) {
            const Tensor& own = piece.outputs[output];
            if (!has_row_for_each(own, batch, piece.padded) ||
                (output == ports.logits && !inputs.has_all_logits)) {
                return pieces.back().outputs[output];
            }
            parts.push_back(piece.count == piece.padded ? own : part(own, 1, 0, piece.count));
        }
        const Tensor whole = parts.size() == 1 ? parts[0] : concat(parts, 1);
        return moves ? reshape(pick(reshape(whole, {batch * count, -1}),
                                    tensor_of(whole.device(), order), 0),
                               whole.shape())
                     : whole;
    };
    std::vector<Tensor> outputs{joined_output(ports.logits)};
    for (size_t i = 0; i < engine.model.outputs().size(); ++i) {
        if (i != ports.logits && !ports.is_present(i) &&
            std::ranges::count(ports.encoder_caches, i, &CachePorts::present) == 0) {
            outputs.push_back(joined_output(i));
        }
    }
    return outputs;
}

PlanInfo Decoder::State::prepare_token() const {
    const DecoderPorts& ports = steps->ports;
    const int64_t batch = inputs.usual_batch();
    const Tokens tokens{Integers(batch), Padding(batch, {true})};
    Sequences scratch;
    if (ports.has_past) {
        extend(scratch, tokens, {RunOptions{}});  // The encoder's caches get their shapes from it.
    }
    const std::vector<Tensor> given =
        inputs.for_chunk({tokens.real, tokens, 0, 1, 1}, scratch.encoder_caches);
    std::vector<TensorType> types;
    for (size_t i = 0; i < given.size(); ++i) {
        types.push_back(ports.is_past(i) ? inputs.empty_past(i, batch) : given[i].type());
    }
    const auto step =
        steps->step_for({steps->with_past(types, 0), std::nullopt, options.capacity, false}, 1);
    PlanInfo info = step->executable ? step->executable->linked_info()
                                     : engine.prepare_exactly(steps->with_past(types, 1));
    info.recompiles_for = step->executable ? std::nullopt : std::optional(step->refusal);
    return info;
}

}  // namespace tandem
