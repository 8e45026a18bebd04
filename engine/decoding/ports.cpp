#include "decoding/ports.hpp"

#include <algorithm>

namespace tandem {
namespace {

using Values = std::vector<ValueInfo>;

std::optional<size_t> position_of(const Values& values, std::initializer_list<std::string> names) {
    for (const std::string& name : names) {
        if (const auto found = std::ranges::find(values, name, &ValueInfo::name);
            found != values.end()) {
            return found - values.begin();
        }
    }
    return std::nullopt;
}

/// The one with a name that was given, which must exist, or else one with a usual name.
std::optional<size_t> port(const Values& values, const std::string& given,
                           std::initializer_list<std::string> usual = {}) {
    const std::optional<size_t> found =
        given.empty() ? position_of(values, usual) : position_of(values, {given});
    require(found || given.empty(), "the model has nothing named \"{}\"", printable(given));
    return found;
}

std::string replaced(std::string text, size_t at, std::string_view old_part,
                     std::string_view new_part) {
    return text.compare(at, old_part.size(), old_part) == 0
               ? text.replace(at, old_part.size(), new_part)
               : "";
}

std::optional<CachePorts> cache_named(const Model& model, const std::string& name) {
    const std::optional<size_t> past = position_of(model.inputs(), {name});
    const std::optional<size_t> present = position_of(
        model.outputs(),
        {replaced(name, 0, "past_key_values", "present"), replaced(name, 0, "past", "present")});
    return past && present ? std::optional(CachePorts{*past, *present}) : std::nullopt;
}

void add_usual_caches(const Model& model, DecoderPorts& ports) {
    for (const ValueInfo& input : model.inputs()) {
        const std::string& name = input.name;
        const size_t at = name.rfind("key");
        if (!name.starts_with("past") || at == std::string::npos) {
            continue;
        }
        const auto keys = cache_named(model, name);
        const auto values = cache_named(model, replaced(name, at, "key", "value"));
        if (keys && values) {
            auto& list =
                name.find("encoder") == std::string::npos ? ports.caches : ports.encoder_caches;
            list.insert(list.end(), {*keys, *values});
        }
    }
}

}  // namespace

DecoderPorts DecoderPorts::of(const Model& model, const DecoderNames& names) {
    const Values& inputs = model.inputs();
    DecoderPorts ports;
    for (const auto& [past, present] : names.caches) {
        require(!past.empty() && !present.empty() && names.caches.size() % 2 == 0,
                "the caches must be named in pairs of keys and values, each with its present");
        ports.caches.push_back(
            {port(inputs, past).value(), port(model.outputs(), present).value()});
    }
    if (names.caches.empty()) {
        add_usual_caches(model, ports);
    }
    require(
        !ports.caches.empty(),
        "the model is no decoder: it has no KV cache, such as an input \"past_key_values.0.key\" "
        "with an output \"present.0.key\"");
    for (const CachePorts& cache : ports.caches) {
        const ValueInfo& past = inputs[cache.past];
        require(past.shape && past.shape->size() == 4 && !(*past.shape)[2].extent &&
                    is_float(past.dtype),
                "the cache \"{}\" must be floats [batch, heads, any length, head_dim], not {}",
                printable(past.name), to_string(past));
    }
    const std::optional<size_t> ids = port(inputs, names.ids, {"decoder_input_ids", "input_ids"});
    require(ids.has_value(), "the model is no decoder: it has no input \"input_ids\"");
    ports.ids = *ids;
    ports.logits = port(model.outputs(), names.logits, {"logits"}).value_or(0);
    require(!ports.is_present(ports.logits),
            "the model is no decoder: it has no output \"logits\"");

    const bool has_encoder = inputs[*ids].name == "decoder_input_ids";
    ports.mask =
        port(inputs, names.mask, {"decoder_attention_mask", has_encoder ? "" : "attention_mask"});
    ports.positions = port(inputs, names.positions, {"position_ids"});
    ports.cache_position = position_of(inputs, {"cache_position"});
    ports.has_past = position_of(inputs, {"use_cache_branch"});
    ports.logits_kept = position_of(inputs, {"num_logits_to_keep", "logits_to_keep"});
    return ports;
}

std::optional<DecoderPorts> DecoderPorts::find(const Model& model) try {
    const auto is_past = [](const ValueInfo& input) { return input.name.starts_with("past"); };
    return std::ranges::any_of(model.inputs(), is_past) ? std::optional(of(model, {}))
                                                        : std::nullopt;
} catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_argument) {
        throw;
    }
    return std::nullopt;
}

bool DecoderPorts::is_past(size_t input) const {
    return std::ranges::count(caches, input, &CachePorts::past) > 0;
}

bool DecoderPorts::is_present(size_t output) const {
    return std::ranges::count(caches, output, &CachePorts::present) > 0;
}

}  // namespace tandem
