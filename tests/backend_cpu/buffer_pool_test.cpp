#include <gtest/gtest.h>

#include "buffer_pool.hpp"

namespace tandem::cpu {
namespace {

TEST(BufferPool, AFreedBufferServesTheNextOfAboutItsSize) {
    const auto pool = std::make_shared<BufferPool>();
    for (const size_t bytes : {size_t{1} << 20, size_t{100} << 20}) {
        const std::array mark{std::byte{42}};
        pool->allocate(bytes)->write(bytes / 2, mark);
        std::array found{std::byte{0}};
        pool->allocate(bytes - 100)->read(bytes / 2, found);
        EXPECT_EQ(found, mark) << bytes;
    }
}

}  // namespace
}  // namespace tandem::cpu
