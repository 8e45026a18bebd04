#include "onnx/importer.hpp"

#include <set>

#include "file_contents.hpp"
#include "onnx/call.hpp"
#include "onnx/configuration.hpp"
#include "onnx/growing.hpp"
#include "onnx/order.hpp"
#include "onnx/support.hpp"
#include "other_files.hpp"
#include "values.hpp"

namespace tandem::onnx {
namespace {

class OnnxSource final : public ModelSource {
public:
    explicit OnnxSource(ModelFiles files) {
        ModelProto model = read_model(host, files);
        check_supported(model);
        for (auto& [name, function] : model.functions) {
            in_context(fmt::format("function \"{}\"", printable(name)),
                       [own = &function] { put_in_order(own->body); });
        }
        put_in_order(model.graph);
        declare(model.graph);
        metadata = std::move(model.metadata);
        draws = has_random_nodes(model);
        model.programs = std::make_shared<Programs>();
        files.finish_loading();
        path = files.path().empty() ? "" : std::filesystem::absolute(files.path());
        load_seconds = files.seconds_open();
        files_ = std::make_shared<const ModelFiles>(std::move(files));
        model_ = std::make_shared<const ModelProto>(std::move(model));
    }

    Tensors record(Tracer& tracer, Tensors tensors,
                   const std::optional<Tensor>& seed) const override {
        Values values;
        for (std::span<const Tensor> rest = tensors; const ValueInfo& input : inputs) {
            values.push_back(from_any(take_value(rest, has_header(input))));
        }
        tensors.clear();
        values = Scope({model_.get(), host}, tracer, {.seed = {seed}})
                     .run(model_->graph, input_names(), std::move(values), {});
        for (size_t i = 0; i < values.size(); ++i) {
            try {
                append_value(tensors, to_any(values[i]), has_header(outputs[i]), host);
            } catch (const Error&) {
                rethrow_in_context(fmt::format("the output \"{}\"", printable(outputs[i].name)));
            }
        }
        return tensors;
    }

    GrowingTrace trace_growing(const GrowingInputs& given) const override {
        return onnx::trace_growing(model_, host, input_names(), given);
    }

    std::optional<Model> with_whole_caches() const override {
        if (std::ranges::none_of(model_->graph.nodes, keeps_only_a_window)) {
            return std::nullopt;
        }
        ModelProto model = *model_;
        model.programs = std::make_shared<Programs>();
        for (NodeProto& node : model.graph.nodes) {
            node.attributes.erase("sliding_window_cache");
        }
        const auto whole = std::make_shared<OnnxSource>(*this);
        whole->model_ = std::make_shared<const ModelProto>(std::move(model));
        return Internals::model(whole);
    }

    std::vector<int64_t> end_tokens() const override {
        return path.empty() ? std::vector<int64_t>() : configured_end_tokens(path.parent_path());
    }

    Model feeding(const std::vector<size_t>& positions) const override {
        const auto fed = std::make_shared<OnnxSource>(*this);
        for (const size_t position : positions) {
            fed->inputs.push_back(optional_inputs[position]);
        }
        fed->optional_inputs.clear();
        return Internals::model(fed);
    }

    std::map<std::string, int> operator_counts() const override { return count_operators(*model_); }

    std::variant<ModelBytes, Graph> contents() const override { return files_->bytes(); }

private:
    Names input_names() const {
        Names names;
        for (const ValueInfo& input : inputs) {
            names.push_back(input.name);
        }
        return names;
    }

    void declare(const GraphProto& graph) {
        const Names required = required_inputs(graph);
        std::set<std::string_view> listed(required.begin(), required.end());
        for (const std::string& name : required) {
            if (!graph.declared.contains(name)) {
                fail(ErrorCode::bad_file, "the input \"{}\" has no type", printable(name));
            }
            inputs.push_back(graph.declared.at(name));
        }
        for (const std::string& name : graph.inputs) {
            if (graph.declared.contains(name) && listed.insert(name).second) {
                optional_inputs.push_back(graph.declared.at(name));
            }
        }
        for (const std::string& name : graph.outputs) {
            outputs.push_back(graph.declared.contains(name)
                                  ? graph.declared.at(name)
                                  : ValueInfo{.name = name, .has_dtype = false});
        }
    }

    std::shared_ptr<const ModelFiles> files_;
    std::shared_ptr<const ModelProto> model_;
};

}  // namespace

const Importers& importers() {
    static const Importers table = [] {
        Importers all;
        for (const auto family :
             {attention_importers,     block_importers,       contrib_attention_importers,
              contrib_layer_importers, control_importers,     elementwise_importers,
              gguf_importers,          group_query_importers, indexing_importers,
              layer_importers,         loss_importers,        norm_importers,
              own_importers,           packing_importers,     product_importers,
              quantized_importers,     rearranging_importers, recurrent_importers,
              reduction_importers,     sampling_importers,    shape_importers,
              signal_importers,        random_importers,      sequence_importers}) {
            all.merge(family());
        }
        return all;
    }();
    return table;
}

std::shared_ptr<const ModelSource> import_model(ModelFiles files) {
    const HostBufferPtr file = files.main().contents;
    return read_or_name(text_of(*file), "an ONNX model",
                        [&] { return std::make_shared<const OnnxSource>(std::move(files)); });
}

}  // namespace tandem::onnx
