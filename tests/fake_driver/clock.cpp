// With this linked into the command, its tuner reads the test driver's clock instead of the host's.
#include <dlfcn.h>

#include "os.hpp"
#include "vetting/tuning_clock.hpp"

namespace {

double driver_clock() {
    void* driver =
        dlopen(tandem::os::environment("TANDEM_OPENCL_LIBRARY").c_str(), RTLD_NOW | RTLD_NOLOAD);
    return reinterpret_cast<tandem::Clock>(dlsym(driver, "fake_cl_seconds"))();
}

[[gnu::constructor]] void set_tuning_clock() { tandem::opencl::tuning_clock = driver_clock; }

}  // namespace
