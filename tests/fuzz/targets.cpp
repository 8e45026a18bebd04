// The parsers, for libFuzzer. TANDEM_FUZZ names the target. Any Error that is safe to print is a
// good answer, and any other exception is a finding.
#include <fstream>

#include "checksum.hpp"
#include "failures/allocations.hpp"
#include "os.hpp"
#include "plan_state.hpp"
#include "runtime/program_cache.hpp"
#include "tuning/tuning_file.hpp"

namespace tandem::test {
namespace {

namespace fs = std::filesystem;

const Device& host() {
    static const Device device = Device::open("cpu", {.threads = 1});
    return device;
}

/// A folder of this process's own.
const fs::path& scratch() {
    static const struct Folder {
        Folder() { fs::create_directories(path); }
        ~Folder() {
            std::error_code ignored;
            fs::remove_all(path, ignored);
        }
        fs::path path = fs::temp_directory_path() / fmt::format("tandem-fuzz-{}", getpid());
    } folder;
    return folder.path;
}

fs::path written(const std::string& name, std::string_view bytes) {
    std::ofstream(scratch() / name, std::ios::binary) << bytes;
    return scratch() / name;
}

void expect(bool holds, std::string_view what) {
    if (!holds) {
        throw std::logic_error(std::string(what));
    }
}

/// It also runs the plan, on small inputs and for a limited number of steps.
void fuzz_onnx(std::string_view bytes) {
    const Model model = Model::from_bytes({bytes_of(bytes)});
    std::vector<Tensor> inputs;
    for (const ValueInfo& input : model.inputs()) {
        Shape shape;
        for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>{})) {
            shape.push_back(dimension.extent.value_or(2));
        }
        inputs.push_back(Tensor::full(host(), {input.dtype, shape}, 1));
    }
    int nodes_and_steps = 0;
    const RunOptions limits{.memory_limit = 1 << 20,
                            .cancelled = [&] { return ++nodes_and_steps > 5000; }};
    const auto run_if_short = [](const Step& step, const StepInfo& info,
                                 const Arguments& arguments) {
        require(info.operations < 1e7, "it would take long");
        step.kernel->run(arguments);
    };
    const CompileOptions options{.precision =
                                     bytes.size() % 8 == 0 ? Precision::f16 : Precision::f32};
    // Model::compile could not be cancelled.
    Internals::PlanState(model, {host(), host(), options})
        .run(inputs, {.runner = {run_if_short}, .options = &limits});
}

void fuzz_npy(std::string_view bytes) { load_tensor(host(), written("x.npy", bytes)); }

void fuzz_safetensors(std::string_view bytes) {
    load_safetensors(host(), written("x.safetensors", bytes));
}

/// A file that is read must also take a new entry, and give it back.
void fuzz_tuning(std::string_view bytes) {
    opencl::TuningFile file(written("tuning.json", bytes), "device");
    if (file.damage()) {
        throw Error(*file.damage());
    }
    file.store("new", {TuningMode::exhaustive, "variant"});
    expect(opencl::TuningFile(file.path(), "device").find("new").has_value(), "an entry is lost");
}

/// The bytes are tried as they are, and behind the checksum that lets them get further.
void fuzz_cache(std::string_view bytes) {
    const auto digest = [](std::string_view text) {
        return fmt::format("{:016x}", checksum(text));
    };
    for (const std::string& file : {std::string(bytes), digest(bytes).append(bytes)}) {
        written(digest("key") + ".program", file);
        const std::optional<std::string> binary = opencl::ProgramCache(scratch()).load("key");
        expect(!binary || file == digest(digest("key") + *binary) + digest("key") + *binary,
               "a damaged program is taken");
    }
}

}  // namespace
}  // namespace tandem::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
    using namespace tandem::test;
    static const auto target = std::map<std::string, void (*)(std::string_view)>{
        {"onnx", fuzz_onnx},
        {"npy", fuzz_npy},
        {"safetensors", fuzz_safetensors},
        {"tuning", fuzz_tuning},
        {"cache", fuzz_cache}}.at(tandem::os::environment("TANDEM_FUZZ"));
    const auto usual =
        std::exchange(refuses_allocation, [](size_t bytes) { return bytes > 2 << 20; });
    try {
        target({reinterpret_cast<const char*>(data), size});
    } catch (const tandem::Error& error) {
        expect(tandem::printable(error.what()) == error.what(), tandem::printable(error.what()));
    }
    refuses_allocation = usual;
    return 0;
}
