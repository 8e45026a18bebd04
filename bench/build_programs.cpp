// Has the first OpenCL device build each file, whose first line is a comment with its options.
// What a driver prints of a program then follows the file's name on the standard error.
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS
#include <CL/opencl.hpp>
#include <fstream>
#include <iostream>
#include <span>
#include <sstream>

// NOLINTNEXTLINE(bugprone-exception-escape): only a lack of memory could.
int main(int argc, char** argv) try {
    const cl::Device device = cl::Device::getDefault();
    for (const char* path : std::span(argv, argc).subspan(1)) {
        std::cerr << "file " << path << '\n';
        std::ostringstream text;
        text << std::ifstream(path).rdbuf();
        const std::string source = text.str();
        cl::Program program(source);
        program.build(source.substr(2, source.find('\n') - 2).c_str());
        std::vector<cl::Kernel> kernels;
        program.createKernels(&kernels);
        std::cerr << "private " << kernels[0].getWorkGroupInfo<CL_KERNEL_PRIVATE_MEM_SIZE>(device)
                  << " local " << kernels[0].getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(device)
                  << '\n';
    }
} catch (const cl::BuildError& error) {
    for (const auto& [device, log] : error.getBuildLog()) {
        std::cerr << log;
    }
    return 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
