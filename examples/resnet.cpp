// A network written with the operator functions, and traced into a Model.
#include "resnet.hpp"

#include <fmt/format.h>

namespace td = tandem;

namespace {

class ResNet {
public:
    explicit ResNet(const std::filesystem::path& path)
        : weights_(td::load_safetensors(td::Device::open("cpu"), path)) {}

    td::Tensor operator()(td::Tensor x) const {
        x = td::relu(conv_norm(x, "conv1", "bn1", 2));
        x = td::max_pool(x, {.kernel = {3, 3}, .strides = {2, 2}, .pads = {1, 1, 1, 1}});
        for (int stage = 1; stage <= 4; ++stage) {
            for (int i = 0; has(fmt::format("layer{}.{}.conv1", stage, i)); ++i) {
                x = block(x, fmt::format("layer{}.{}.", stage, i), stage > 1 && i == 0 ? 2 : 1);
            }
        }
        return td::gemm(td::mean(x, {2, 3}), get("fc.weight"), get("fc.bias"),
                        {.transpose_b = true});
    }

private:
    bool has(const std::string& layer) const { return weights_.contains(layer + ".weight"); }

    const td::Tensor& get(const std::string& name) const {
        if (!weights_.contains(name)) {
            throw td::Error(td::ErrorCode::bad_file,
                            "the weights are not a ResNet's: there is no " + name);
        }
        return weights_.at(name);
    }

    td::Tensor conv_norm(const td::Tensor& x, const std::string& conv, const std::string& norm,
                         int stride) const {
        const td::Tensor& filters = get(conv + ".weight");
        const std::int64_t pad = filters.shape()[-1] / 2;
        return td::batch_norm(
            td::conv(x, filters, {}, {.strides = {stride, stride}, .pads = {pad, pad, pad, pad}}),
            get(norm + ".weight"), get(norm + ".bias"), get(norm + ".running_mean"),
            get(norm + ".running_var"));
    }

    /// Two convolutions, or three in a bottleneck. The first 3 x 3 one has the stride.
    td::Tensor block(const td::Tensor& x, const std::string& name, int stride) const {
        const int layers = has(name + "conv3") ? 3 : 2;
        td::Tensor y = x;
        for (int i = 1; i <= layers; ++i) {
            y = conv_norm(y, fmt::format("{}conv{}", name, i), fmt::format("{}bn{}", name, i),
                          i == layers - 1 ? stride : 1);
            y = i < layers ? td::relu(y) : y;
        }
        const bool projects = has(name + "downsample.0");
        return td::relu(
            y +
            (projects ? conv_norm(x, name + "downsample.0", name + "downsample.1", stride) : x));
    }

    std::map<std::string, td::Tensor> weights_;
};

}  // namespace

td::Model load_resnet(const std::filesystem::path& weights) {
    const ResNet network(weights);
    return td::Model::trace([&](const auto& inputs) { return std::vector{network(inputs[0])}; },
                            {{td::DType::f32, {1, 3, 224, 224}}});
}
