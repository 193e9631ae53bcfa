#pragma once

// Shows the C++ API's results as C's structs.

#include <clsched/clsched.h>
#include <clsched/devices.hpp>

#include <utility>
#include <vector>

namespace clsched::capi {

/// It points into `device`.
clsched_device_info view_of(const DeviceInfo& device);

/// A C struct with `count` and `devices`, and behind it all that it points to.
template <class Head, class Source, class Entry>
class List : public Head {
public:
    /// `view` gives the `Entry` for a `Source`.
    List(std::vector<Source> sources, const auto& view) : Head{}, sources_(std::move(sources)) {
        entries_.reserve(sources_.size());
        for (const Source& source : sources_) {
            pointers_.push_back(&entries_.emplace_back(view(source)));
        }
        this->count = pointers_.size();
        this->devices = pointers_.data();
    }
    List(const List&) = delete;
    List& operator=(const List&) = delete;
    ~List() = default;

    /// For a head with a `host`, which is the last of the sources.
    void set_host_apart() { this->host = pointers_[--this->count]; }

private:
    std::vector<Source> sources_;
    std::vector<Entry> entries_;
    std::vector<const Entry*> pointers_;
};

} // namespace clsched::capi
