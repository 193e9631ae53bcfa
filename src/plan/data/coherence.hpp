#pragma once

#include "plan/data/command_graph.hpp"
#include "plan/order/losses.hpp"
#include "region/region_map.hpp"

namespace clsched::plan {

/// What a batch would wait for on a device.
struct Distance {
    std::uint64_t to_upload = 0;
    std::uint64_t to_download = 0;
    /// When other devices should have finished with its data.
    Seconds due = 0;
    /// The batch that is due then.
    BatchId writer{};
    DeviceId writers_device = host_memory;
};

/// Tracks which bytes of each Buffer are valid where, and orders the commands that use them.
///
/// It keeps two states. The planned one assumes that all commands succeed, so work is admitted long
/// before it can run. The confirmed one counts only those that have. A write waits for every
/// earlier use of its bytes on any other device, so each confirmed copy is the input that an
/// unfinished batch would need again.
///
/// Data goes from one device to another by way of the host, so bytes without a host copy have at
/// most one other.
class Coherence {
public:
    /// A region whose only copy is on a device.
    struct SoleCopy {
        DeviceId device{};
        Region region;
    };

    explicit Coherence(CommandGraph& commands) : commands_(commands) {}

    /// The Buffer starts out valid on the host.
    void add(const Region& buffer);
    void remove(DataId buffer);
    /// The device's copy is the only valid one, in both states, since the application may have
    /// changed it. No other device may still be writing the region.
    void reclaim(DeviceId device, const Region& region);

    // Questions about the planned state.

    /// Null unless some of the region has no copy.
    [[nodiscard]] LossPtr loss_of(const Region& region) const;
    [[nodiscard]] Regions missing_on(DeviceId device, const region::Rect& rect) const;
    [[nodiscard]] nofail::vector<SoleCopy> sole_copies(const Region& region) const;
    [[nodiscard]] Distance distance(const Footprints& footprints, DeviceId device) const;
    /// Whether the batch is unfinished, and the last to write some of the region.
    [[nodiscard]] bool is_written_by(BatchId batch, const Region& region) const;
    /// Whether the batch could take this on without waiting for a new transfer or device.
    [[nodiscard]] bool is_at_hand(BatchId batch, DeviceId device, const Footprint& footprint) const;

    // Changes to the planned state. Each makes the command follow those that it conflicts with.

    /// The region has a planned copy on the device.
    void plan_read(CommandId reader, DeviceId device, const Region& region);
    void plan_write(CommandId writer, DeviceId device, const Region& region);
    void plan_copy(CommandId copier, DeviceId from, DeviceId to, const Region& region);
    void plan_discard(CommandId freer, DeviceId device, const Region& region);
    /// Makes the planned state the confirmed one. No command may be left.
    void restart_plan();

    // Changes to the confirmed state.

    void confirm_write(DeviceId device, const Region& region);
    void confirm_copy(DeviceId to, const Region& region);
    /// Bytes that have no other copy get `loss`, unless that is null.
    void confirm_discard(DeviceId device, const Region& region, const LossPtr& loss);

    /// The parts of a Buffer that are confirmed on a device, and not on the host.
    [[nodiscard]] Regions away_from_host(DataId buffer) const;
    [[nodiscard]] const Losses& losses() const { return losses_; }
    /// Calls `visit(device, region)` for each confirmed copy.
    void for_each_copy(auto visit) const {
        confirmed_.read_all([&](const Region& region, const Holders& holders) {
            for (const DeviceId device : holders) {
                visit(device, region);
            }
        });
    }
    /// In runs.
    [[nodiscard]] std::size_t size() const { return planned_.size() + confirmed_.size(); }
    void check_invariants() const;

private:
    /// In ascending order, so that equal sets compare equal.
    using Holders = nofail::small_vector<DeviceId, 2>;

    struct Planned {
        struct Copy {
            DeviceId device{};
            CommandId made_by{};

            friend bool operator==(const Copy&, const Copy&) = default;
        };

        /// In the order of their devices.
        nofail::small_vector<Copy, 2> copies;
        CommandId writer{};
        CommandIds readers;

        [[nodiscard]] const Copy* on(DeviceId device) const;
        friend bool operator==(const Planned&, const Planned&) = default;
    };

    void compact(const Region& region);

    CommandGraph& commands_;
    region::RegionMap<Planned> planned_;
    region::RegionMap<Holders> confirmed_;
    Losses losses_;
};

} // namespace clsched::plan
