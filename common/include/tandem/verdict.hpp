#pragma once

#include <string>

namespace tandem {

/// Something that was found out about an OpenCL device and its driver by trying it.
struct DeviceVerdict {
    enum class Kind {
        kernel,  ///< It gives known answers. One that does not is never used.
        probe,   ///< A feature that OpenCL does not promise is there.
        race     ///< It is faster than what would be used in its place.
    };

    Kind kind = Kind::kernel;
    std::string subject{};
    bool passed = false;
    std::string detail{};
    double gflop_per_s = 0;  ///< Its speed, if it was timed.
};

}  // namespace tandem
