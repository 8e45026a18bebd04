#include "decoding/decoder_inputs.hpp"

#include <algorithm>

#include "functions/axes.hpp"
#include "model_source.hpp"

namespace tandem {
namespace {

int64_t declared_extent(const ValueInfo& value, size_t axis, int64_t otherwise) {
    return value.shape && axis < value.shape->size()
               ? (*value.shape)[axis].extent.value_or(otherwise)
               : otherwise;
}

}  // namespace

DecoderInputs::DecoderInputs(const Model& model, DecoderPorts ports,
                             const std::map<std::string, Tensor>& given, const Device& device,
                             Device cpu)
    : model_(model), ports_(std::move(ports)), cpu_(std::move(cpu)), given_(model.inputs().size()) {
    const ValueInfo& ids = model.inputs()[ports_.ids];
    usual_batch_ = declared_extent(ids, 0, 1);
    std::vector<CachePorts> caches = ports_.caches;
    if (ports_.has_past) {
        caches.insert(caches.end(), ports_.encoder_caches.begin(), ports_.encoder_caches.end());
    }
    for (const CachePorts& cache : caches) {
        const ValueInfo& past = model.inputs()[cache.past];
        pasts_[cache.past] = {past.dtype,
                              {1, declared_extent(past, 1, 1), declared_extent(past, 2, 0),
                               declared_extent(past, 3, 1)}};
    }
    take_given(given, device);

    // The half of an encoder-decoder that has a past is exported for one token at a time.
    const auto is_encoders = [](const ValueInfo& input) {
        return input.name.starts_with("past") && input.name.find("encoder") != std::string::npos;
    };
    if (declared_extent(ids, 1, 0) == 1 || std::ranges::any_of(model.inputs(), is_encoders)) {
        most_tokens = 1;
    }
    pads_on_right = model.operator_counts().contains("com.microsoft.GroupQueryAttention");
    learn_from_trace();
}

void DecoderInputs::take_given(const std::map<std::string, Tensor>& given, const Device& device) {
    const std::vector<ValueInfo>& declared = model_.inputs();
    const auto is_supplied = [&](size_t i) {
        return i == ports_.ids || i == ports_.mask || i == ports_.positions ||
               i == ports_.has_past || i == ports_.cache_position || i == ports_.logits_kept ||
               pasts_.contains(i);
    };
    for (const auto& [name, tensor] : given) {
        const auto i = static_cast<size_t>(std::ranges::find(declared, name, &ValueInfo::name) -
                                           declared.begin());
        require(i < declared.size(), "the model has no input \"{}\"", printable(name));
        require(!is_supplied(i), "the decoder supplies the input \"{}\" itself", printable(name));
        given_[i] = copy_of(tensor, device);
        if (name.find("encoder") != std::string::npos && tensor.shape().rank() > 0) {
            usual_batch_ = tensor.shape()[0];
        }
    }
    const auto states = given.find("encoder_hidden_states");
    for (size_t i = 0; i < declared.size(); ++i) {
        if (is_supplied(i) || !Internals::is_empty(given_[i])) {
            continue;
        }
        require(declared[i].name == "encoder_attention_mask" && states != given.end() &&
                    states->second.shape().rank() == 3,
                "the model's input \"{}\" must be given among the decoder's inputs",
                printable(declared[i].name));
        given_[i] = Tensor::full(
            device, {declared[i].dtype, axes_between(states->second.shape(), 0, 2)}, 1);
    }
}

void DecoderInputs::learn_from_trace() {
    const int64_t count = ports_.has_past ? 2 : std::min<int64_t>(most_tokens, 2);
    const Padding earlier(usual_batch_);
    const Tokens tokens{std::vector<int64_t>(usual_batch_ * count),
                        Padding(usual_batch_, std::vector(count, true))};
    const std::vector<Tensor> examples = for_chunk({earlier, tokens, 0, count, count}, {});
    std::vector<TensorType> types;
    for (size_t i = 0; i < examples.size(); ++i) {
        types.push_back(ports_.is_past(i) ? empty_past(i, usual_batch_) : examples[i].type());
    }
    const ModelSource& source = Internals::of(model_);
    source.check_inputs(types);
    const auto tracer = Tracer::start(source.host, types, Tracer::Constants::shared);
    std::vector<Tensor> traced = tracer->inputs();
    for (const std::optional<size_t> flag : {ports_.has_past, ports_.logits_kept}) {
        if (flag) {
            traced[*flag] = examples[*flag];
        }
    }
    const std::vector<Tensor> outputs = source.record(*tracer, traced);

    for (const CachePorts& cache : ports_.caches) {
        const Shape& present = outputs[cache.present].shape();
        require(present.rank() == 4 && present[2] == count, "{} tokens make a cache of {}", count,
                present);
        pasts_[cache.past].shape = {1, present[1], 0, present[3]};
    }
    const TensorType& logits = outputs[ports_.logits].type();
    require(logits.shape.rank() == 3 && is_float(logits.dtype) && logits.shape.count() > 0,
            "the logits must be floats [batch, tokens, vocabulary], not {}", logits);
    vocabulary = logits.shape[2];
    has_all_logits = logits.shape[1] == count;
}

TensorType DecoderInputs::empty_past(size_t input, int64_t batch) const {
    TensorType type = pasts_.at(input);
    type.shape[0] = batch;
    return type;
}

Tensor DecoderInputs::integers(size_t input, const Shape& shape,
                               const std::vector<int64_t>& values) const {
    return as(Tensor::from(cpu_, shape, values), model_.inputs()[input].dtype);
}

std::vector<Tensor> DecoderInputs::for_chunk(const Chunk& chunk,
                                             const std::map<size_t, Tensor>& encoder_caches) const {
    const int64_t batch = chunk.tokens.batch();
    const int64_t past = chunk.past();
    const int64_t total = past + chunk.padded;
    std::vector<int64_t> ids(batch * chunk.padded);
    std::vector<int64_t> positions;
    std::vector<int64_t> mask(batch * total);
    for (int64_t b = 0; b < batch; ++b) {
        std::copy_n(chunk.tokens.ids.begin() + b * chunk.tokens.count() + chunk.first, chunk.count,
                    ids.begin() + b * chunk.padded);
        const std::span row = std::span(mask).subspan(b * total, total);
        const auto new_ones = std::ranges::copy(chunk.earlier[b], row.begin()).out;
        int64_t position = std::count(row.begin(), new_ones, 1) + (pads_on_right ? chunk.first : 0);
        if (pads_on_right) {
            std::fill(std::fill_n(row.begin(), position + chunk.padded, 1), row.end(), 0);
        } else {
            std::fill(
                std::copy_n(chunk.tokens.real[b].begin(), chunk.first + chunk.count, new_ones),
                row.end(), 1);
            position += std::count(new_ones, new_ones + chunk.first, 1);
        }
        for (int64_t i = 0; i < chunk.padded; ++i) {
            const bool is_real = pads_on_right || (i < chunk.count && row[past + i] != 0);
            positions.push_back(is_real ? position++ : 1);
        }
    }

    std::vector<Tensor> inputs = given_;
    inputs[ports_.ids] = integers(ports_.ids, {batch, chunk.padded}, ids);
    if (ports_.mask) {
        inputs[*ports_.mask] = integers(*ports_.mask, {batch, total}, mask);
    }
    if (ports_.positions) {
        inputs[*ports_.positions] = integers(*ports_.positions, {batch, chunk.padded}, positions);
    }
    if (const std::optional<size_t> input = ports_.cache_position) {
        inputs[*input] = as(iota(cpu_, chunk.padded) + past, model_.inputs()[*input].dtype);
    }
    for (const auto& [input, value] :
         {std::pair{ports_.has_past, past > 0}, {ports_.logits_kept, false}}) {
        if (input) {
            const auto& shape = model_.inputs()[*input].shape;
            inputs[*input] = integers(*input, filled(shape && shape->empty() ? 0 : 1, 1), {value});
        }
    }
    for (const CachePorts& cache : ports_.encoder_caches) {
        if (ports_.has_past) {
            inputs[cache.past] = past > 0 ? encoder_caches.at(cache.past)
                                          : Tensor::full(cpu_, empty_past(cache.past, batch), 0);
        }
    }
    return inputs;
}

}  // namespace tandem
