#include "constant.hpp"

#include <algorithm>
#include <cstring>

#include "backend.hpp"
#include "checksum.hpp"
#include "weight_cache.hpp"

namespace tandem {
namespace {

/// What an operator's name and its result's type leave unsaid. The bindings stop compiling if one
/// gains an attribute.
std::optional<std::string> attributes_of(const Op& op) {
    using Text = std::optional<std::string>;
    const Overloaded describe{[](const Unary& unary) -> Text {
                                  const auto& [kind, alpha, beta] = unary;
                                  return fmt::format("{} {}", alpha, beta);
                              },
                              [](const Binary& binary) -> Text {
                                  [[maybe_unused]] const auto& [kind] = binary;
                                  return "";
                              },
                              [](const Cast& cast) -> Text {
                                  [[maybe_unused]] const auto& [to] = cast;
                                  return "";
                              },
                              [](const Reshape&) -> Text { return ""; },
                              [](const Transpose& transpose) -> Text {
                                  const auto& [axes] = transpose;
                                  return fmt::format("{}", axes);
                              },
                              [](const Slice& slice) -> Text {
                                  const auto& [starts, steps, shape] = slice;
                                  return fmt::format("{} {}", starts, steps);
                              },
                              [](const Concat& concat) -> Text {
                                  const auto& [axis] = concat;
                                  return std::to_string(axis);
                              },
                              [](const auto&) -> Text { return std::nullopt; }};
    return std::visit(describe, op);
}

}  // namespace

ConstantPtr Constant::stored(const TensorType& type, Reader read,
                             std::optional<std::uint64_t> fingerprint) {
    auto result = std::make_shared<Constant>(type, nullptr);
    result->read_ = std::move(read);
    result->stored_fingerprint_ = fingerprint;
    return result;
}

ConstantPtr Constant::derive(Backend& host, const Op& op, std::vector<ConstantPtr> inputs,
                             const TensorType& type) {
    // Weights have a few derived forms each. Remembering no more keeps the search short.
    constexpr size_t most_remembered = 64;
    const auto size = [](const ConstantPtr& constant) { return constant->type_.bytes(); };
    const auto same = [](const ConstantPtr& a, const ConstantPtr& b) { return a->same_as(*b); };

    const ConstantPtr parent = *std::ranges::max_element(inputs, {}, size);
    const std::scoped_lock lock(parent->mutex_);
    std::erase_if(parent->derived_, [](const auto& earlier) { return earlier.expired(); });
    for (const auto& entry : parent->derived_) {
        ConstantPtr earlier = entry.lock();
        if (earlier && earlier->op_ == op && std::ranges::equal(earlier->inputs_, inputs, same)) {
            return earlier;
        }
    }

    // What is no larger than the weights that it is made of stands for them.
    int64_t weights = 0;
    for (const ConstantPtr& input : inputs) {
        weights += input->origin_ == Origin::weights ? input->type_.shape.count() : 0;
    }
    auto result = std::make_shared<Constant>(
        type, nullptr, type.shape.count() <= weights ? Origin::weights : Origin::folded);
    result->host_ = host.shared_from_this();
    result->op_ = op;
    result->read_ = std::holds_alternative<Reshape>(op) ? parent->read_ : nullptr;
    result->cost_ = 1;
    for (const ConstantPtr& input : inputs) {
        result->cost_ += input->cost_;
    }
    result->inputs_ = std::move(inputs);
    ++parent->derivations_;
    if (parent->derived_.size() < most_remembered) {
        parent->derived_.push_back(result);
    }
    return result;
}

HostBufferPtr Constant::values() const {
    if (given_) {
        return given_;
    }
    const std::scoped_lock lock(mutex_);
    HostBufferPtr values = computed_.lock();
    if (!values) {
        values = compute();
        computed_ = values;
    }
    // A loop over the rows of a table must not fetch all of it for each row.
    constexpr int many = 16;
    if (derivations_ >= many) {
        kept_ = values;
    }
    return values;
}

HostBufferPtr Constant::compute() const {
    if (op_ && std::holds_alternative<Reshape>(*op_)) {
        return inputs_[0]->values();
    }
    auto output = std::make_shared<HostBuffer>(type_.bytes());
    if (read_) {
        read_(0, output->bytes());
    } else if (type_.bytes() > 0) {
        std::vector<TensorType> types;
        std::vector<BufferPtr> buffers;
        std::vector<Place> places;
        for (const ConstantPtr& input : inputs_) {
            types.push_back(input->type_);
            places.push_back({buffers.emplace_back(input->on(*host_)).get()});
        }
        host_->run_once({*op_, types, type_}, places, {output.get()});
    }
    return output;
}

bool Constant::same_as(const Constant& other) const {
    return this == &other ||
           (given_ && other.given_ && type_ == other.type_ &&
            std::memcmp(given_->data(), other.given_->data(), type_.bytes()) == 0);
}

std::optional<std::uint64_t> Constant::fingerprint() const {
    const std::scoped_lock lock(mutex_);
    if (fingerprint_) {
        return fingerprint_;
    }
    std::optional<std::uint64_t> sum =
        given_ ? checksum_of(given_->bytes().first(type_.bytes())) : stored_fingerprint_;
    if (const auto attributes = op_ ? attributes_of(*op_) : std::nullopt) {
        sum = checksum(fmt::format("{} {}", name_of(*op_), *attributes));
        for (const ConstantPtr& input : inputs_) {
            const auto own = sum ? input->fingerprint() : std::nullopt;
            sum = own ? std::optional(mixed(*sum, *own)) : std::nullopt;
        }
    }
    if (sum) {
        fingerprint_ = mixed(*sum, checksum(to_string(type_)));
    }
    return fingerprint_;
}

Magnitudes Constant::magnitudes() const {
    const std::scoped_lock lock(mutex_);
    if (!magnitudes_) {
        magnitudes_ = WeightCache::fact(*this, "magnitudes",
                                        [&] { return magnitudes_of(values()->bytes()); });
    }
    return *magnitudes_;
}

FilterTraits Constant::filter_traits(HostBufferPtr& held) const {
    if (const ConstantPtr source = before_cast(); source && is_float(source->type_.dtype)) {
        return source->filter_traits(held);
    }
    const std::scoped_lock lock(mutex_);
    if (!filter_traits_) {
        filter_traits_ = WeightCache::fact(*this, "filter traits", [&] {
            held = values();
            return filter_traits_of(type_, held->bytes());
        });
    }
    return *filter_traits_;
}

BufferPtr Constant::form(const Backend& backend, const std::string& name,
                         const std::function<BufferPtr()>& make) const {
    const std::scoped_lock lock(mutex_);
    std::weak_ptr<Buffer>& entry = forms_[{&backend, name}];
    BufferPtr buffer = entry.lock();
    if (!buffer) {
        // The buffer keeps this constant alive, so that it can be found again. The deleter lets
        // go of both, since it lasts as long as the weak entry does.
        BufferPtr made = make();
        Buffer* const address = made.get();
        buffer = BufferPtr(address,
                           [made = std::move(made), self = shared_from_this()](Buffer*) mutable {
                               made.reset();
                               self.reset();
                           });
        entry = buffer;
    }
    return buffer;
}

BufferPtr Constant::on(Backend& backend) const {
    if (op_ && std::holds_alternative<Reshape>(*op_)) {
        // It shares its input's buffer. The form keeps it alive, so that it is found again.
        return form(backend, "", [&] { return inputs_[0]->on(backend); });
    }
    return form(backend, "", [&] {
        const HostBufferPtr held =
            must_read() ? read_into(std::make_shared<HostBuffer>(type_.bytes()), backend) : nullptr;
        computed_ = held ? held : computed_;
        return backend.adopt(values(), type_.dtype);
    });
}

BufferPtr Constant::briefly_on(Backend& backend) const {
    const bool reads = backend.info().kind == DeviceKind::cpu && must_read();
    const HostBufferPtr buffer =
        reads ? std::dynamic_pointer_cast<HostBuffer>(backend.allocate(type_.bytes())) : nullptr;
    return buffer ? read_into(buffer, backend) : on(backend);
}

bool Constant::must_read() const {
    const std::scoped_lock lock(mutex_);
    return read_ && !op_ && computed_.expired();
}

/// One core reads and checks a file at a fraction of the memory's speed.
HostBufferPtr Constant::read_into(HostBufferPtr buffer, const Backend& threads) const {
    constexpr int64_t piece_bytes = 256 << 10;
    threads.for_each(ceil_div(static_cast<int64_t>(type_.bytes()), piece_bytes), [&](int64_t i) {
        const std::span rest = buffer->bytes().subspan(i * piece_bytes);
        read_(i * piece_bytes, rest.first(std::min<size_t>(rest.size(), piece_bytes)));
    });
    return buffer;
}

}  // namespace tandem
