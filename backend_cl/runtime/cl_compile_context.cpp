#include "runtime/cl_compile_context.hpp"

#include "runtime/embedded.hpp"

namespace tandem::opencl {
namespace {

void expand(std::string_view source, const std::string& file_name, std::string& result) {
    constexpr std::string_view directive = "#include \"";
    result += fmt::format("#line 1 \"{}\"\n", file_name);
    for (int number = 1; !source.empty(); ++number) {
        const std::string_view line = source.substr(0, source.find('\n'));
        source.remove_prefix(std::min(source.size(), line.size() + 1));
        const std::string_view rest =
            line.starts_with(directive) ? line.substr(directive.size()) : "";
        const std::string name(rest.substr(0, rest.find('"')));
        if (const std::string_view header = embedded_file(name); !header.empty()) {
            expand(header, name, result);
            result += fmt::format("#line {} \"{}\"\n", number + 1, file_name);
        } else {
            result.append(line).push_back('\n');
        }
    }
}

}  // namespace

std::string self_contained(std::string_view source, const std::string& file_name) {
    std::string result;
    expand(source, file_name, result);
    return result;
}

CLProgram CLProgram::built_in(const std::string& name) {
    return {name, fmt::format("#include \"{}.cl\"\n", name)};
}

CLCompileContext::CLCompileContext(cl::Context context, cl::Device device,
                                   const CLDeviceOptions& options, bool debug)
    : context_(std::move(context)), device_(std::move(device)), common_options_{"-cl-std=CL1.2"} {
    if (options.exact_division) {
        common_options_.insert("-cl-fp32-correctly-rounded-divide-sqrt");
    }
    // Some compilers print their count of warnings to the process's standard error.
    common_options_.insert(debug ? "-DTANDEM_DEBUG=1" : "-w");
}

cl::Kernel CLCompileContext::create_kernel(const CLProgram& program) {
    const std::string options = options_for(program);
    Entry& entry = [&]() -> Entry& {
        const std::scoped_lock lock(mutex_);
        return entries_[options + '\n' + program.source];
    }();
    const std::scoped_lock lock(entry.building);
    if (entry.program() == nullptr) {
        entry.program = build(program, options);
    }
    cl_int status = CL_SUCCESS;
    cl::Kernel kernel(entry.program, program.name.c_str(), &status);
    check(status, "create the kernel " + program.name);
    return kernel;
}

std::string CLCompileContext::options_for(const CLProgram& program) const {
    std::set<std::string> options = program.options;
    options.insert(common_options_.begin(), common_options_.end());
    return fmt::format("{}", fmt::join(options, " "));
}

cl::Program CLCompileContext::build(const CLProgram& program, const std::string& options) const {
    cl_int status = CL_SUCCESS;
    cl::Program built(context_, self_contained(program.source, program.name), false, &status);
    check(status, "create the program " + program.name);
    status = clBuildProgram(built(), 1, &device_(), options.c_str(), nullptr, nullptr);
    if (status == CL_BUILD_PROGRAM_FAILURE) {
        fail(ErrorCode::device_failure, "OpenCL could not build {} with the options {}:\n{}",
             program.name, options, built.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_));
    }
    check(status, "build the program " + program.name);
    return built;
}

}  // namespace tandem::opencl
