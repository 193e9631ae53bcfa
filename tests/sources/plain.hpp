#pragma once

// The reference: a file as an ordinary OpenCL program would build it.

#include "device/driver/properties.hpp"

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace test {

struct SourceFile {
    /// Its opening comments may give `// options: ...`, in which `@` is the file's folder.
    SourceFile(const std::filesystem::path& file, std::string shared_options)
        : path(std::filesystem::absolute(file)), options(std::move(shared_options)) {
        std::ifstream input(path, std::ios::binary);
        input.exceptions(std::ios::failbit);
        text = (std::ostringstream() << input.rdbuf()).str();
        for (const char letter : " " + setting("options")) {
            options += letter == '@' ? path.parent_path().string() : std::string(1, letter);
        }
    }

    [[nodiscard]] std::string setting(const std::string& name) const {
        const std::string start = "// " + name + ": ";
        std::istringstream lines(text);
        for (std::string line; std::getline(lines, line) && line.starts_with("//");) {
            if (line.starts_with(start)) {
                return line.substr(start.size());
            }
        }
        return "";
    }

    std::filesystem::path path;
    std::string options;
    std::string text;
};

struct PlainBuild {
    PlainBuild(const clsched::device::DeviceProperties& properties, const SourceFile& file)
        : device(properties.id, true), program(context, file.text) {
        const std::string options = file.options + " -I " + file.path.parent_path().string();
        builds = clBuildProgram(program(), 1, &properties.id, ("-w " + options).c_str(), nullptr,
                                nullptr) == CL_SUCCESS;
        if (builds && program.getInfo<CL_PROGRAM_NUM_KERNELS>() > 0) {
            program.createKernels(&kernels);
        }
    }

    cl::Device device;
    cl::Context context{device};
    cl::Program program;
    bool builds = false;
    std::vector<cl::Kernel> kernels;
};

} // namespace test
