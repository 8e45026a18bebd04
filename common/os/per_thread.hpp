#pragma once

#if defined(__MINGW32__)
#include <cxxabi.h>
#endif

namespace tandem::os {

/// The calling thread's one object of a type. Use it for any `thread_local` that has a destructor:
/// MinGW frees a thread's variables before it destroys them.
template <class Object>
Object& per_thread() {
#if defined(__MINGW32__)
    thread_local Object* own = nullptr;
    if (own == nullptr) {
        own = new Object;
        abi::__cxa_thread_atexit([](void* at) { delete static_cast<Object*>(at); }, own, nullptr);
    }
    return *own;
#else
    thread_local Object own;
    return own;
#endif
}

}  // namespace tandem::os
