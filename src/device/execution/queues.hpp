#pragma once

#include "device/driver/context.hpp"
#include "support/nofail.hpp"

namespace clsched::device {

/// One context's command queues, all of them in order. Only for the device's worker.
class Queues {
public:
    struct Exec {
        Owned<cl_command_queue> queue;
        unsigned number = 0;
        /// Batches whose kernels are on it.
        std::size_t load = 0;
        /// Of `quirks::hides_refused_launches`: the kernels' count of their launches, and ours.
        Owned<cl_mem> launch_counter;
        cl_uint launches = 0;
    };

    Queues(const Context& context, unsigned exec_queues, bool profiling);

    [[nodiscard]] cl_command_queue write() const { return write_.get(); }
    [[nodiscard]] cl_command_queue read() const { return read_.get(); }
    /// Buffers are not downloaded on `read`, where a batch's results may be waiting for a kernel.
    [[nodiscard]] cl_command_queue read_back();
    [[nodiscard]] Exec& first_exec() { return exec_.front(); }
    [[nodiscard]] Exec& least_loaded_exec();
    [[nodiscard]] bool has_one_exec() const { return exec_.size() == 1; }

    /// A kernel that waits for this has every batch's upload before it, replicas included.
    [[nodiscard]] cl_event last_upload() const { return last_upload_.get(); }
    void set_last_upload(cl_event event);

    /// After an error, so that the commands just before it can end. It ignores further errors.
    void flush() const;

private:
    const Context& context_;
    bool profiling_;
    Owned<cl_command_queue> write_;
    Owned<cl_command_queue> read_;
    nofail::vector<Exec> exec_;
    Owned<cl_command_queue> read_back_;
    Owned<cl_event> last_upload_;
};

} // namespace clsched::device
