#pragma once

#include "backend.hpp"

namespace tandem::opencl {

/// A Fused node's steps, or any other request as a graph of one step.
Graph steps_of(const Request& request);

/// A request made small enough to check in a few milliseconds, if it can be. Extents keep their
/// remainders by 16, so that it mostly runs the same programs.
class Miniature {
public:
    /// Only what `suits` takes the place of the request.
    Miniature(const Request& request, const std::function<bool(const Request&)>& suits);

    /// Its constants only say which inputs are constant.
    Request request() const;

    /// 0 for one that does next to nothing, and 1 more for each 16 times the work, until it is
    /// worth shrinking.
    static int size_class(const Request& request);

private:
    /// Makes one extent smaller, on every axis or only on the batch's.
    struct Shrinking {
        int64_t from;
        int64_t to;
        bool is_batch;

        Shape operator()(Shape shape) const;
    };

    std::vector<Shrinking> shrinkings() const;
    std::optional<Miniature> shrunk(const Shrinking& shrinking) const;
    void drop_views();

    Op op_;
    std::vector<TensorType> inputs_;
    TensorType output_;
    Epilogue epilogue_;
    std::span<const ConstantPtr> constants_;
    bool allows_coarse_products_;
};

}  // namespace tandem::opencl
