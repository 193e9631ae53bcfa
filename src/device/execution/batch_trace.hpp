#pragma once

#include "device/execution/launcher.hpp"
#include "device/execution/transfer.hpp"

namespace clsched::device {

/// What a trace shows of a batch whose commands have completed. The driver is asked for their times
/// before the batch is claimed, and they are recorded after it, when its winners are known.
class BatchTrace {
public:
    BatchTrace(Tracer& tracer, const Batch& batch, const Transfer& upload, const Launcher& launcher,
               const Transfer& download);

    void record();

private:
    void add(const Transfer& transfer);
    void add(const Launcher& launcher);
    void join_by_arrows(std::size_t uploads, std::size_t kernels);

    Tracer& tracer_;
    const Batch& batch_;
    /// With the attempts whose items a slice counts, if they win.
    nofail::vector<std::pair<trace::Slice, std::span<const Attempt>>> slices_;
};

} // namespace clsched::device
