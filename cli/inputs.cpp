#include "inputs.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "common.hpp"
#include "output.hpp"
#include "typed_input.hpp"

namespace tandem::cli {
namespace {

using Assigned = std::vector<std::optional<std::string>>;

std::string names_of(const Model& model) {
    std::string names;
    for (const ValueInfo& input : model.inputs()) {
        names += (names.empty() ? "" : ", ") + printable(input.name);
    }
    return names.empty() ? "none" : names;
}

/// The required inputs, and then the optional ones.
std::vector<ValueInfo> all_inputs(const Model& model) {
    std::vector<ValueInfo> inputs = model.inputs();
    inputs.insert(inputs.end(), model.optional_inputs().begin(), model.optional_inputs().end());
    return inputs;
}

/// Gives each [NAME=]VALUE to its input. Those with no name fill the other required ones in order.
Assigned assign(const Model& model, const std::vector<std::string>& arguments, const char* flag) {
    const std::vector<ValueInfo> inputs = all_inputs(model);
    Assigned values(inputs.size());
    std::vector<std::string> unnamed;
    for (const std::string& argument : arguments) {
        const auto named = std::find_if(inputs.begin(), inputs.end(), [&](const ValueInfo& input) {
            return argument.starts_with(input.name + "=");
        });
        std::error_code ignored;
        if (named != inputs.end()) {
            if (std::exchange(values[named - inputs.begin()],
                              argument.substr(named->name.size() + 1))) {
                refuse(fmt::format("{} is given twice for the input \"{}\"", flag,
                                   printable(named->name)));
            }
        } else if (argument.find('=') != std::string::npos &&
                   !std::filesystem::exists(os::path_of(argument), ignored)) {
            refuse(fmt::format("{} {}: the model has no such input; its inputs are: {}", flag,
                               argument, names_of(model)));
        } else {
            unnamed.push_back(argument);
        }
    }
    for (const std::string& argument : unnamed) {
        const auto open = std::find(values.begin(), values.end(), std::nullopt);
        if (open - values.begin() >= std::ssize(model.inputs())) {
            refuse(fmt::format("{} {} is one too many; the model's inputs are: {}", flag, argument,
                               names_of(model)));
        }
        *open = argument;
    }
    return values;
}

/// Floats are from -1 to 1. Integers are 0 or 1, which suits indices and masks alike.
Tensor made_up(const Device& device, const TensorType& type, std::mt19937& random) {
    const bool real = type.dtype <= DType::f64;
    std::vector<float> values(type.shape.count());
    for (float& value : values) {
        const auto bits = static_cast<float>(random() >> (real ? 8 : 31));
        value = real ? bits * 0x1p-23F - 1 : bits;
    }
    const Device cpu = Device::open("cpu", {.threads = 1});
    return cast(Tensor::from(cpu, type.shape, values), type.dtype).to(device);
}

ValueInfo with_shape(ValueInfo input, const std::optional<std::string>& given) {
    if (given) {
        input.shape.emplace();
        for (const std::int64_t extent : parse_shape(*given)) {
            input.shape->push_back({extent});
        }
    }
    return input;
}

/// Floats become other floats, and integers other integers. Any other mismatch is the plan's to
/// name.
Tensor converted(const Tensor& x, DType wanted, const std::string& file) {
    const DType own = x.dtype();
    const bool reals = own <= DType::f64 && wanted <= DType::f64;
    if (own == wanted || (!reals && (own < DType::i8 || wanted < DType::i8))) {
        return x;
    }
    const auto is_finite = [](const Tensor& values) { return less(abs(values), INFINITY); };
    Tensor y = cast(x, wanted);
    const Tensor lost = reals ? is_finite(x) ^ is_finite(y)
                              : not_equal(cast(y, own), x) | (less(x, 0) ^ less(y, 0));
    if (const auto places = nonzero(reshape(lost, {-1})).to_vector<std::int64_t>();
        !places.empty()) {
        refuse(
            fmt::format("{}: its element {} does not fit {}", file, places[0], to_string(wanted)));
    }
    fmt::print(stderr, "tandem: note: {} is converted from {} to {}\n", file, to_string(own),
               to_string(wanted));
    return y;
}

/// It is made on the CPU, so that a faulty device cannot spoil what it is checked with.
Tensor read_input(const std::string& file, const ValueInfo& input,
                  const std::optional<std::string>& shape, const Options& options) {
    const std::filesystem::path path = os::path_of(file);
    Tensor tensor = is_typed(file) ? typed_input(file, with_shape(input, shape))
                    : pictures::is_picture(path)
                        ? pictures::to_input(pictures::frame_of(pictures::read_picture(path)),
                                             with_shape(input, shape), options.preprocessing)
                        : converted(load_tensor(Device::open("cpu"), path), input.dtype, file);
    if (shape && parse_shape(*shape) != tensor.shape()) {
        refuse(fmt::format("{} gives the shape {}, but --shape says {}", file,
                           to_string(tensor.shape()), *shape));
    }
    return tensor;
}

/// What the flags say of each input.
class GivenInputs {
public:
    GivenInputs(const Model& model, const Options& options)
        : declared(all_inputs(model)),
          files(assign(model, options.inputs, "-i")),
          shapes(assign(model, options.shapes, "--shape")),
          extents(declared, options),
          read_(declared.size()),
          random_(options.seed) {
        const NamedExtents from_flag = extents;
        for (size_t i = 0; i < declared.size(); ++i) {
            if (files[i]) {
                read_[i] =
                    read_input(*files[i], from_flag.applied(declared[i]), shapes[i], options);
            }
            if (files[i] || shapes[i]) {
                extents.learn(declared[i], shape_of(i));
            }
        }
    }

