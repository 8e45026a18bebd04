#include "runtime/cl_compile_context.hpp"

#include "checksum.hpp"
#include "runtime/embedded.hpp"
#include "runtime/exit_watch.hpp"

namespace tandem::opencl {
namespace {

/// Appends the source with each header of kernels/ in place of its `#include`.
void expand(std::string_view source, const std::string& file_name, std::string& result) {
    constexpr std::string_view directive = "#include \"";
    result += fmt::format("#line 1 \"{}\"\n", file_name);
    for (int number = 1; !source.empty(); ++number) {
        const std::string_view line = source.substr(0, source.find('\n'));
        source.remove_prefix(std::min(source.size(), line.size() + 1));
        const std::string_view code =
            line.substr(std::min(line.find_first_not_of(" \t"), line.size()));
        const std::string_view rest =
            code.starts_with(directive) ? code.substr(directive.size()) : "";
        const std::string name(rest.substr(0, rest.find('"')));
        if (const std::string_view header = embedded_file(name); !header.empty()) {
            expand(header, name, result);
            result += fmt::format("#line {} \"{}\"\n", number + 1, file_name);
        } else {
            result.append(line).push_back('\n');
        }
    }
}

cl::Kernel kernel_of(const cl::Program& program, const std::string& name) {
    cl_int status = CL_SUCCESS;
    cl::Kernel kernel(program, name.c_str(), &status);
    check(status, "create the kernel " + name);
    return kernel;
}

/// Nothing, if the driver will not give it.
std::string binary_of(const cl::Program& program) {
    size_t size = 0;
    if (clGetProgramInfo(program(), CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr) !=
        CL_SUCCESS) {
        return "";
    }
    std::string binary(size, '\0');
    char* start = binary.data();
    const cl_int status = clGetProgramInfo(program(), CL_PROGRAM_BINARIES, sizeof(start),
                                           static_cast<void*>(&start), nullptr);
    return status == CL_SUCCESS ? binary : "";
}

}  // namespace

CLProgram CLProgram::built_in(const std::string& name) {
    return {name, fmt::format("#include \"{}.cl\"\n", name)};
}

CLCompileContext::CLCompileContext(cl::Context context, cl::Device device,
                                   const CLDeviceOptions& options, bool debug, ProgramCache cache)
    : context_(std::move(context)),
      device_(std::move(device)),
      device_key_(options.key()),
      gives_ptx_(options.target.vendor == GPUTarget::Vendor::nvidia),
      cache_(std::move(cache)) {
    if (options.exact_division) {
        common_options_.insert("-cl-fp32-correctly-rounded-divide-sqrt");
    }
    if (options.platform_name == "rusticl") {
        common_options_.insert("-DTANDEM_MESA");
    }
    if (options.has_dpas()) {
        common_options_.insert("-DTANDEM_ARC");
    }
    if (gives_ptx_) {
        common_options_.insert(fmt::format("-DTANDEM_SM={}", options.target.compute_capability()));
    }
    // Some compilers print their count of warnings to the process's standard error.
    common_options_.insert(debug ? "-DTANDEM_DEBUG=1" : "-w");
}

BuiltKernel CLCompileContext::create_kernel(const CLProgram& program) {
    const std::string options = options_for(program);
    const std::string key = options + '\n' + program.source;
    ProgramEntry& entry = [&]() -> ProgramEntry& {
        const std::scoped_lock lock(mutex_);
        return entries_[key];
    }();
    const std::scoped_lock lock(entry.building);
    if (entry.fault) {
        throw KernelFault(*entry.fault);
    }
    if (entry.program() == nullptr) {
        try {
            auto [built, binary] = obtain(program, options);
            entry.program = std::move(built);
            entry.ptx = gives_ptx_ ? std::move(binary) : "";
        } catch (const KernelFault& fault) {
            entry.fault = fault;
            throw;
        }
        entry.digest = checksum(key);
        ExitWatch::renew();
    }
    return {kernel_of(entry.program, program.name), &entry.ptx, entry.digest};
}

std::string CLCompileContext::options_for(const CLProgram& program) const {
    std::set<std::string> options = program.options;
    options.insert("-cl-std=" + program.language);
    options.insert(common_options_.begin(), common_options_.end());
    return fmt::format("{}", fmt::join(options, " "));
}

std::pair<cl::Program, std::string> CLCompileContext::obtain(const CLProgram& program,
                                                             const std::string& options) {
    std::string source;
    expand(program.source, program.name, source);
    const std::string key = fmt::format("{}\n{}\n{}", device_key_, options, source);
    if (const std::optional<std::string> binary = cache_.load(key)) {
        if (cl::Program loaded = from_binary(*binary, program.name, options); loaded() != nullptr) {
            return {loaded, *binary};
        }
    }
    const auto note = cautious_ > 0 ? cache_.note_build(key) : ProgramCache::BuildNote({});
    if (note.was_left()) {
        fail(ErrorCode::unsupported, "an earlier build of this form of {} never ended",
             program.name);
    }
    cl::Program built = from_source(source, program.name, options);
    ++builds_;
    kernel_of(built, program.name);  // Mali compiles only now, so the binary is taken after it.
    std::string binary = binary_of(built);
    if (program.rewrite_binary) {
        binary = program.rewrite_binary(std::move(binary));
        built = from_binary(binary, program.name, options);
        if (built() == nullptr) {
            fail(ErrorCode::unsupported, "the driver refuses the rewritten binary of {}",
                 program.name);
        }
    }
    if (!binary.empty()) {
        cache_.store(key, binary);
    }
    return {built, binary};
}

/// A null program, if the driver refuses the binary at any stage.
cl::Program CLCompileContext::from_binary(const std::string& binary, const std::string& name,
                                          const std::string& options) const {
    const size_t size = binary.size();
    const auto* start = reinterpret_cast<const unsigned char*>(binary.data());
    cl_int status = CL_SUCCESS;
    cl::Program program(
        clCreateProgramWithBinary(context_(), 1, &device_(), &size, &start, nullptr, &status));
    if (status == CL_SUCCESS) {
        status = clBuildProgram(program(), 1, &device_(), options.c_str(), nullptr, nullptr);
    }
    if (status == CL_SUCCESS) {
        const cl::Kernel trial(program, name.c_str(), &status);
    }

    return status == CL_SUCCESS ? program : cl::Program();
}

cl::Program CLCompileContext::from_source(const std::string& source, const std::string& name,
                                          const std::string& options) const {
    cl_int status = CL_SUCCESS;
    cl::Program program(context_, source, false, &status);
    check(status, "create the program " + name);
    status = clBuildProgram(program(), 1, &device_(), options.c_str(), nullptr, nullptr);
    if (status == CL_BUILD_PROGRAM_FAILURE || status == CL_INVALID_BUILD_OPTIONS) {
        throw KernelFault(
            ErrorCode::device_failure,
            fmt::format("OpenCL could not build {} with the options {}:\n{}", name, options,
                        program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_)));
    }
    check(status, "build the program " + name);
    return program;
}

}  // namespace tandem::opencl
