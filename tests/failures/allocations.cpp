#include "failures/allocations.hpp"

#include <new>

bool (*tandem::test::refuses_allocation)(std::size_t) = [](std::size_t) { return false; };

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

void* __real_malloc(std::size_t bytes);
void* __real__Znwm(std::size_t bytes);

void* __wrap_malloc(std::size_t bytes) {
    return tandem::test::refuses_allocation(bytes) ? nullptr : __real_malloc(bytes);
}

void* __wrap__Znwm(std::size_t bytes) {
    return tandem::test::refuses_allocation(bytes) ? throw std::bad_alloc() : __real__Znwm(bytes);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
