#include "onnx/tensors.hpp"

#include <algorithm>

#include "checksum.hpp"
#include "file_contents.hpp"
#include "onnx/wire.hpp"
#include "text.hpp"

namespace tandem::onnx {
namespace {

const std::map<int64_t, DType>& known_types() {
    static const std::map<int64_t, DType> known = {
        {1, DType::f32},  {2, DType::u8},   {3, DType::i8},      {4, DType::u16},  {5, DType::i16},
        {6, DType::i32},  {7, DType::i64},  {9, DType::boolean}, {10, DType::f16}, {11, DType::f64},
        {12, DType::u32}, {13, DType::u64}, {16, DType::bf16}};
    return known;
}

/// Integers of every width, and the bits of 16-bit floats, are stored as 64-bit numbers.
std::vector<std::byte> low_bytes(const std::vector<int64_t>& values, size_t size) {
    std::vector<std::byte> bytes;
    for (const int64_t& value : values) {
        const auto whole = std::as_bytes(std::span(&value, 1));
        bytes.insert(bytes.end(), whole.begin(), whole.begin() + static_cast<int64_t>(size));
    }
    return bytes;
}

}  // namespace

DType dtype_from(int64_t data_type) {
    static const std::map<int64_t, const char*> others = {
        {0, "undefined"},     {8, "string"},          {14, "complex64"},  {15, "complex128"},
        {17, "float8e4m3fn"}, {18, "float8e4m3fnuz"}, {19, "float8e5m2"}, {20, "float8e5m2fnuz"},
        {21, "uint4"},        {22, "int4"},           {23, "float4e2m1"}, {24, "float8e8m0"},
        {25, "uint2"},        {26, "int2"},           {27, "float6e2m3"}, {28, "float6e3m2"}};
    if (const auto found = known_types().find(data_type); found != known_types().end()) {
        return found->second;
    }
    const auto other = others.find(data_type);
    fail(ErrorCode::unsupported, "the element type {} is not supported",
         other != others.end() ? other->second : std::to_string(data_type));
}

int64_t number_of(DType dtype) {
    return std::ranges::find_if(known_types(),
                                [&](const auto& entry) { return entry.second == dtype; })
        ->first;
}

struct TensorReader::Fields {
    std::vector<int64_t> shape;
    int64_t data_type = 0;
    std::optional<std::string_view> raw;
    std::vector<float> floats;
    std::vector<double> doubles;
    std::vector<int64_t> integers;
    bool is_external = false;
    std::map<std::string, std::string> external;
};

NamedTensor TensorReader::read(std::string_view message, bool is_initializer) {
    enum {
        dims = 1,
        data_type,
        float_data = 4,
        int32_data,
        int64_data = 7,
        name,
        raw_data,
        double_data,
        uint64_data,
        external_data = 13,
        data_location
    };
    Fields fields;
    std::string tensor_name;
    for_each_field(message, [&](Field& field) {
        switch (field.number()) {
        case dims:
            return field.append_to(fields.shape);
        case float_data:
            return field.append_to(fields.floats);
        case double_data:
            return field.append_to(fields.doubles);
        case int32_data:
        case int64_data:
        case uint64_data:
            return field.append_to(fields.integers);
        case data_type:
            fields.data_type = field.integer();
            return;
        case name:
            tensor_name = field.text();
            return;
        case raw_data:
            fields.raw = field.view();
            return;
        case data_location:
            fields.is_external = field.integer() == 1;
            return;
        case external_data:
            std::array<std::string, 2> entry;
            for_each_field(field.view(),
                           [&](Field& part) { entry[part.number() == 1 ? 0 : 1] = part.text(); });
            fields.external[entry[0]] = entry[1];
        }
    });
    const std::string context =
        tensor_name.empty() ? "" : fmt::format("tensor \"{}\"", printable(tensor_name));
    static const std::map<int64_t, std::pair<int, DType>> narrow_types = {
        {21, {4, DType::u8}}, {22, {4, DType::i8}}, {25, {2, DType::u8}}, {26, {2, DType::i8}}};
    NamedTensor result = in_context(context, [&] {
        const auto narrow = narrow_types.find(fields.data_type);
        return is_initializer && narrow != narrow_types.end()
                   ? narrow_tensor_of(fields, narrow->second.first, narrow->second.second)
                   : NamedTensor{{}, tensor_of(fields)};
    });
    result.name = tensor_name;
    return result;
}

/// The values run through the flat tensor, from the lowest bits. They are spread out when they are
/// read.
NamedTensor TensorReader::narrow_tensor_of(Fields fields, int bits, DType dtype) {
    const TensorType type{dtype, fields.shape};
    const size_t per_byte = 8 / bits;
    fields.shape = {static_cast<int64_t>((type.bytes() + per_byte - 1) / per_byte)};
    fields.data_type = number_of(DType::u8);
    const ConstantPtr packed = constant_of(tensor_of(fields));
    const auto spread = [=](size_t offset, std::span<std::byte> to) {
        std::vector<std::byte> bytes((offset % per_byte + to.size() + per_byte - 1) / per_byte);
        packed->reader() ? packed->reader()(offset / per_byte, bytes)
                         : packed->values()->read(offset / per_byte, bytes);
        const int sign = dtype == DType::i8 ? 1 << (bits - 1) : 0;
        for (size_t i = 0, bit = offset % per_byte * bits; i < to.size(); ++i, bit += bits) {
            const int field = std::to_integer<int>(bytes[bit / 8] >> bit % 8) & ((1 << bits) - 1);
            to[i] = static_cast<std::byte>((field ^ sign) - sign);
        }
    };
    return {{},
            tandem::tensor_of(
                host_, Constant::stored(type, spread, mixed(packed->fingerprint().value(), bits))),
            bits};
}

Tensor TensorReader::tensor_of(const Fields& fields) {
    const TensorType type{dtype_from(fields.data_type), fields.shape};
    if (fields.is_external) {
        return external(type, fields.external);
    }
    if (fields.raw) {
        const size_t offset = fields.raw->data() - text_of(*files_.main().contents).data();
        return stored(type, files_.main(), offset, fields.raw->size());
    }
    if (type.dtype == DType::f32) {
        return Tensor::from(host_, type.shape, fields.floats);
    }
    if (type.dtype == DType::f64) {
        return Tensor::from(host_, type.shape, fields.doubles);
    }
    return Tensor::from_bytes(host_, type, low_bytes(fields.integers, size_of(type.dtype)));
}

Tensor TensorReader::stored(const TensorType& type, const ModelFile& file, size_t offset,
                            size_t size) const {
    if (size != type.bytes()) {
        fail(ErrorCode::bad_file, "{} takes {} bytes, but it has {}", type, type.bytes(), size);
    }
    const ConstantPtr constant = file.constant(type, offset);
    return type.dtype == DType::boolean
               ? Tensor::from_bytes(host_, type, constant->values()->bytes())
               : tandem::tensor_of(host_, constant);
}

Tensor TensorReader::external(const TensorType& type,
                              const std::map<std::string, std::string>& entries) {
    const auto entry = [&](const char* key, const std::string& missing) {
        return entries.contains(key) ? entries.at(key) : missing;
    };
    const std::string location = entry("location", "");
    return in_context(fmt::format("external data \"{}\"", printable(location)), [&] {
        const ModelFile& file = files_.external(location);
        const size_t size = file.size();
        const auto offset = parse_integer<size_t>(entry("offset", "0"));
        const auto length = parse_integer<size_t>(entry("length", std::to_string(type.bytes())));
        if (!offset || !length || *offset > size || *length > size - *offset) {
            fail(ErrorCode::bad_file, "the tensor is not within its {} bytes; is it cut off?",
                 size);
        }
        return stored(type, file, *offset, *length);
    });
}

}  // namespace tandem::onnx
