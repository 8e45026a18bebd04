#include "window.hpp"

#include <algorithm>

namespace tandem {

Window Window::of(const Shape& shape) {
    Window window;
    for (int d = 0; d < shape.rank(); ++d) {
        window[d].end = shape[-1 - d];
    }
    return window;
}

Window Window::flat(int64_t count, int64_t step) {
    Window window;
    window[0] = {.end = count, .step = step};
    return window;
}

int Window::rank() const {
    int rank = dimensions;
    while (rank > 0 && dims_[rank - 1].extent() == 1) {
        --rank;
    }
    return rank;
}

int64_t Window::steps() const {
    int64_t product = 1;
    for (const Dimension& dimension : dims_) {
        product *= dimension.step == 1 ? dimension.extent() : dimension.steps();
    }
    return product;
}

bool Window::empty() const {
    return std::any_of(dims_.begin(), dims_.end(), [](auto& d) { return d.extent() == 0; });
}

Window Window::for_operand(const Shape& operand) const {
    Window window = *this;
    for (int d = 0; d < dimensions; ++d) {
        window[d].broadcast = d >= operand.rank() || operand[-1 - d] == 1;
    }
    return window;
}

Window Window::collapse(std::span<View> views) const {
    Window result;
    int rank = 0;
    for (int d = 0; d < dimensions; ++d) {
        if (dims_[d].end == 1) {
            continue;
        }
        const auto continues = [&](const View& view) {
            return view.strides[d] == view.strides[rank - 1] * result[rank - 1].end;
        };
        if (rank > 0 && std::all_of(views.begin(), views.end(), continues)) {
            result[rank - 1].end *= dims_[d].end;
            continue;
        }
        for (View& view : views) {
            view.strides[rank] = view.strides[d];
        }
        result[rank++].end = dims_[d].end;
    }
    for (View& view : views) {
        std::fill(view.strides.begin() + rank, view.strides.end(), 0);
    }
    return result;
}

Window Window::split(int64_t part, int64_t parts) const {
    if (parts == 1) {
        return *this;
    }
    // An outer cut keeps rows whole, but needs a few steps for each part to be fair.
    const auto fairness = [&](int d) { return std::min(dims_[d].steps(), 4 * parts); };
    int cut = 0;
    for (int d = 1; d < dimensions; ++d) {
        if (fairness(d) >= fairness(cut)) {
            cut = d;
        }
    }
    const Dimension& whole = dims_[cut];
    const auto boundary = [&](int64_t index) {
        return std::min(whole.end, whole.start + whole.steps() * index / parts * whole.step);
    };
    Window piece = *this;
    piece[cut].start = boundary(part);
    piece[cut].end = boundary(part + 1);
    return piece;
}

Window Window::first_slice(int kept) const {
    Window slice = *this;
    for (int d = kept; d < dimensions; ++d) {
        slice[d].end = std::min(dims_[d].end, dims_[d].start + dims_[d].step);
    }
    return slice;
}

bool Window::advance(Window& slice, int kept) const {
    for (int d = kept; d < dimensions; ++d) {
        const bool carries = slice[d].end == dims_[d].end;
        slice[d].start = carries ? dims_[d].start : slice[d].end;
        slice[d].end = std::min(dims_[d].end, slice[d].start + dims_[d].step);
        if (!carries) {
            return true;
        }
    }
    return false;
}

View View::dense(const Window& window) {
    View view;
    int64_t stride = 1;
    for (int d = 0; d < Window::dimensions; ++d) {
        if (!window[d].broadcast) {
            view.strides[d] = stride;
            stride *= window[d].end;
        }
    }
    return view;
}

View View::strided(int64_t offset, const PerAxis& strides) {
    View view{.offset = offset};
    std::reverse_copy(strides.begin(), strides.end(), view.strides.begin());
    return view;
}

int64_t View::first(const Window& window) const {
    int64_t place = offset;
    for (int d = 0; d < Window::dimensions; ++d) {
        place += window[d].start * strides[d];
    }
    return place;
}

}  // namespace tandem
