#include "inputs.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <random>
#include <utility>

#include "output.hpp"

namespace tandem::cli {
namespace {

using Assigned = std::vector<std::optional<std::string>>;

[[noreturn]] void refuse(const std::string& message) {
    throw Error(ErrorCode::invalid_argument, message);
}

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
                   !std::filesystem::exists(argument, ignored)) {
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

Shape shape_for(const ValueInfo& input, const std::optional<std::string>& given) {
    if (given) {
        return parse_shape(*given);
    }
    Shape shape;
    for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>(2))) {
        if (!dimension.extent && shape.rank() > 0) {
            refuse(fmt::format(
                "the input \"{0}\" is {1}; give its shape, as in --shape {0}=1x3x224x224",
                printable(input.name), to_string(input)));
        }
        shape.push_back(dimension.extent.value_or(1));
    }
    return shape;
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
    Tensor tensor = pictures::is_picture(file)
                        ? pictures::to_input(pictures::frame_of(pictures::read_picture(file)),
                                             with_shape(input, shape), options.preprocessing)
                        : converted(load_tensor(Device::open("cpu"), file), input.dtype, file);
    if (shape && parse_shape(*shape) != tensor.shape()) {
        refuse(fmt::format("{} gives the shape {}, but --shape says {}", file,
                           to_string(tensor.shape()), *shape));
    }
    return tensor;
}

}  // namespace

Shape parse_shape(const std::string& text) {
    Shape shape;
    const char* const end = text.data() + text.size();
    for (const char* at = text.data(); at != end;) {
        std::int64_t extent = -1;
        at = std::from_chars(at, end, extent).ptr;
        if (extent < 0 || (at != end && (*at != 'x' || at + 1 == end))) {
            refuse(fmt::format("\"{}\" is not a shape such as 1x3x224x224", text));
        }
        shape.push_back(extent);
        at += at != end ? 1 : 0;
    }
    return shape;
}

std::vector<Shape> input_shapes(const Model& model, const Options& options) {
    std::vector<Shape> shapes;
    const Assigned given = assign(model, options.shapes, "--shape");
    for (const ValueInfo& input : model.inputs()) {
        shapes.push_back(shape_for(input, given[shapes.size()]));
    }
    return shapes;
}

std::vector<Tensor> gather_inputs(const Model& model, const Device& device, const Options& options,
                                  Missing missing) {
    const Assigned files = assign(model, options.inputs, "-i");
    const Assigned shapes = assign(model, options.shapes, "--shape");
    std::mt19937 random(options.seed);
    std::vector<Tensor> tensors;
    const std::vector<ValueInfo> inputs = all_inputs(model);
    for (size_t i = 0; i < files.size(); ++i) {
        const ValueInfo& input = inputs[i];
        if (files[i]) {
            tensors.resize(i);
            tensors.push_back(read_input(*files[i], input, shapes[i], options).to(device));
        } else if (i >= model.inputs().size()) {
            continue;
        } else if (missing == Missing::make_up) {
            tensors.push_back(made_up(device, {input.dtype, shape_for(input, shapes[i])}, random));
        } else {
            refuse(fmt::format("the input \"{}\", {}, has no file; give one with -i",
                               printable(input.name), to_string(input)));
        }
    }
    const auto is_picture = [](const auto& file) { return file && pictures::is_picture(*file); };
    if (options.preprocessing != pictures::Preprocessing{} &&
        std::ranges::none_of(files, is_picture)) {
        refuse("--resize, --crop, --mean and --std are for a PNG or JPEG input, and there is none");
    }
    return tensors;
}

std::map<std::string, Tensor> named_inputs(const Model& model, const Device& device,
                                           const Options& options) {
    const Assigned files = assign(model, options.inputs, "-i");
    const Assigned shapes = assign(model, options.shapes, "--shape");
    const std::vector<ValueInfo> inputs = all_inputs(model);
    std::mt19937 random(options.seed);
    std::map<std::string, Tensor> tensors;
    for (size_t i = 0; i < inputs.size(); ++i) {
        if (files[i] || shapes[i]) {
            tensors[inputs[i].name] =
                files[i]
                    ? read_input(*files[i], inputs[i], shapes[i], options)
                    : made_up(device, {inputs[i].dtype, shape_for(inputs[i], shapes[i])}, random);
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
