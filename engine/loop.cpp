#include "loop.hpp"

#include "functions/axes.hpp"
#include "limits.hpp"
#include "values.hpp"

namespace tandem {
namespace {

/// One output of all the passes. Rows are joined a few at a time, so that a long loop holds few
/// buffers, and copies each row only twice.
class GatheredRows {
public:
    explicit GatheredRows(Loop::Gathered form) : form_(form) {}

    void add(Tensor row) {
        constexpr size_t block = 64;
        bytes_ += row.type().bytes();
        rows_.push_back(std::move(row));
        if (rows_.size() == block && form_ == Loop::Gathered::stacked) {
            join_rows();
        }
    }

    /// With the copy that joins them.
    size_t bytes() const { return form_ == Loop::Gathered::stacked ? 2 * bytes_ : bytes_; }

    void append_to(std::vector<Tensor>& results, const Device& host) {
        if (form_ == Loop::Gathered::as_sequence) {
            return append_value(results, rows_, true, host);
        }
        if (!rows_.empty()) {
            join_rows();
        }
        results.push_back(blocks_.size() == 1 ? blocks_[0] : concat(blocks_, 0));
    }

private:
    void join_rows() { blocks_.push_back(stack(std::exchange(rows_, {}), 0)); }

    Loop::Gathered form_;
    std::vector<Tensor> rows_;
    std::vector<Tensor> blocks_;
    size_t bytes_ = 0;
};

}  // namespace

bool holds(const Tensor& condition) {
    require(condition.dtype() == DType::boolean && condition.shape().count() == 1,
            "a condition must be one bool, not {}", condition.type());
    std::byte value{};
    value_of(condition).read_bytes({&value, 1});
    return value != std::byte{0};
}

std::vector<Tensor> Loop::run(Stages& stages, std::vector<Tensor> arguments,
                              RunSettings settings) const {
    const int64_t count = arguments[0].to_vector<int64_t>()[0];
    if (count <= 0 || !holds(arguments[1])) {
        return {};
    }
    const Device& device = stages.target.device;
    const size_t held_before = settings.bytes_held;
    std::vector<Tensor> inputs;
    for (const Tensor& argument : std::span(arguments).subspan(1)) {
        inputs.push_back(share_memory(argument.device(), device) ? argument : argument.to(device));
    }
    std::vector<GatheredRows> rows(gathered.begin(), gathered.end());
    bool goes_on = true;
    for (int64_t pass = 0; pass < count && goes_on; ++pass) {
        limits::stop_if_cancelled(settings.options);
        inputs[0] = Tensor::from(stages.target.cpu, {}, {pass});
        std::vector<Tensor> outputs = StagedRun(stages, id, body, settings)(inputs);
        goes_on = outputs[0].shape().count() == 0 || holds(outputs[0]);

        settings.bytes_held = held_before;
        for (size_t i = 0; i < rows.size(); ++i) {
            rows[i].add(std::move(outputs[1 + i]));
            settings.bytes_held += rows[i].bytes();
        }
        inputs.resize(1 + fixed);
        for (Tensor& carried : std::span(outputs).subspan(1 + rows.size())) {
            settings.bytes_held += inputs.emplace_back(std::move(carried)).type().bytes();
        }
        limits::check_memory(settings.bytes_held, limits::memory_limit_of(settings.options));
    }

    std::vector<Tensor> results;
    for (GatheredRows& output : rows) {
        output.append_to(results, stages.target.cpu);
    }
    results.insert(results.end(), inputs.begin() + 1 + static_cast<int64_t>(fixed), inputs.end());
    return results;
}

}  // namespace tandem
