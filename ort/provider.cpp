// The plugin's entry points, its factory, and the provider that each session gets.
#include "claim.hpp"
#include "compiled_part.hpp"
#include "part_model.hpp"

namespace tandem::ort {
namespace {

class Provider : public OrtEp {
public:
    Provider(const OrtSessionOptions* options, const OrtLogger* logger)
        : OrtEp{}, settings_(ProviderSettings::of(options)), logger_(logger) {
        const DeviceInfo& device = settings_.device.info();
        for (const std::string& warning : device.warnings) {
            log(logger_, ORT_LOGGING_LEVEL_WARNING, warning);
        }
        log(logger_, ORT_LOGGING_LEVEL_INFO,
            "Tandem runs on " + device.id + " (" + device.name + ")");

        ort_version_supported = api_version;
        GetName = [](auto*) noexcept { return provider_name; };
        GetCapability = [](OrtEp* self, const OrtGraph* graph, auto* support) noexcept {
            return guarded(
                [&] { static_cast<Provider*>(self)->claim(Ort::ConstGraph(graph), support); });
        };
        Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, size_t count,
                     OrtNodeComputeInfo** results, OrtNode**) noexcept {
            return guarded([&] {
                std::vector<std::unique_ptr<CompiledPart>> parts;
                for (size_t i = 0; i < count; ++i) {
                    parts.push_back(static_cast<Provider*>(self)->compile(
                        Ort::ConstGraph(graphs[i]), Ort::ConstNode(fused[i])));
                }
                std::ranges::transform(parts, results, [](auto& part) { return part.release(); });
            });
        };
        ReleaseNodeComputeInfos = [](auto*, OrtNodeComputeInfo** parts, size_t count) noexcept {
            for (OrtNodeComputeInfo* part : std::span(parts, count)) {
                delete static_cast<CompiledPart*>(part);
            }
        };
    }

private:
    /// The graphs of a Loop, a Scan or an If are offered first. They are taken only with their
    /// node.
    void claim(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* support) {
        if (graph.GetParentNode() != nullptr) {
            return;
        }
        for (const Ort::ConstValueInfo& input : graph.GetInputs()) {
            model_inputs_.insert(input.GetName());
        }
        OrtNodeFusionOptions fusion{};
        fusion.ort_version_supported = api_version;
        fusion.drop_constant_initializers = true;
        for (const Nodes& part : parts_to_claim(graph, logger_)) {
            const std::vector<const OrtNode*> nodes(part.begin(), part.end());
            Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(
                support, nodes.data(), nodes.size(), &fusion));
        }
    }

    /// Inputs and outputs come in the order of the fused node, and not of the graph.
    std::unique_ptr<CompiledPart> compile(const Ort::ConstGraph& graph,
                                          const Ort::ConstNode& fused) const {
        const GraphPart part{graph.GetNodes(), fused.GetInputs(), fused.GetOutputs(),
                             model_inputs_};
        return std::make_unique<CompiledPart>(model_of(graph, part, Weights::copied), settings_);
    }

    ProviderSettings settings_;
    Ort::Logger logger_;
    std::set<std::string> model_inputs_;
};

/// The provider is offered on the CPU, which every machine has. So its inputs and outputs are in
/// host memory, whichever device Tandem opens.
OrtStatus* offer_on_cpu(OrtEpFactory* factory, const OrtHardwareDevice* const* devices,
                        size_t count, OrtEpDevice** offers, size_t room, size_t* offered) noexcept {
    *offered = 0;
    for (const OrtHardwareDevice* device : std::span(devices, room > 0 ? count : 0)) {
        if (Ort::GetApi().HardwareDevice_Type(device) == OrtHardwareDeviceType_CPU) {
            *offered = 1;
            return Ort::GetApi().GetEpApi()->CreateEpDevice(factory, device, nullptr, nullptr,
                                                            offers);
        }
    }
    return nullptr;
}

OrtEpFactory make_factory() {
    OrtEpFactory factory{};
    factory.ort_version_supported = api_version;
    factory.GetName = [](auto*) noexcept { return provider_name; };
    factory.GetVendor = [](auto*) noexcept { return "Tandem"; };
    factory.GetVendorId = [](auto*) noexcept { return std::uint32_t{0}; };
    factory.GetVersion = [](auto*) noexcept { return TANDEM_VERSION; };
    factory.GetSupportedDevices = offer_on_cpu;
    factory.CreateEp = [](auto*, auto, auto, size_t, auto* options, auto* logger,
                          OrtEp** provider) noexcept {
        return guarded([&] { *provider = std::make_unique<Provider>(options, logger).release(); });
    };
    factory.ReleaseEp = [](auto*, OrtEp* provider) noexcept {
        delete static_cast<Provider*>(provider);
    };
    factory.CreateDataTransfer = [](auto*, auto** transfer) noexcept -> OrtStatus* {
        *transfer = nullptr;
        return nullptr;
    };
    factory.IsStreamAware = [](auto*) noexcept { return false; };
    return factory;
}

}  // namespace
}  // namespace tandem::ort

#if defined(_WIN32)
#define TANDEM_ENTRY extern "C" __declspec(dllexport)
#else
#define TANDEM_ENTRY extern "C" TANDEM_API
#endif

// NOLINTBEGIN(readability-identifier-naming)
TANDEM_ENTRY OrtStatus* CreateEpFactories(const char*, const OrtApiBase* base, const OrtLogger*,
                                          OrtEpFactory** factories, size_t, size_t* count) {
    using namespace tandem::ort;
    const OrtApi* api = base->GetApi(api_version);
    if (api == nullptr) {
        return base->GetApi(1)->CreateStatus(ORT_FAIL, "Tandem needs ONNX Runtime 1.24 or later");
    }
    Ort::InitApi(api);
    static OrtEpFactory factory = make_factory();
    factories[0] = &factory;
    *count = 1;
    return nullptr;
}

TANDEM_ENTRY OrtStatus* ReleaseEpFactory(OrtEpFactory*) { return nullptr; }
// NOLINTEND(readability-identifier-naming)
