// What each reduction starts from, and how it takes in a term.
#pragma once

#include <limits>

#include "isa/formulas.h"

namespace tandem::cpu::TANDEM_ISA {

template <class T>
struct Sum {
    static constexpr T identity = 0;
    static Vector<T> combine(Vector<T> a, Vector<T> b) { return formula::add(a, b); }
};

template <class T>
struct Prod {
    static constexpr T identity = 1;
    static Vector<T> combine(Vector<T> a, Vector<T> b) { return formula::multiply(a, b); }
};

template <class T>
struct Least {
    using Limits = std::numeric_limits<T>;
    static constexpr T identity = Limits::has_infinity ? Limits::infinity() : Limits::max();
    static Vector<T> combine(Vector<T> a, Vector<T> b) { return formula::minimum(a, b); }
};

template <class T>
struct Greatest {
    using Limits = std::numeric_limits<T>;
    static constexpr T identity = Limits::has_infinity ? T(-Limits::infinity()) : Limits::min();
    static Vector<T> combine(Vector<T> a, Vector<T> b) { return formula::maximum(a, b); }
};

}  // namespace tandem::cpu::TANDEM_ISA
