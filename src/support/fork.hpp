#pragma once

namespace clsched::support {

/// Tells a child of `fork` from the process that made this object. The child has none of the
/// parent's threads, and may have its locks in any state.
class ProcessMark {
public:
    ProcessMark();

    [[nodiscard]] bool is_forked() const;

private:
    unsigned generation_;
};

} // namespace clsched::support
