// Files of one tensor: NumPy's .npy format, versions 1 to 3, or by way of the importer ONNX's.
#include <algorithm>
#include <cstring>

#include "dispatch.hpp"
#include "file_contents.hpp"
#include "onnx/tensors.hpp"
#include "other_files.hpp"
#include "text.hpp"

namespace tandem {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

constexpr std::pair<std::string_view, DType> codes[] = {
    {"f4", DType::f32}, {"f2", DType::f16}, {"f8", DType::f64}, {"b1", DType::boolean},
    {"i1", DType::i8},  {"i2", DType::i16}, {"i4", DType::i32}, {"i8", DType::i64},
    {"u1", DType::u8},  {"u2", DType::u16}, {"u4", DType::u32}, {"u8", DType::u64},
};

/// The header is a Python dict. This gives the text of a key's value, up to one of `closers`.
std::string_view value_of(std::string_view header, std::string_view key, std::string_view closers) {
    const size_t colon = header.find(':', std::min(header.find(key), header.size()));
    const size_t end = header.find_first_of(closers, std::min(colon, header.size()));
    if (end == std::string_view::npos) {
        fail(ErrorCode::bad_file, "its .npy header has no \"{}\"", key);
    }
    return header.substr(colon + 1, end - colon - 1);
}

struct Header {
    TensorType type;
    bool big_endian = false;
    bool column_major = false;
};

Header parse_header(std::string_view text) {
    const std::vector<std::string> words = split(value_of(text, "descr", ",}"), " '\"");
    const std::string code = words.empty() ? "?" : words[0];
    const auto* known = std::find_if(std::begin(codes), std::end(codes), [&](const auto& entry) {
        return entry.first == code.substr(1);
    });
    if (known == std::end(codes)) {
        fail(ErrorCode::unsupported, "its element type \"{}\" is not a number or bool",
             printable(code));
    }
    Header header{{known->second},
                  code[0] == '>',
                  value_of(text, "fortran_order", ",}").find("True") != std::string_view::npos};
    for (const std::string& word : split(value_of(text, "shape", ")"), " (,L")) {
        const auto extent = parse_integer<int64_t>(word);
        if (!extent) {
            fail(ErrorCode::bad_file, "its .npy header has \"{}\" for an extent", printable(word));
        }
        header.type.shape.push_back(*extent);
    }
    return header;
}

Tensor read_npy(const Device& device, std::string_view file) {
    if (!file.starts_with(magic) || file.size() < 12) {
        name_other_file(file, "a .npy file");
        fail(ErrorCode::bad_file, "it is not a .npy file");
    }
    const int version = static_cast<unsigned char>(file[6]);
    if (version < 1 || version > 3) {
        fail(ErrorCode::unsupported, "its .npy format is version {}, not 1 to 3", version);
    }
    const size_t start = version == 1 ? 10 : 12;
    std::uint32_t length = 0;
    std::memcpy(&length, file.data() + 8, start - 8);
    if (length > file.size() - start) {
        fail(ErrorCode::bad_file, "it is cut off within its header");
    }
    const Header header = parse_header(file.substr(start, length));
    std::span<const std::byte> data = bytes_of(file.substr(start + length));
    if (data.size() != header.type.bytes()) {
        fail(ErrorCode::bad_file, "{} takes {} bytes, but it has {}", header.type,
             header.type.bytes(), data.size());
    }

    std::vector<std::byte> swapped;
    if (header.big_endian) {
        swapped.assign(data.begin(), data.end());
        const size_t size = size_of(header.type.dtype);
        for (size_t at = 0; at < swapped.size(); at += size) {
            std::reverse(&swapped[at], &swapped[at] + size);
        }
        data = swapped;
    }
    if (!header.column_major) {
        return Tensor::from_bytes(device, header.type, data);
    }
    const Shape& shape = header.type.shape;
    const std::vector<int64_t> reversed(std::reverse_iterator(shape.end()),
                                        std::reverse_iterator(shape.begin()));
    return transpose(Tensor::from_bytes(device, {header.type.dtype, reversed}, data));
}

std::string header_for(const TensorType& type) {
    constexpr size_t prefix = 10;
    const auto* code = std::find_if(std::begin(codes), std::end(codes),
                                    [&](const auto& entry) { return entry.second == type.dtype; });
    std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   size_of(type.dtype) == 1 ? '|' : '<', code->first,
                                   fmt::join(type.shape, ", "), type.shape.rank() == 1 ? "," : "");
    text.append(63 - (prefix + text.size()) % 64, ' ').push_back('\n');
    const std::string version_and_length{1, 0, static_cast<char>(text.size() % 256),
                                         static_cast<char>(text.size() / 256)};
    return std::string(magic) + version_and_length + text;
}

}  // namespace

Tensor load_tensor(const Device& device, const std::filesystem::path& path) {
    return in_file(path_context(path), [&] {
        if (lower_case(os::text_of(path.extension())) != ".pb") {
            return read_npy(device, text_of(*contents_of(path)));
        }
        onnx::ModelFiles files(path);
        const std::string_view file = text_of(*files.main().contents);
        return file.starts_with(magic)
                   ? read_npy(device, file)
                   : read_or_name(file, "an ONNX tensor", [&] {
                         return copy_of(
                             onnx::TensorReader(open_host_device(), files).read(file).tensor,
                             device);
                     });
    });
}

void save_npy(const std::filesystem::path& path, const Tensor& tensor) {
    const Tensor stored = tensor.dtype() == DType::bf16 ? cast(tensor, DType::f32) : tensor;
    const HostBuffer data(stored.type().bytes());
    stored.read_bytes(data.bytes());
    in_context(path_context(path),
               [&] { write_file_atomically(path, {header_for(stored.type()), text_of(data)}); });
}

}  // namespace tandem
