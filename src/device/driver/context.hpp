#pragma once

#include "device/driver/properties.hpp"

#include <memory>
#include <string>

namespace clsched::device {

/// The lowest number that no other live `Ticket` in the process has. It tells contexts apart, yet
/// repeats from run to run, so that a driver's kernel cache still hits.
class Ticket {
public:
    Ticket();
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    [[nodiscard]] std::size_t number() const { return number_; }

private:
    std::size_t number_ = 0;
};

/// One device's context. After a failure it is replaced, never reused, unless it is the
/// application's. Thread-safe.
class Context {
public:
    Context(DeviceProperties properties, std::shared_ptr<const Ticket> ticket);

    [[nodiscard]] const DeviceProperties& properties() const { return properties_; }
    [[nodiscard]] cl_context get() const { return context_.get(); }
    [[nodiscard]] Owned<cl_command_queue> make_queue(bool profiling = false) const;
    /// For mapping pinned memory, which must not wait behind a job's commands.
    [[nodiscard]] cl_command_queue side_queue() const { return side_queue_.get(); }

    /// A dead context answers CL_OUT_OF_RESOURCES, as a full one does, but to the smallest request
    /// too.
    [[nodiscard]] bool still_works() const;

    /// Throws `BuildError` with the log if the compiler refuses it.
    [[nodiscard]] Owned<cl_program> compile(const std::string& text, std::string options) const;
    [[nodiscard]] std::string log_of(cl_program program) const;

private:
    [[nodiscard]] Owned<cl_program> compile_once(const std::string& text,
                                                 const std::string& options) const;

    DeviceProperties properties_;
    std::shared_ptr<const Ticket> ticket_;
    Owned<cl_context> context_;
    Owned<cl_command_queue> side_queue_;
};

/// The program is at fault, not the device.
struct BuildError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

} // namespace clsched::device
