// What the image drivers share. A task is a band of one image's rows, with rows of its own to work
// in.
#pragma once

#include <algorithm>

#include "drivers.hpp"
#include "image/tables.hpp"

namespace tandem::cpu {

/// An NHWC tensor's sizes.
struct Images {
    explicit Images(const TensorType& type)
        : dtype(type.dtype),
          count(type.shape[0]),
          height(type.shape[1]),
          width(type.shape[2]),
          channels(type.shape[3]),
          element(static_cast<int64_t>(size_of(type.dtype))) {}

    int64_t row_bytes() const { return width * channels * element; }

    template <class T = std::byte>
    T* row(Place place, int64_t image, int64_t y) const {
        return reinterpret_cast<T*>(address(place) + (image * height + y) * row_bytes());
    }

    DType dtype;
    int64_t count;
    int64_t height;
    int64_t width;
    int64_t channels;
    int64_t element;
};

/// Some rows of one size within a thread's scratch memory.
struct Ring {
    int64_t offset = 0;
    int64_t stride = 0;
    int64_t count = 1;
};

struct Band {
    /// Row numbers go round and round.
    template <class T = std::byte>
    T* in(const Ring& rows, int64_t row = 0) const {
        return reinterpret_cast<T*>(scratch + rows.offset + row % rows.count * rows.stride);
    }

    const Arguments& arguments;
    int64_t image;
    int64_t first;
    int64_t end;
    std::byte* scratch;
};

class BandKernel : public Kernel {
public:
    std::string name() const override { return name_; }
    size_t workspace_bytes() const override { return scratch_bytes_ * threads_.count(); }

    void run(const Arguments& arguments) const override {
        for_each_band(arguments, [&](const Band& band) { run_band(band); });
    }

protected:
    /// The bands make up `rows` of each image. A band first has to read `overlap` rows of others'.
    BandKernel(const Context& context, const Request& request, int64_t rows, int64_t overlap = 0)
        : isa(context.isa.image),
          input(request.inputs[0]),
          threads_(context.threads),
          name_(name_of(request.op)),
          rows_(rows) {
        const int64_t work =
            std::max(request.inputs[0].shape.count(), request.output.shape.count()) >> 15;
        const int64_t most =
            threads_.count() *
            std::clamp<int64_t>(rows / threads_.count() / (16 * overlap + 1), 1, 4);
        bands_ = std::min(
            ceil_div(std::clamp<int64_t>(work, 1, threads_.count() > 1 ? most : 1), input.count),
            rows);
    }

    virtual void run_band(const Band& band) const = 0;

    Ring reserve(int64_t bytes, int64_t count = 1) {
        const Ring rows{scratch_bytes_, round_up(bytes + row_slack, 64), count};
        scratch_bytes_ += rows.stride * count;
        return rows;
    }

    template <class Body>
    void for_each_band(const Arguments& arguments, const Body& body) const {
        threads_.run(input.count * bands_, [&](int64_t task, int thread) {
            std::byte* scratch = scratch_bytes_ > 0
                                     ? address(arguments.workspace) + thread * scratch_bytes_
                                     : nullptr;
            body(Band{arguments, task / bands_, first_of(task % bands_),
                      first_of(task % bands_ + 1), scratch});
        });
    }

    int64_t bands() const { return bands_; }
    int64_t first_of(int64_t band) const { return ceil_div(rows_ * band, bands_); }
    int64_t index_of(const Band& band) const {
        return band.image * bands_ + band.first * bands_ / rows_;
    }

    const ImageTable& isa;
    const Images input;

private:
    const Threads& threads_;
    const char* name_;
    int64_t rows_;
    int64_t bands_;
    int64_t scratch_bytes_ = 0;
};

/// Writes one value to each of some u8 or f32 elements.
inline void fill_with(void* target, int64_t count, DType dtype, float value) {
    if (dtype == DType::u8) {
        std::fill_n(static_cast<std::uint8_t*>(target), count, static_cast<std::uint8_t>(value));
    } else {
        std::fill_n(static_cast<float*>(target), count, value);
    }
}

KernelPtr prepare_image(const Context&, const Request&, const imaging::ConvertColor&);
KernelPtr prepare_image(const Context&, const Request&, const imaging::Resize&);
KernelPtr prepare_image(const Context&, const Request&, const imaging::Warp&);
KernelPtr prepare_image(const Context&, const Request&, const imaging::Separable&);
KernelPtr prepare_image(const Context&, const Request&, const imaging::Filter&);
KernelPtr prepare_image(const Context&, const Request&, const imaging::Morphology&);
KernelPtr prepare_image(const Context&, const Request&, const imaging::Median&);
KernelPtr prepare_image(const Context&, const Request&, const imaging::MarkEdges&);
KernelPtr prepare_image(const Context&, const Request&, const imaging::LinkEdges&);
KernelPtr prepare_image(const Context&, const Request&, const imaging::Lookup&);
KernelPtr prepare_image(const Context&, const Request&, const imaging::Histogram&);
KernelPtr prepare_image(const Context&, const Request&, const imaging::Equalizer&);
KernelPtr prepare_image(const Context&, const Request&, const imaging::Integral&);

}  // namespace tandem::cpu
