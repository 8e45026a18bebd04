// The safetensors format: a length, a JSON header of that length, and the tensors' bytes.
#include <cstring>
#include <nlohmann/json.hpp>

#include "dispatch.hpp"
#include "file_contents.hpp"
#include "other_files.hpp"
#include "text.hpp"

namespace tandem {
namespace {

using nlohmann::json;

/// The format's names are Tandem's, in capitals.
DType dtype_named(const std::string& name) {
    for (int i = 0; i <= static_cast<int>(DType::u64); ++i) {
        if (to_string(static_cast<DType>(i)) == lower_case(name)) {
            return static_cast<DType>(i);
        }
    }
    fail(ErrorCode::unsupported, "the element type {} is not supported", printable(name));
}

std::vector<int64_t> integers(const json& list) {
    std::vector<int64_t> values;
    for (const json& value : list.get_ref<const json::array_t&>()) {
        if (!value.is_number_integer()) {
            fail(ErrorCode::bad_file, "its header has {} where an integer belongs",
                 value.type_name());
        }
        values.push_back(value.get<int64_t>());
    }
    return values;
}

Tensor read_entry(const Device& device, const json& entry, std::string_view data) {
    const TensorType type{dtype_named(entry.at("dtype").get<std::string>()),
                          integers(entry.at("shape"))};
    const std::vector<int64_t> span = integers(entry.at("data_offsets"));
    if (span.size() != 2 || span[0] < 0 || span[0] > span[1] || span[1] > std::ssize(data)) {
        fail(ErrorCode::bad_file,
             "its offsets [{}] are outside the {} bytes of data; is the file cut off?",
             fmt::format("{}", fmt::join(span, ", ")), data.size());
    }
    return Tensor::from_bytes(device, type, bytes_of(data.substr(span[0], span[1] - span[0])));
}

std::map<std::string, Tensor> read_all(const Device& device, std::string_view file) {
    std::uint64_t length = 0;
    if (file.size() <= sizeof(length) || file[sizeof(length)] != '{') {
        name_other_file(file, "a safetensors file");
        fail(ErrorCode::bad_file, "it is not a safetensors file");
    }
    std::memcpy(&length, file.data(), sizeof(length));
    file.remove_prefix(sizeof(length));
    if (length > file.size()) {
        fail(ErrorCode::bad_file, "it is cut off within its header");
    }
    std::map<std::string, Tensor> tensors;
    try {
        const json header = json::parse(file.substr(0, length));
        for (const auto& item : header.items()) {
            if (item.key() != "__metadata__") {
                tensors[item.key()] = in_context(
                    fmt::format("tensor \"{}\"", printable(item.key())),
                    [&] { return read_entry(device, item.value(), file.substr(length)); });
            }
        }
    } catch (const json::exception& error) {
        fail(ErrorCode::bad_file, "its header is damaged: {}", printable(error.what()));
    }
    return tensors;
}

}  // namespace

std::map<std::string, Tensor> load_safetensors(const Device& device,
                                               const std::filesystem::path& path) {
    return in_file(path_context(path),
                   [&] { return read_all(device, text_of(*contents_of(path))); });
}

}  // namespace tandem
