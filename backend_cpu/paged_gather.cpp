// A Gather from a large table in a model's file, such as a vocabulary's embeddings. Its rows are
// read when they are first asked for, so memory holds only those that are used.
#include <algorithm>
#include <atomic>

#include "drivers.hpp"
#include "fail.hpp"
#include "os.hpp"

namespace tandem::cpu {
namespace {

HostBufferPtr sparse_memory(size_t size) {
    const std::shared_ptr<void> owner = os::sparse_pages(size);
    if (!owner) {
        fail(ErrorCode::out_of_memory, "cannot allocate {} bytes of host memory", size);
    }
    return std::make_shared<HostBuffer>(std::span(static_cast<std::byte*>(owner.get()), size),
                                        HostBuffer::Access::writable, owner);
}

/// A stored constant, of which only the pages that have been fetched are in memory.
class PagedTable final : public Buffer {
public:
    PagedTable(Constant::Reader reader, size_t size)
        : reader_(std::move(reader)),
          memory_(sparse_memory(size)),
          fetched_(size / page_bytes + 1) {}

    HostBuffer& memory() const { return *memory_; }

    void fetch(size_t offset, size_t size) const {
        for (size_t page = offset / page_bytes; page * page_bytes < offset + size; ++page) {
            if (fetched_[page]) {
                continue;
            }
            const std::scoped_lock lock(mutex_);
            if (!fetched_[page]) {
                const std::span rest = memory_->bytes().subspan(page * page_bytes);
                reader_(page * page_bytes, rest.first(std::min(page_bytes, rest.size())));
                fetched_[page] = true;
            }
        }
    }

    void read(size_t offset, std::span<std::byte> bytes) const override { reader_(offset, bytes); }
    void write(size_t /*offset*/, std::span<const std::byte> /*bytes*/) override {
        fail(ErrorCode::invalid_argument, "a model's weights are read-only");
    }

private:
    static constexpr size_t page_bytes = 16 << 10;

    Constant::Reader reader_;
    HostBufferPtr memory_;
    mutable std::vector<std::atomic<bool>> fetched_;
    mutable Mutex mutex_;
};

class PagedGatherKernel final : public Kernel {
public:
    PagedGatherKernel(const Context& context, const Request& request, KernelPtr gather)
        : gather_(std::move(gather)),
          rows_(request.inputs[0].shape[0]),
          row_bytes_(request.inputs[0].bytes() / rows_),
          count_(request.inputs[1].shape.count()) {
        const ConstantPtr table = request.constant(0);
        table_ = std::static_pointer_cast<PagedTable>(table->form(context.backend, "pages", [&] {
            return std::make_shared<PagedTable>(table->reader(), table->type().bytes());
        }));
    }

    std::string name() const override { return "paged gather"; }
    bool reads(size_t input) const override { return input != 0; }

    void run(const Arguments& arguments) const override {
        for (const int64_t index : std::span(address<int64_t>(arguments.inputs[1]), count_)) {
            const int64_t row =
                std::clamp<int64_t>(index < 0 ? index + rows_ : index, 0, rows_ - 1);
            table_->fetch(row * row_bytes_, row_bytes_);
        }
        const std::array inputs{Place{&table_->memory()}, arguments.inputs[1]};
        gather_->run({.inputs = inputs, .output = arguments.output, .fault = arguments.fault});
    }

private:
    KernelPtr gather_;
    int64_t rows_;
    size_t row_bytes_;
    size_t count_;
    std::shared_ptr<const PagedTable> table_;
};

}  // namespace

KernelPtr with_paged_table(const Context& context, const Request& request, KernelPtr gather) {
    constexpr size_t least_table_bytes = 4 << 20;
    const auto& op = std::get<Gather>(request.op);
    const ConstantPtr table = request.constant(0);
    if (!table || !table->reader() || op.axis != 0 || op.elementwise ||
        table->type().bytes() < least_table_bytes) {
        return gather;
    }
    return std::make_unique<PagedGatherKernel>(context, request, std::move(gather));
}

}  // namespace tandem::cpu
