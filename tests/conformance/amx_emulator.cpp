#include "amx_emulator.hpp"

#if defined(__linux__) && defined(__x86_64__)
#include <ucontext.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <csignal>
#include <cstring>
#include <utility>

#include "cpu_backend.hpp"
#include "devices.hpp"
#include "machine.hpp"

namespace tandem::test {
namespace {

struct TileRegister {
    int rows;
    int row_bytes;
    std::uint8_t bytes[16][64];

    template <class T>
    T at(int row, int column) const {
        T value;
        std::memcpy(&value, bytes[row] + column * sizeof(T), sizeof(T));
        return value;
    }
};

thread_local TileRegister tiles[8];

/// Where a real unit would fault.
void insist(bool condition) {
    if (!condition) {
        std::abort();
    }
}

/// An instruction with a VEX prefix of three bytes, in the map 0F38.
struct Instruction {
    Instruction(const std::uint8_t* code, const greg_t* registers)
        : prefix(code[2] & 3),
          opcode(code[3]),
          reg(code[4] >> 3 & 7),
          rm(code[4] & 7),
          third(~code[2] >> 3 & 15),
          has_memory(code[4] >> 6 != 3) {
        insist(code[0] == 0xc4 && (code[1] & 31) == 2);
        constexpr int numbered[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                    REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
        const auto value = [&](int low, int extension) {
            return registers[numbered[low + ((code[1] & extension) != 0 ? 0 : 8)]];
        };
        if (!has_memory) {
            return;
        }
        const int scaled = rm == 4 ? code[length++] : 4 << 3 | rm;
        const bool has_index = (scaled >> 3 & 7) != 4 || (rm == 4 && (code[1] & 0x40) == 0);
        stride = has_index ? value(scaled >> 3 & 7, 0x40) << (scaled >> 6) : 0;
        std::int32_t displacement = 0;
        if (code[4] >> 6 == 1) {
            displacement = std::bit_cast<std::int8_t>(code[length++]);
        } else if (code[4] >> 6 == 2) {
            std::memcpy(&displacement, code + std::exchange(length, length + 4), 4);
        }
        memory = std::bit_cast<std::uint8_t*>(value(scaled & 7, 0x20) + displacement);
    }

    int prefix;  ///< None, 66, F3 or F2.
    int opcode;
    int reg;
    int rm;
    int third;
    bool has_memory;
    std::uint8_t* memory = nullptr;
    int64_t stride = 0;
    int length = 5;
};

void configure(const std::uint8_t* shapes) {
    insist(shapes[0] == 1);
    for (int i = 0; i < 8; ++i) {
        tiles[i] = {shapes[48 + i], shapes[16 + 2 * i], {}};
        insist(tiles[i].rows <= 16 && tiles[i].row_bytes <= 64);
    }
}

/// Calls `add(an accumulator, A's KGroup, B's)` in the order of K.
template <class Sum>
void multiply(const Instruction& step, auto add) {
    TileRegister& c = tiles[step.reg];
    const TileRegister& a = tiles[step.rm];
    const TileRegister& b = tiles[step.third];
    insist(c.rows > 0 && c.rows == a.rows && a.row_bytes == 4 * b.rows &&
           c.row_bytes == b.row_bytes);
    for (int row = 0; row < c.rows; ++row) {
        Sum sums[16];
        std::memcpy(sums, c.bytes[row], sizeof(sums));
        for (int k = 0; k < b.rows; ++k) {
            for (int column = 0; column < 16; ++column) {
                add(sums[column], a.at<std::uint32_t>(row, k), b.at<std::uint32_t>(k, column));
            }
        }
        std::memcpy(c.bytes[row], sums, c.row_bytes);
    }
}

void multiply_bytes(const Instruction& step) {
    const auto byte = [](std::uint32_t group, int i, bool is_signed) {
        const std::uint32_t bits = group >> 8 * i & 255;
        return is_signed ? (bits ^ 128) - 128 : bits;
    };
    multiply<std::uint32_t>(step, [&](std::uint32_t& sum, std::uint32_t a, std::uint32_t b) {
        for (int i = 0; i < 4; ++i) {
            sum += byte(a, i, step.prefix >= 2) * byte(b, i, step.prefix % 2 == 1);
        }
    });
}

void multiply_bf16(const Instruction& step) {
    const auto flushed = [](float x) { return std::abs(x) < 0x1p-126F ? x * 0 : x; };
    multiply<float>(step, [&](float& sum, std::uint32_t a, std::uint32_t b) {
        for (const int shift : {16, 0}) {
            sum = flushed(sum + flushed(std::bit_cast<float>(a << shift & 0xffff0000)) *
                                    flushed(std::bit_cast<float>(b << shift & 0xffff0000)));
        }
    });
}

void emulate(int /*signal*/, siginfo_t* /*info*/, void* context) {
    greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    const Instruction step(std::bit_cast<const std::uint8_t*>(registers[REG_RIP]), registers);
    registers[REG_RIP] += step.length;
    TileRegister& tile = tiles[step.reg];
    if (step.opcode == 0x49 && step.has_memory) {
        configure(step.memory);
    } else if (step.opcode == 0x49 && step.prefix == 0) {
        std::ranges::fill(tiles, TileRegister{});
    } else if (step.opcode == 0x49) {
        tile = {tile.rows, tile.row_bytes, {}};
    } else if (step.opcode == 0x4b) {
        insist(tile.rows > 0);
        for (int row = 0; row < tile.rows; ++row) {
            std::uint8_t* line = step.memory + row * step.stride;
            step.prefix == 2 ? std::memcpy(line, tile.bytes[row], tile.row_bytes)
                             : std::memcpy(tile.bytes[row], line, tile.row_bytes);
        }
    } else {
        insist(step.opcode == 0x5c || step.opcode == 0x5e);
        step.opcode == 0x5c ? multiply_bf16(step) : multiply_bytes(step);
    }
}

}  // namespace

std::optional<Device> emulated_amx() {
    std::vector<cpu::IsaLevel> levels = cpu::supported_levels();
    if (levels.back().feature != cpu::CpuFeature::avx512_bf16) {
        return std::nullopt;
    }
    struct sigaction action{};
    action.sa_sigaction = emulate;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGILL, &action, nullptr);
    levels.push_back({"amx", levels.back().table, cpu::CpuFeature::amx});
    return device_on(cpu::open_backend(0, levels), {});
}

}  // namespace tandem::test
#else
std::optional<tandem::Device> tandem::test::emulated_amx() { return std::nullopt; }
#endif
