#include "onnx/configuration.hpp"

#include <nlohmann/json.hpp>

#include "file_contents.hpp"

namespace tandem::onnx {
namespace {

std::vector<int64_t> tokens_in(const std::filesystem::path& file, const char* pointer) try {
    const nlohmann::json document = nlohmann::json::parse(text_of(*contents_of(file)));
    const nlohmann::json::json_pointer place(pointer);
    const nlohmann::json tokens = document.contains(place) ? document.at(place) : nlohmann::json();
    return tokens.is_null()    ? std::vector<int64_t>()
           : tokens.is_array() ? tokens.get<std::vector<int64_t>>()
                               : std::vector{tokens.get<int64_t>()};
} catch (const nlohmann::json::exception& error) {
    fail(ErrorCode::bad_file, "its end tokens cannot be read: {}", printable(error.what()));
}

}  // namespace

std::vector<int64_t> configured_end_tokens(const std::filesystem::path& folder) {
    constexpr std::pair<const char*, const char*> sources[] = {
        {"generation_config.json", "/eos_token_id"},
        {"genai_config.json", "/model/eos_token_id"},
        {"config.json", "/eos_token_id"}};
    for (const auto& place :
         {folder, folder.filename() == "onnx" ? folder.parent_path() : folder}) {
        for (const auto& source : sources) {
            const std::filesystem::path file = place / source.first;
            std::error_code absent;
            if (!std::filesystem::exists(file, absent)) {
                continue;
            }
            if (auto tokens =
                    in_file(path_context(file), [&] { return tokens_in(file, source.second); });
                !tokens.empty()) {
                return tokens;
            }
        }
    }
    return {};
}

}  // namespace tandem::onnx
