// Changes one field of an ONNX model, and keeps the lengths round it right. libFuzzer's own changes
// to bytes seldom get a large number past the protobuf reader.
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>

#include "onnx/call.hpp"
#include "os.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(std::uint8_t* data, size_t size, size_t most);

namespace tandem::test {
namespace {

using Wire = protozero::pbf_wire_type;

struct Field {
    protozero::pbf_tag_type tag;
    Wire wire;
    std::uint64_t number = 0;
    std::string bytes{};
};

/// None if the bytes are not a message.
std::vector<Field> fields_of(const std::string& bytes) try {
    std::vector<Field> fields;
    for (protozero::pbf_reader reader(bytes); reader.next();) {
        Field& field = fields.emplace_back(Field{reader.tag(), reader.wire_type()});
        if (field.wire == Wire::length_delimited) {
            field.bytes = reader.get_string();
        } else {
            field.number = field.wire == Wire::varint    ? reader.get_uint64()
                           : field.wire == Wire::fixed32 ? reader.get_fixed32()
                                                         : reader.get_fixed64();
        }
    }
    return fields;
} catch (const protozero::exception&) {
    return {};
}

std::string message_of(const std::vector<Field>& fields) {
    std::string bytes;
    protozero::pbf_writer writer(bytes);
    for (const Field& field : fields) {
        field.wire == Wire::length_delimited ? writer.add_string(field.tag, field.bytes)
        : field.wire == Wire::varint         ? writer.add_uint64(field.tag, field.number)
        : field.wire == Wire::fixed32
            ? writer.add_fixed32(field.tag, static_cast<std::uint32_t>(field.number))
            : writer.add_fixed64(field.tag, field.number);
    }
    return bytes;
}

class Mutator {
public:
    explicit Mutator(unsigned seed) : engine_(seed) {}

    size_t below(size_t limit) { return engine_() % limit; }

    void mutate(std::string& bytes, int depth = 0) {
        std::vector<Field> fields = fields_of(bytes);
        if (fields.empty()) {
            return mutate_values(bytes);
        }
        // The odds favour numbers over names, and over the declared outputs, which are not
        // believed.
        constexpr int raw_data = 9;
        constexpr int first_output_field = 12;
        constexpr int attribute_type = 20;
        std::vector<double> odds;
        for (const Field& one : fields) {
            const bool holds_numbers = one.tag == raw_data || (one.tag < first_output_field &&
                                                               !fields_of(one.bytes).empty());
            odds.push_back(one.wire != Wire::length_delimited
                               ? (depth == 0 || one.tag == attribute_type ? 1 : 12)
                           : holds_numbers ? static_cast<double>(one.bytes.size())
                                           : 2);
        }
        const auto field =
            fields.begin() + std::discrete_distribution<>(odds.begin(), odds.end())(engine_);
        constexpr int operator_name = 4;
        if (const size_t choice = below(24); choice == 0) {
            fields.erase(field);
        } else if (choice == 1) {
            fields.insert(field, Field(*field));
        } else if (field->wire != Wire::length_delimited) {
            field->number = field->wire == Wire::fixed32 ? odd_float() : odd_integer();
        } else if (depth == 2 && field->tag == operator_name && choice < 12) {
            const auto& names = onnx::importers();
            field->bytes =
                std::next(names.begin(), static_cast<int64_t>(below(names.size())))->first;
        } else {
            mutate(field->bytes, depth + 1);
        }
        bytes = message_of(fields);
    }

private:
    std::uint64_t odd_integer() {
        const std::uint64_t size =
            below(2) == 0 ? below(3) == 0 ? 0 : below(18)
                          : (std::uint64_t{1} << (63 - below(4) * below(20))) - below(2);
        return below(4) == 0 ? -size : size;
    }

    std::uint32_t odd_float() {
        constexpr float values[] = {0, -1, 0.5, 3, 1e-30F, 1e4F, 1e10F, -3e38F, INFINITY, NAN};
        return std::bit_cast<std::uint32_t>(values[below(std::size(values))]);
    }

    void mutate_values(std::string& bytes) {
        if (const size_t size = 4 << below(2); !bytes.empty() && bytes.size() % size == 0) {
            const std::uint64_t value = size == 8 || below(3) == 0 ? odd_integer() : odd_float();
            std::memcpy(&bytes[below(bytes.size() / size) * size], &value, size);
            return;
        }
        const size_t size = bytes.size();
        bytes.resize(size + 8);
        bytes.resize(
            LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, size + 8));
    }

    std::minstd_rand engine_;
};

}  // namespace
}  // namespace tandem::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(std::uint8_t* data, size_t size, size_t most,
                                          unsigned seed) {
    tandem::test::Mutator mutator(seed);
    if (tandem::os::environment("TANDEM_FUZZ") == "onnx" && mutator.below(8) != 0) {
        std::string bytes(data, data + size);
        mutator.mutate(bytes);
        if (bytes.size() <= most) {
            return bytes.copy(reinterpret_cast<char*>(data), most);
        }
    }
    return LLVMFuzzerMutate(data, size, most);
}
