// Fails each OpenCL call of a load, compile and run in turn, and each large allocation. Every
// attempt must give the right result or an Error, and the next must work with the handles that it
// left.
#include <atomic>

#include "failures/allocations.hpp"
#include "naive.hpp"
#include "onnx_writer.hpp"
#include "runtime/cl_symbols.hpp"
#include "support/fixtures.hpp"

namespace tandem::test {
namespace {

using opencl::CLSymbols;

/// The calls to let through before one fails. It goes on below 0, and then none does.
std::atomic<int64_t> countdown = -1;
std::atomic<int64_t> live_objects = 0;
std::string_view swept_functions;

/// Stands before one OpenCL function. Retaining and releasing have no way to fail for a good
/// handle.
template <CLSymbols::Function function, class Signature>
struct Failing;

template <CLSymbols::Function function, class Result, class... Parameters>
struct Failing<function, Result(Parameters...)> {
    static inline Result (*real)(Parameters...);
    static inline std::string_view name;

    static void install(const char* own_name) {
        name = own_name;
        real = reinterpret_cast<decltype(real)>(CLSymbols::get().address(function));
        CLSymbols::get().replace(function, reinterpret_cast<void*>(call));
    }

    static Result call(Parameters... arguments) {
        const std::tuple all(arguments...);
        const int change = name.starts_with("clRetain")    ? 1
                           : name.starts_with("clRelease") ? -1
                                                           : 0;
        const bool fails =
            change == 0 && name.find(swept_functions) != std::string_view::npos && countdown-- == 0;
        const bool waits = name == "clFinish" || name == "clWaitForEvents";
        // A wait that fails has still seen the end of the work.
        const Result result = !fails || waits ? real(arguments...) : Result{};
        if (fails) {
            if constexpr (std::is_pointer_v<Result>) {
                if (cl_int* status = std::get<sizeof...(Parameters) - 1>(all)) {
                    *status = CL_OUT_OF_RESOURCES;
                }
                return nullptr;
            } else {
                return CL_OUT_OF_RESOURCES;
            }
        }
        live_objects += name.ends_with("Device") ? 0 : change;
        live_objects += name.starts_with("clCreate") && result ? 1 : 0;
        if constexpr ((std::is_same_v<Parameters, cl_event*> || ...)) {
            live_objects += std::get<cl_event*>(all) != nullptr ? 1 : 0;
        }
        if constexpr (function == CLSymbols::clGetDeviceInfo_index) {
            // Only a device with memory of its own gets its data through pinned buffers.
            if (std::get<1>(all) == CL_DEVICE_HOST_UNIFIED_MEMORY) {
                *static_cast<cl_bool*>(std::get<3>(all)) = CL_FALSE;
            }
        }
        return result;
    }
};

void come_between_opencl() {
#define TANDEM_INSTALL(name) Failing<CLSymbols::name##_index, decltype(name)>::install(#name);
    [[maybe_unused]] static const bool installed = [] {
        TANDEM_CL_FUNCTIONS(TANDEM_INSTALL)
        return true;
    }();
}

class Sweep : public ::testing::Test {
protected:
    static constexpr int64_t rows = 600;
    static constexpr int64_t terms = 64;
    static constexpr int64_t columns = 24;

    Sweep() {
        OnnxWriter writer;
        writer.input("x", {rows, terms})
            .input("i", {1}, DType::i64)
            .output("y")
            .weights("w", weights_);
        folder_.write(
            "model.onnx",
            writer.node("MatMul", {"x", "w"}, {"p"}).node("Gather", {"p", "i"}, {"y"}).bytes());
    }

    /// What one user would hold. An attempt goes on from the stage at which the last one failed.
    struct Handles {
        std::optional<Device> device;
        std::optional<Model> model;
        std::optional<Plan> plan;
    };

    std::vector<float> attempt(Handles& held, const std::string& device,
                               const std::string& cache) const {
        if (!held.device) {
            held.device = Device::open(device, {.threads = 2, .cache_folder = folder_ / cache});
        }
        held.model = held.model ? *held.model : Model::load(folder_ / "model.onnx");
        held.plan =
            held.plan ? *held.plan : held.model->compile(*held.device, {.allow_fallback = false});
        return held.plan->run(inputs_)[0].to_vector<float>();
    }

    void expect_right(const std::vector<float>& result) const {
        ASSERT_EQ(std::ssize(result), columns);
        for (int64_t column = 0; column < columns; ++column) {
            EXPECT_NEAR(result[column], expected_.values[(rows - 1) * columns + column], 1e-4);
        }
    }

    /// Gives how many of the failures were reported. The others were got round.
    int sweep(const std::string& device, bool cold = false) const {
        int errors = 0;
        for (int turn = -1; !HasFailure(); ++turn) {
            SCOPED_TRACE(turn);
            const int64_t objects = live_objects;
            const std::string cache = cold ? std::to_string(turn) : "cache";
            int64_t left = 0;
            {
                Handles held;
                countdown = turn;
                try {
                    expect_right(attempt(held, device, cache));
                } catch (const Error&) {
                    ++errors;
                }
                left = countdown.exchange(-1);
                expect_right(attempt(held, device, cache));
            }
            EXPECT_EQ(live_objects, objects);
            if (left >= 0) {
                EXPECT_GT(turn, 0);
                std::cout << turn << " calls failed, and " << errors << " of them gave an error\n";
                break;
            }
        }
        return errors;
    }

private:
    Scratch folder_;
    Array weights_ = random({terms, columns});
    Array x_ = random({rows, terms});
    Array expected_ = naive::matmul(x_, weights_);
    std::vector<Tensor> inputs_{upload(cpu_device(), x_),
                                Tensor::full(cpu_device(), {DType::i64, {1}}, -1)};
};

TEST_F(Sweep, EachOpenCLCallMayFail) {
    TANDEM_NEED_OPENCL();
    come_between_opencl();
    const std::string device = opencl_device().value().info().id;
    swept_functions = "";
    EXPECT_GT(sweep(device), 10);
    swept_functions = "Program";
    sweep(device, true);  // A build that fails ahead of its use is tried again.
}

TEST_F(Sweep, EachLargeAllocationMayFail) {
    swept_functions = "none";
    const auto usual = std::exchange(
        refuses_allocation, [](size_t bytes) { return bytes >= 2048 && countdown-- == 0; });
    EXPECT_GT(sweep("cpu"), 3);
    if (opencl_device()) {
        come_between_opencl();
        EXPECT_GT(sweep(opencl_device().value().info().id), 1);
    }
    refuses_allocation = usual;
}

}  // namespace
}  // namespace tandem::test
