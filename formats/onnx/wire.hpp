// Reading protobuf messages with protozero.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

#include "fail.hpp"

namespace tandem::onnx {

/// The field that a message is at. protozero only asserts that a field has the wire type that it is
/// read as, so every read here checks that first.
class Field {
public:
    explicit Field(protozero::pbf_reader& reader) : reader_(reader) {}

    std::uint32_t number() const { return reader_.tag(); }
    bool was_read() const { return was_read_; }

    std::int64_t integer() { return as(Wire::varint).get_int64(); }
    float real() { return as(Wire::fixed32).get_float(); }

    /// A string, bytes or a nested message, in place.
    std::string_view view() {
        const protozero::data_view bytes = as(Wire::length_delimited).get_view();
        return {bytes.data(), bytes.size()};
    }
    std::string text() { return std::string(view()); }

    /// A repeated field may come packed, or one value at a time.
    void append_to(std::vector<std::int64_t>& values) {
        if (!packed()) {
            return values.push_back(integer());
        }
        for (const std::int64_t value : as(Wire::length_delimited).get_packed_int64()) {
            values.push_back(value);
        }
    }

    template <class Real>
    void append_to(std::vector<Real>& values) {
        if (packed()) {
            const std::string_view bytes = view();
            if (bytes.size() % sizeof(Real) != 0) {
                throw protozero::invalid_length_exception();
            }
            const size_t before = values.size();
            values.resize(before + bytes.size() / sizeof(Real));
            bytes.copy(reinterpret_cast<char*>(values.data() + before), bytes.size());
        } else if constexpr (sizeof(Real) == 4) {
            values.push_back(real());
        } else {
            values.push_back(as(Wire::fixed64).get_double());
        }
    }

private:
    using Wire = protozero::pbf_wire_type;

    bool packed() const { return reader_.wire_type() == Wire::length_delimited; }

    protozero::pbf_reader& as(Wire wire) {
        if (reader_.wire_type() != wire) {
            throw protozero::unknown_pbf_wire_type_exception();
        }
        was_read_ = true;
        return reader_;
    }

    protozero::pbf_reader& reader_;
    bool was_read_ = false;
};

/// Calls `visit(Field&)` for each field of a message, and skips those that it does not read.
template <class Visit>
void for_each_field(std::string_view message, Visit visit) {
    try {
        for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
            Field field(reader);
            visit(field);
            if (!field.was_read()) {
                reader.skip();
            }
        }
    } catch (const protozero::end_of_buffer_exception&) {
        fail(ErrorCode::bad_file, "it is cut off, or is not an ONNX file");
    } catch (const protozero::exception&) {
        fail(ErrorCode::bad_file, "it is damaged, or is not an ONNX file");
    }
}

}  // namespace tandem::onnx