    Shape shape_of(size_t i) const {
        return files[i]    ? read_[i].shape()
               : shapes[i] ? parse_shape(*shapes[i])
                           : extents.shape_for(declared[i]);
    }

    Tensor tensor_of(size_t i, const Device& device) {
        return files[i] ? read_[i].to(device)
                        : made_up(device, {declared[i].dtype, shape_of(i)}, random_);
    }

    const std::vector<ValueInfo> declared;
    const Assigned files;
    const Assigned shapes;
    NamedExtents extents;

private:
    std::vector<Tensor> read_;
    std::mt19937 random_;
};

/// Whether it has no open extent, but for perhaps its first.
bool is_settled(const ValueInfo& input) {
    return input.shape &&
           (input.shape->empty() ||
            std::all_of(input.shape->begin() + 1, input.shape->end(),
                        [](const Dimension& dimension) { return dimension.extent.has_value(); }));
}

}  // namespace

std::vector<Shape> input_shapes(const Model& model, const Options& options) {
    const GivenInputs given(model, options);
    std::vector<Shape> shapes;
    while (shapes.size() < model.inputs().size()) {
        shapes.push_back(given.shape_of(shapes.size()));
    }
    return shapes;
}

std::vector<Tensor> gather_inputs(const Model& model, const Device& device, const Options& options,
                                  Missing missing) {
    GivenInputs given(model, options);
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < given.declared.size(); ++i) {
        const bool is_required = i < model.inputs().size();
        if (is_required && !given.files[i] && missing == Missing::refuse) {
            refuse(fmt::format("the input \"{}\", {}, has no file; give one with -i",
                               printable(given.declared[i].name), to_string(given.declared[i])));
        }
        if (is_required || given.files[i]) {
            tensors.resize(i);
            tensors.push_back(given.tensor_of(i, device));
        }
    }
    const auto is_picture = [](const auto& file) {
        return file && pictures::is_picture(os::path_of(*file));
    };
    if (options.preprocessing != pictures::Preprocessing{} &&
        std::ranges::none_of(given.files, is_picture)) {
        refuse("--resize, --crop, --mean and --std are for a PNG or JPEG input, and there is none");
    }
    return tensors;
}

std::map<std::string, Tensor> named_inputs(const Model& model, const Device& device,
                                           const Options& options) {
    GivenInputs given(model, options);
    const NamedExtents from_flag(given.declared, options);
    std::map<std::string, Tensor> tensors;
    for (size_t i = 0; i < given.declared.size(); ++i) {
        const ValueInfo& input = given.declared[i];
        if (given.files[i] || given.shapes[i] ||
            (!is_settled(input) && is_settled(from_flag.applied(input)))) {
            tensors[input.name] = given.tensor_of(i, device);
        }
    }
    return tensors;
}

std::vector<Shape> shapes_of(const Model& model, const std::vector<Tensor>& tensors) {
    std::vector<Shape> shapes;
    for (const Tensor& tensor : std::span(tensors).first(model.inputs().size())) {
        shapes.push_back(tensor.shape());
    }
    return shapes;
}

}  // namespace tandem::cli
