#include "constant.hpp"

#include <algorithm>
#include <cstring>

#include "backend.hpp"

namespace tandem {

ConstantPtr Constant::stored(const TensorType& type, Reader read) {
    auto result = std::make_shared<Constant>(type, nullptr);
    result->read_ = std::move(read);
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

Magnitudes Constant::magnitudes() const {
    const std::scoped_lock lock(mutex_);
    if (!magnitudes_) {
        magnitudes_ = magnitudes_of(values()->bytes());
    }
    return *magnitudes_;
}

FilterTraits Constant::filter_traits(HostBufferPtr& held) const {
    if (const ConstantPtr source = before_cast(); source && is_float(source->type_.dtype)) {
        return source->filter_traits(held);
    }
    const std::scoped_lock lock(mutex_);
    if (!filter_traits_) {
        held = values();
        filter_traits_ = filter_traits_of(type_, held->bytes());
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
    return form(backend, "", [&] { return backend.adopt(values(), type_.dtype); });
}

}  // namespace tandem
