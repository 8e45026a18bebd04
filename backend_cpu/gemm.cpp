#include "gemm.hpp"

#include <algorithm>
#include <limits>

#include "fail.hpp"

namespace tandem::cpu {
namespace {

constexpr int64_t group_bytes = sizeof(KGroup);

/// Rows this far apart compete for the same few cache sets. Packing them pays only where panels are
/// narrow, so that each row is read many times.
constexpr int64_t conflicting_stride = 512;
constexpr int narrow_panel = 16;

/// The same epilogue for the columns from one on.
TileEpilogue from_column(TileEpilogue epilogue, int64_t column) {
    epilogue.bias += epilogue.bias != nullptr ? column : 0;
    epilogue.residual += epilogue.residual != nullptr ? column : 0;
    return epilogue;
}

}  // namespace

std::optional<DType> narrow_weights(const Request& request) {
    const ConstantPtr source = request.constant(1) ? request.constant(1)->before_cast() : nullptr;
    const bool narrow =
        source && is_16_bit_float(source->type().dtype) && request.inputs[1].dtype == DType::f32;
    return narrow ? std::optional(source->type().dtype) : std::nullopt;
}

std::pair<int64_t, int64_t> partition(int64_t length, int64_t unit, int64_t index, int64_t parts) {
    const int64_t units = ceil_div(length, unit);
    const int64_t first = units * index / parts * unit;
    return {first, std::min(length, units * (index + 1) / parts * unit) - first};
}

int64_t largest_part(int64_t length, int64_t unit, int64_t parts) {
    return std::min(length, ceil_div(ceil_div(length, unit), parts) * unit);
}

std::pair<int64_t, int64_t> tapered(std::pair<int64_t, int64_t> range, int64_t unit,
                                    int64_t piece) {
    constexpr int64_t sixteenths[tapered_pieces + 1] = {0, 9, 12, 14, 16};
    const auto end_of = [&](int64_t i) {
        return std::min(ceil_div(range.second, unit) * sixteenths[i] / 16 * unit, range.second);
    };
    return {range.first + end_of(piece), end_of(piece + 1) - end_of(piece)};
}

GemmKernel::GemmKernel(const Context& context, const Request& request, const GemmSpec& spec,
                       const Epilogue& epilogue, int64_t output_columns, std::optional<int64_t> lda)
    : context_(context),
      spec_(spec),
      epilogue_(context.isa, request, epilogue, output_columns,
                spec.micro.operands == GemmOperands::f32 ? TileSteps::for_f32 : TileSteps::all),
      loader_(OperandLoader::of(context.isa, request)),
      output_columns_(output_columns),
      gathers_(!lda || loader_),
      has_epilogue_(!epilogue.empty() || epilogue_.narrows()),
      blocking_(choose_blocking()),
      taper_(choose_taper()),
      packs_a_(!gathers_ && *lda % conflicting_stride == 0 && !blocking_.rows_first &&
               spec.m > spec.micro.mr && spec.micro.nr <= narrow_panel * spec.micro.speed &&
               spec.n / blocking_.n_blocks >= int64_t{8} * spec.micro.nr),
      a_shift_(!spec.has_bytes() || request.inputs[0].dtype == spec.micro.packed ? 0
               : spec.micro.packed == DType::u8                                  ? 128
                                                                                 : -128),
      scratch_(lay_out_scratch()) {}

/// Of the blockings that fit the caches, takes the one whose busiest thread has the least to do.
GemmKernel::Blocking GemmKernel::choose_blocking() const {
    const int64_t mr = spec_.micro.mr;
    const int64_t nr = spec_.micro.nr;
    const int64_t lanes = context_.isa.lanes;
    const int64_t threads = context_.threads.count();
    const int64_t k = std::max<int64_t>(spec_.k, 1);

    // A KC x NR panel fills half of the L1 cache, or more if the L2 cache is large. KC depends on
    // nothing else, so the number of threads never changes a result. The blocks of A and C share
    // the L2 cache.
    const Caches& caches = context_.caches;
    const int64_t max_kc =
        std::clamp<int64_t>(std::max(caches.l1 / 2 / group_bytes / nr, caches.l2 / 2048), 256, 512);
    const int64_t kc = round_up(ceil_div(k, ceil_div(k, max_kc)), std::max(spec_.micro.k_unit, 4));
    const int64_t max_mc = std::clamp<int64_t>(caches.l2 / 5 / group_bytes / max_kc, 48, 200);
    const int64_t speed = spec_.micro.speed;
    const int64_t max_nc = std::clamp<int64_t>(caches.l2 / 1024 / speed, 512, 1024);
    // Rows go first if B is this small. It is then not prefetched, which a matrix unit would feel.
    const int64_t near_bytes = caches.l2 / (speed > 1 ? 32 : 8);
    const Blocking coarsest{ceil_div(spec_.m, max_mc), ceil_div(spec_.n, max_nc), kc, false};

    // Costs count vector multiply-adds. Fetching a block's A and B costs as much as a few more
    // columns and rows would, or many more on a matrix unit.
    const int64_t extra_columns = (speed + (gathers_ ? 2 + speed / 2 : 0)) * lanes;
    const int64_t extra_rows = 8 * speed;
    const int64_t task_cost = 1000 * speed;

    const int64_t choices = std::min<int64_t>(threads, 32);
    const int64_t m_limit = std::min(coarsest.m_blocks + choices, ceil_div(spec_.m, mr));
    const int64_t n_limit = std::min(coarsest.n_blocks + choices, ceil_div(spec_.n, nr));
    Blocking best = coarsest;
    int64_t least = std::numeric_limits<int64_t>::max();
    for (int64_t m_blocks = coarsest.m_blocks; m_blocks <= m_limit; ++m_blocks) {
        for (int64_t n_blocks = coarsest.n_blocks; n_blocks <= n_limit; ++n_blocks) {
            const int64_t tasks = spec_.batch * m_blocks * n_blocks;
            const int64_t mc = ceil_div(spec_.m, m_blocks);
            const int64_t nc = largest_part(spec_.n, nr, n_blocks);
            const int64_t work = (mc + extra_rows) * (nc + extra_columns) / lanes * k;
            const int64_t cost = ceil_div(tasks, threads) * (work + (tasks > 1 ? task_cost : 0));
            if (cost < least) {
                least = cost;
                best = {m_blocks, n_blocks, kc, nc * k * group_bytes <= near_bytes};
            }
        }
    }
    return best;
}

GemmKernel::Taper GemmKernel::choose_taper() const {
    constexpr int64_t least_products = 1 << 19;
    const int64_t threads = context_.threads.count();
    const int64_t mc = spec_.m / blocking_.m_blocks;
    const int64_t nc = spec_.n / blocking_.n_blocks;
    if (threads == 1 || blocks() == 1 || blocks() > 4 * threads || spec_.micro.speed > 1 ||
        mc * nc * spec_.k < least_products) {
        return Taper::none;
    }
    // A part of the rows reads B again, and a part of the columns reads or gathers A again.
    const int64_t panels = nc / spec_.micro.nr;
    if (!gathers_ && !blocking_.rows_first && panels >= 5) {
        return Taper::columns;
    }
    const bool keeps_b = nc * spec_.k * group_bytes <= context_.caches.l2 / 2;
    return keeps_b && mc >= int64_t{8} * spec_.micro.mr ? Taper::rows : Taper::none;
}

std::string GemmKernel::tile_name() const {
    return fmt::format("{}{} {}x{}", spec_.micro.label, context_.isa.name, spec_.micro.mr,
                       spec_.micro.nr);
}

GemmKernel::Scratch GemmKernel::lay_out_scratch() const {
    const int64_t mc = largest_part(spec_.m, spec_.micro.mr, blocking_.m_blocks);
    const int64_t nc = largest_part(spec_.n, spec_.micro.nr, blocking_.n_blocks);
    const auto bytes = [](bool needed, int64_t count) {
        return needed ? aligned_size(count * group_bytes) : 0;
    };
    const size_t b = bytes(gathers_ || packs_a_ || a_shift_ != 0, mc * blocking_.kc);
    const size_t c = b + bytes(spec_.narrow_b.has_value(), blocking_.kc * spec_.micro.nr);
    return {b, c, c + bytes(epilogue_.narrows(), mc * nc)};
}

size_t GemmKernel::workspace_bytes() const { return scratch_.end * context_.threads.count(); }

void GemmKernel::run(const Arguments& arguments) const {
    const int64_t pieces = taper_ == Taper::none ? 1 : tapered_pieces;
    context_.threads.run(blocks() * pieces, [&](int64_t task, int thread) {
        const auto [m_blocks, n_blocks, kc, rows_first] = blocking_;
        const int64_t block = task / pieces;
        auto rows = partition(spec_.m, spec_.micro.mr, block / n_blocks % m_blocks, m_blocks);
        auto columns = partition(spec_.n, spec_.micro.nr, block % n_blocks, n_blocks);
        if (taper_ == Taper::rows) {
            rows = tapered(rows, spec_.micro.mr, task % pieces);
        } else if (taper_ == Taper::columns) {
            columns = tapered(columns, spec_.micro.nr, task % pieces);
        }
        if (rows.second > 0 && columns.second > 0) {
            run_block(arguments, block / (m_blocks * n_blocks),
                      {rows.first, rows.second, columns.first, columns.second},
                      arguments.workspace + scratch_.end * thread);
        }
    });
}

void GemmKernel::run_block(const Arguments& arguments, int64_t batch, const OutputBlock& part,
                           Place scratch) const {
    const GemmMicroKernel& micro = spec_.micro;
    const auto [row, mc, column, nc] = part;
    const int64_t kc = blocking_.kc;
    const Placement placement = place(batch);
    const OutputBlock output{placement.row + row, mc, placement.column + column, nc};
    const int64_t packed_column =
        placement.b_matrix * round_up(spec_.n, context_.isa.lanes) + column;

    const int64_t k_total = spec_.k_total();
    const int zero = spec_.has_bytes() ? *address<int>(arguments.inputs[2]) : 0;

    const std::byte* b =
        address(arguments.inputs[1]) + packed_column * k_total * (spec_.narrow_b ? 2 : group_bytes);
    float* c = epilogue_.narrows() ? address<float>(scratch + scratch_.c)
                                   : address<float>(arguments.output) +
                                         output.row * output_columns_ + output.column;
    GemmBlock block{.b = b,
                    .c = c,
                    .ldc = epilogue_.narrows() ? nc : output_columns_,
                    .m = mc,
                    .n = nc,
                    .k_total = k_total,
                    .rows_first = blocking_.rows_first};
    const TileEpilogue epilogue = epilogue_.in_registers(arguments, output);
    do {  // Once even if K is 0, to store the zeros.
        block.k = std::min(kc, spec_.k - block.k_begin);
        const int64_t k_end = block.k_begin + block.k;
        block.accumulates = block.k_begin > 0;
        block.a_zero = k_end == spec_.k ? zero + a_shift_ : 0;
        block.epilogue = k_end == spec_.k && has_epilogue_ ? &epilogue : nullptr;
        // The first panel's next KC, or the start of the next block of columns.
        block.prefetch = b + (k_end < spec_.k ? k_end * micro.nr : nc * k_total) * group_bytes;
        block.prefetch_count = kc * micro.nr;
        const ARegion region{batch, row, mc, block.k_begin, block.k, zero};
        const ARegion used = trimmed(region);
        used.rows == mc ? multiply(arguments, block, region, scratch)
                        : multiply_some_rows(arguments, block, used, used.row - row, scratch);
        block.k_begin += kc;
    } while (block.k_begin < spec_.k);
    epilogue_.after_store(arguments, output, c);
}

void GemmKernel::multiply(const Arguments& arguments, GemmBlock block, const ARegion& region,
                          Place scratch) const {
    const ABlock a =
        block_of_a(arguments, region, scratch_.b > 0 ? address<KGroup>(scratch) : nullptr);
    block.a = a.data;
    block.lda = a.stride;
    if (spec_.narrow_b) {
        multiply_widened(block, address<float>(scratch + scratch_.b));
    } else {
        spec_.micro.run(block);
    }
}

/// Products of no terms clear the whole block first, and finish it last, where it asks for that.
void GemmKernel::multiply_some_rows(const Arguments& arguments, const GemmBlock& block,
                                    const ARegion& region, int64_t skipped, Place scratch) const {
    const auto without_terms = [&](bool accumulates, const TileEpilogue* epilogue) {
        spec_.micro.run({.a = block.c,
                         .b = block.c,
                         .c = block.c,
                         .ldc = block.ldc,
                         .m = block.m,
                         .n = block.n,
                         .accumulates = accumulates,
                         .epilogue = epilogue});
    };
    if (!block.accumulates) {
        without_terms(false, nullptr);
    }
    if (region.rows > 0) {
        GemmBlock some = block;
        some.c = static_cast<float*>(block.c) + skipped * block.ldc;
        some.m = region.rows;
        some.accumulates = true;
        some.epilogue = nullptr;
        multiply(arguments, some, region, scratch);
    }
    if (block.epilogue != nullptr) {
        without_terms(true, block.epilogue);
    }
}

GemmKernel::ABlock GemmKernel::block_of_a(const Arguments& arguments, const ARegion& region,
                                          KGroup* scratch) const {
    if (loader_) {
        loader_->load(arguments, {region.row, region.rows, region.k_begin, region.k}, scratch);
        return {scratch, region.k};
    }
    const ABlock a = load_a(address<KGroup>(arguments.inputs[0]), region, scratch);
    if (a_shift_ != 0) {
        constexpr KGroup sign_bits = 0x80808080;
        Map map{region.rows,
                region.k,
                {{a.data, a.stride, false}, {&sign_bits, 0, true}},
                scratch,
                region.k,
                0,
                0};
        join_rows(map);
        context_.isa.binary(BinaryKind::bitwise_xor, DType::u32)(map);
    } else if (packs_a_) {
        context_.isa.copy({a.data, a.stride, scratch, region.k, region.rows, region.k});
    } else {
        return a;
    }
    return {scratch, region.k};
}

void GemmKernel::multiply_widened(const GemmBlock& whole, float* panel) const {
    const MapFunction widen = context_.isa.cast(*spec_.narrow_b, DType::f32);
    for (int64_t column = 0; column < whole.n; column += spec_.micro.nr) {
        GemmBlock block = whole;
        block.n = std::min<int64_t>(spec_.micro.nr, whole.n - column);
        const int64_t width = round_up(block.n, context_.isa.lanes);
        const std::uint16_t* narrow =
            static_cast<const std::uint16_t*>(whole.b) + column * spec_.k + whole.k_begin * width;
        widen({1, whole.k * width, {{narrow, 0, false}}, panel, 0, 0, 0});

        const TileEpilogue epilogue =
            whole.epilogue ? from_column(*whole.epilogue, column) : TileEpilogue{};
        block.b = panel;
        block.c = static_cast<float*>(whole.c) + column;
        block.k_begin = 0;
        block.epilogue = whole.epilogue ? &epilogue : nullptr;
        block.rows_first = false;
        block.prefetch = narrow + width * spec_.k;
        block.prefetch_count = whole.k * width / 2;
        spec_.micro.run(block);
    }
}

}  // namespace tandem::cpu
