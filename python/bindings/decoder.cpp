// The Decoder class.
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include "bindings.hpp"

namespace tandem::python {
namespace {

using Caches = std::vector<std::pair<std::string, std::string>>;

void make_decoder(BoundDecoder* self, const CompiledPlan& plan, std::int64_t capacity,
                  const std::map<std::string, ArrayLike>& inputs, const std::string& ids,
                  const std::string& mask, const std::string& positions, const std::string& logits,
                  const Caches& caches) {
    DecoderOptions options{capacity, {}, {ids, mask, positions, logits, caches}};
    for (const auto& [name, array] : inputs) {
        options.inputs[name] = to_tensor(array);
    }
    new (self) BoundDecoder{unlocked([&] { return Decoder(plan.plan, options); }), plan.device};
}

/// One sequence may be given without its batch's axis.
Tensor as_batch(nb::handle array) {
    const Tensor tensor = to_tensor(array);
    const Shape& shape = tensor.shape();
    if (shape.count() == 0) {
        refuse("there must be at least one token");
    }
    return shape.rank() == 1 ? reshape(tensor, {1, shape[0]}) : tensor;
}

std::vector<Tensor> run_decoder(BoundDecoder& self, const ArrayLike& ids,
                                const std::optional<ArrayLike>& mask, Bytes memory_limit,
                                Seconds timeout) {
    const Tensor tokens = as_batch(ids);
    const std::optional<Tensor> flags = mask ? std::optional(as_batch(*mask)) : std::nullopt;
    const RunOptions limits = limits_of(self.device.device, memory_limit, timeout);
    return unlocked([&] { return self.decoder.run(tokens, flags, limits); });
}

auto generate(BoundDecoder& self, const ArrayLike& prompt,
              std::optional<std::int64_t> max_new_tokens, const nb::object& stop,
              std::optional<float> temperature, std::optional<std::int64_t> top_k,
              std::optional<float> top_p, std::optional<float> repetition_penalty,
              std::optional<std::uint64_t> seed) {
    const Tensor tokens = as_batch(prompt);
    GenerateOptions options{max_new_tokens,
                            {},
                            temperature,
                            top_k.value_or(0),
                            top_p.value_or(1),
                            repetition_penalty.value_or(1),
                            seed,
                            limits_of(self.device.device, {}, {})};
    if (!stop.is_none()) {
        options.stop = nb::cast<Integers>(nb::hasattr(stop, "__iter__") ? nb::object(nb::list(stop))
                                                                        : nb::make_tuple(stop));
    }
    Generation generation = unlocked([&] { return self.decoder.generate(tokens, options); });
    const nb::object next = nb::cpp_function(
        [generation] { return unlocked([&] { return Generation(generation).next(); }); });
    return from_package("_tokens", "each_token")(next);
}

}  // namespace

void bind_decoder(nb::module_& module) {
    nb::class_<BoundDecoder>(module, "Decoder",
                             "A batch of sequences in a language model, with their KV cache on the "
                             "plan's device. A call that "
                             "fails leaves it as it was.")
        .def("__init__", make_decoder, "plan"_a, "capacity"_a = DecoderOptions().capacity,
             nb::kw_only(), "inputs"_a = nb::dict(), "ids"_a = "", "mask"_a = "",
             "positions"_a = "", "logits"_a = "", "caches"_a = nb::tuple(),
             "`inputs` has the model's others, such as an encoder's states. The rest are for a "
             "model with unusual "
             "names: `caches` has each past with its present, a layer's keys before its values.")
        .def("run", run_decoder, "ids"_a, "mask"_a = nb::none(), nb::kw_only(),
             "memory_limit"_a = nb::none(), "timeout"_a = nb::none(),
             "Appends ids [batch, n], and gives their logits and then any other outputs. The mask "
             "has 0 for padding.")
        .def(
            "truncate",
            [](BoundDecoder& self, std::int64_t length) {
                unlocked([&] { self.decoder.truncate(length); });
            },
            "length"_a, "Forgets all but the first tokens.")
        .def("generate", generate, "prompt"_a, "max_new_tokens"_a = nb::none(), nb::kw_only(),
             "stop"_a = nb::none(), "temperature"_a = nb::none(), "top_k"_a = nb::none(),
             "top_p"_a = nb::none(), "repetition_penalty"_a = nb::none(), "seed"_a = nb::none(),
             nb::sig("def generate(self, prompt: tandem._types.ArrayLike, max_new_tokens: int | "
                     "None = None, *, stop: int | "
                     "collections.abc.Iterable[int] | None = None, temperature: float | None = "
                     "None, top_k: int | None = None, "
                     "top_p: float | None = None, repetition_penalty: float | None = None, seed: "
                     "int | None = None) -> "
                     "collections.abc.Iterator[int]"),
             "Appends a prompt, and yields new tokens up to and with a stop token. It is greedy by "
             "default.")
        .def(
            "prepare",
            [](const BoundDecoder& self) {
                return unlocked([&] { return self.decoder.prepare(); });
            },
            "Compiles the steps that make one token, and describes them.")
        .def_prop_ro("length",
                     [](const BoundDecoder& self) {
                         return unlocked([&] { return self.decoder.length(); });
                     })
        .def_prop_ro("capacity", [](const BoundDecoder& self) { return self.decoder.capacity(); })
        .def_prop_ro("vocabulary",
                     [](const BoundDecoder& self) { return self.decoder.vocabulary(); })
        .def_prop_ro(
            "end_tokens", [](const BoundDecoder& self) { return self.decoder.end_tokens(); },
            "Those of the configuration beside the model, at which `generate` stops by default.")
        .def_prop_ro("device", [](const BoundDecoder& self) { return self.device; });
}

}  // namespace tandem::python
