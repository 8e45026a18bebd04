#include "compile_graph.hpp"

#include "passes/passes.hpp"
#include "text.hpp"
#include "weight_cache.hpp"

namespace tandem {
namespace {

std::uintmax_t weight_cache_bytes() {
    const std::string text = os::environment("TANDEM_WEIGHT_CACHE_MB");
    const auto megabytes = text.empty() ? 2000 : parse_integer<std::uint32_t>(text);
    require(megabytes.has_value(), "TANDEM_WEIGHT_CACHE_MB must be a whole number, not \"{}\"",
            printable(text));
    return std::uintmax_t{*megabytes} * 1'000'000;
}

WeightCache weight_cache_for(const ModelSource& source, const Target& target) {
    const std::filesystem::path& folder = Internals::of(target.device).options.cache_folder;
    const std::string packing = source.path.empty() ? "" : backend_of(target.device).packing_key();
    if (folder.empty() || packing.empty() || weight_cache_bytes() == 0) {
        return {{}, {}, 0};
    }
    return {folder / "weights",
            fmt::format("{} {} {}", packing, static_cast<int>(target.options.precision),
                        os::text_of(source.path)),
            weight_cache_bytes()};
}

}  // namespace

std::unique_ptr<Executable> compile_graph(Graph graph, const ModelSource& source,
                                          const Target& target, bool is_decoder, size_t caches) {
    WeightCache cache = weight_cache_for(source, target);
    graph = run_passes(std::move(graph), source.host, backend_of(target.device), target.options,
                       is_decoder);
    auto executable =
        std::make_unique<Executable>(target.device, schedule(std::move(graph), target, caches));
    cache.store_if_it_pays(source.load_seconds);
    return executable;
}

}  // namespace tandem
