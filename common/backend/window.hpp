#pragma once

#include <array>
#include <span>

#include "types.hpp"

namespace tandem {

struct View;

/// The positions that a kernel visits. Dimension 0 is the innermost, so the order is a Shape's
/// reversed. Dimensions past a tensor's rank have one position.
class Window {
public:
    static constexpr int dimensions = Shape::max_rank;

    struct Dimension {
        int64_t start = 0;
        int64_t end = 1;
        int64_t step = 1;
        bool broadcast = false;  ///< The tensor has one element here, whatever the position.

        int64_t extent() const { return end > start ? end - start : 0; }
        int64_t steps() const { return ceil_div(extent(), step); }
    };

    /// Every position of a shape.
    static Window of(const Shape& shape);

    /// Positions 0 to `count` in one dimension.
    static Window flat(int64_t count, int64_t step = 1);

    const Dimension& operator[](int dimension) const { return dims_[dimension]; }
    Dimension& operator[](int dimension) { return dims_[dimension]; }

    /// One more than the outermost dimension that has several positions.
    int rank() const;

    /// The number of steps in the whole window.
    int64_t steps() const;
    bool empty() const;

    /// This window as it is seen by an operand that broadcasts to it.
    Window for_operand(const Shape& operand) const;

    /// Drops dimensions with one position, and merges neighbours that are contiguous in every
    /// view. The views are rewritten to match. All steps must be 1 and all starts 0.
    Window collapse(std::span<View> views) const;

    /// One of `parts` nearly equal pieces, cut along the outermost dimension that divides well.
    Window split(int64_t part, int64_t parts) const;

    /// Calls `visit` with each piece that is whole in the `kept` innermost dimensions and has one
    /// step in the others.
    template <class Visit>
    void for_each_slice(int kept, Visit visit) const {
        if (empty()) {
            return;
        }
        Window slice = first_slice(kept);
        do {
            visit(static_cast<const Window&>(slice));
        } while (advance(slice, kept));
    }

private:
    Window first_slice(int kept) const;
    bool advance(Window& slice, int kept) const;

    std::array<Dimension, dimensions> dims_{};
};

/// Where a window's positions lie in a tensor, in elements.
struct View {
    int64_t offset = 0;
    std::array<int64_t, Window::dimensions> strides{};

    /// A dense tensor that fills the window. A broadcast dimension has stride 0.
    static View dense(const Window& window);

    /// A view from strides in a Shape's order.
    static View strided(int64_t offset, const PerAxis& strides);

    /// The position of a window's first element.
    int64_t first(const Window& window) const;
};

}  // namespace tandem
