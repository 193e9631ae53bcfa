#pragma once

#include "work/source_file.hpp"

#include <clsched/program.hpp>

#include <mutex>

namespace clsched::detail {

/// A program whose build options are a function of the device. Thread-safe.
class Tuning {
public:
    Tuning(work::MainText main, Program::OptionsFunction function)
        : main_(std::move(main)), function_(std::move(function)) {}

    /// What a scheduler with these devices runs. Throws what the function does.
    std::shared_ptr<const Source> source_for(std::span<const DeviceInfo> devices);

private:
    std::shared_ptr<const Source> source_for(const DeviceInfo& device);

    const work::MainText main_;
    const Program::OptionsFunction function_;
    /// It is not held while the function runs, which may need a lock of its own.
    std::mutex mutex_;
    /// By the devices' indices.
    std::map<std::vector<std::size_t>, std::shared_ptr<const Source>> sources_;
};

} // namespace clsched::detail
