#include "simulation.hpp"

#include <algorithm>
#include <stdexcept>

namespace sim {
namespace {

using namespace clsched::plan;

constexpr SequenceId only_sequence{1};
constexpr double bytes_per_item = 4;

std::vector<DeviceSpec> specs_of(const std::vector<sim::Device>& devices) {
    std::vector<DeviceSpec> specs;
    specs.reserve(devices.size());
    for (const sim::Device& device : devices) {
        specs.push_back({.on_host_cores = device.on_host_cores,
                         .pauses_between_chunks = device.pauses_between_chunks});
    }
    return specs;
}

} // namespace

Simulation::Simulation(std::vector<Device> devices)
    : tallies(devices.size()), devices_(std::move(devices)), free_at_(devices_.size()),
      planner_(specs_of(devices_)) {
    DeviceSet all;
    for (std::size_t i = 0; i < devices_.size(); ++i) {
        planner_.costs().set_build(only_sequence, all.emplace_back(DeviceId{i}), Build::ready);
    }
    all_ = planner_.costs().intern(all);
}

JobId Simulation::add(Shape shape, int priority) {
    ++job_count_;
    return enqueue({only_sequence, all_, shape, priority, 0});
}

void Simulation::add_chain(Shape shape, std::size_t jobs, bool gathers) {
    using clsched::region::Writes;
    const auto bytes = static_cast<std::uint64_t>(bytes_per_item * shape.items_per_unit);
    const auto halo = static_cast<std::uint64_t>(shape.halo_units) * bytes;
    const auto new_buffer = [&] {
        planner_.data().add_buffer(DataId{++buffer_count_}, shape.units * bytes);
        return Region{DataId{buffer_count_}, 0, shape.units * bytes};
    };
    Chain& chain = chains_.emplace_back();
    const Region a = new_buffer();
    if (halo == 0 && !gathers) {
        chain.links[0].arrays = chain.links[1].arrays = {{a, {1, bytes}, true, Writes::all}};
    } else {
        const Region b = new_buffer();
        const clsched::region::Slicing read{gathers ? 0U : 1U, bytes, halo, halo};
        chain.links[0].arrays = {{a, read, true}, {b, {1, bytes}, false, Writes::all}};
        chain.links[1].arrays = {{b, read, true}, {a, {1, bytes}, false, Writes::all}};
    }
    for (const clsched::region::AccessMap& array : chain.links[0].arrays) {
        shape.bytes_per_unit += array.bytes_for(1);
        shape.fixed_bytes += array.fixed_bytes();
    }
    shape.needs_transient = false;
    shape.bound_to_data = true;
    shape.halo_bytes = 2 * static_cast<double>(halo);
    chain.spec = {only_sequence, all_, shape, 0, 0, &chain.links.at(jobs % 2)};
    chain.unsent = jobs;
    job_count_ += jobs;
}

void Simulation::Link::add_footprints(std::uint64_t first_unit, std::uint64_t end_unit,
                                      Footprints& footprints) const {
    for (const clsched::region::AccessMap& array : arrays) {
        footprints.push_back(array.footprint({first_unit, end_unit}));
    }
}

JobId Simulation::enqueue(const JobSpec& spec) {
    const JobId job{items_per_unit_.size()};
    items_per_unit_.push_back(spec.shape.items_per_unit);
    if (spec.shape.shared_bytes > 0) {
        sharers_.try_emplace(job);
    }
    planner_.enqueue(job, spec);
    return job;
}

/// Returns whether any job was let in.
bool Simulation::extend_chains() {
    bool extended = false;
    for (Chain& chain : chains_) {
        if (chain.unsent > 0 &&
            (chain.unfinished == 0 ||
             (chain.last_is_issued && planner_.placer().would_place(chain.spec)))) {
            --chain.unsent;
            ++chain.unfinished;
            chain.last_is_issued = false;
            chain_of_[enqueue(chain.spec)] = &chain;
            chain.spec.data = &chain.links.at(chain.unsent % 2);
            extended = true;
        }
    }
    return extended;
}

Seconds Simulation::run(Seconds limit, std::size_t jobs) {
    const Seconds start = now_;
    dispatch();
    while (ended.size() < std::min(jobs, job_count_) && now_ - start < limit) {
        if (running_.empty()) {
            throw std::logic_error("the planner has left work waiting while every device is idle");
        }
        now_ = std::min(running_.begin()->first, review_at_);
        if (now_ == running_.begin()->first) {
            std::visit([this](const auto& work) { finish(work); },
                       running_.extract(running_.begin()).mapped());
        }
        dispatch();
    }
    return now_ - start;
}

void Simulation::dispatch() {
    do {
        ++decisions;
        Decisions decided = planner_.dispatch(now_);
        for (const Command& command : decided.commands) {
            start(command);
        }
        for (Assignment& assignment : decided.assignments) {
            start(std::move(assignment));
        }
        for (const JobId job : decided.issued) {
            chain_of_.at(job)->last_is_issued = true;
        }
        for (const Ending& ending : decided.endings) {
            ended.push_back(ending.job);
            if (const auto link = chain_of_.extract(ending.job)) {
                --link.mapped()->unfinished;
            }
        }
        review_at_ = decided.review_at;
        if (clsched::support::assertions_enabled &&
            decisions % (1 + (planner_.jobs().size() / 16)) == 0) {
            planner_.check_invariants();
        }
    } while (extend_chains());
}

double Simulation::items_of(const Piece& piece) const {
    return static_cast<double>(piece.end - piece.begin) *
           items_per_unit_[static_cast<std::size_t>(piece.job)];
}

void Simulation::start(Assignment assignment) {
    const Device& device = devices_[index(assignment.device)];
    Stages& free_at = free_at_[index(assignment.device)];
    Tally& tally = tallies[index(assignment.device)];
    double items = 0;
    double effort = 0;
    for (const Piece& piece : assignment.pieces) {
        const auto units = static_cast<double>(piece.end - piece.begin);
        items += items_of(piece);
        effort +=
            items_of(piece) *
            (cost ? cost(static_cast<double>(piece.begin), static_cast<double>(piece.end)) / units
                  : 1);
    }
    // Commands move the data of buffers.
    const Seconds transfer =
        assignment.epoch != 0 ? 0 : device.latency + (items / device.link_items_per_second);
    free_at.upload = std::max(free_at.upload, now_) + transfer;
    Seconds search = 0;
    if (const auto job = sharers_.find(assignment.pieces.front().job); job != sharers_.end()) {
        free_at.upload += job->second.insert(assignment.device).second ? device.shared_upload : 0;
        search = device.shared_search;
    }
    const Seconds begin = std::max(free_at.kernel, free_at.upload);
    const Seconds time = effort / device.items_per_second;
    const Seconds at_full_speed = std::clamp(device.slows_at - begin, 0.0, time);
    const Seconds kernel = at_full_speed + ((time - at_full_speed) * device.slowdown);
    tally.longest_kernel = std::max(tally.longest_kernel, kernel);
    free_at.kernel = begin + device.latency + kernel + search +
                     (++tally.batches == device.spike_at ? device.spike : 0);
    free_at.download = std::max(free_at.download, free_at.kernel) + transfer;
    running_.emplace(free_at.download, std::move(assignment));
}

void Simulation::start(const Command& command) {
    const Device& device = devices_[index(command.device)];
    Stages& free_at = free_at_[index(command.device)];
    Seconds end = now_ + device.latency;
    if (command.kind == Command::Kind::upload || command.kind == Command::Kind::download) {
        const bool uploads = command.kind == Command::Kind::upload;
        const double items = static_cast<double>(command.rect().size()) / bytes_per_item;
        tallies[index(command.device)].items_uploaded += uploads ? items : 0;
        Seconds& link = uploads ? free_at.buffer_upload : free_at.buffer_download;
        end = link = std::max(link, now_) + device.latency + (items / device.link_items_per_second);
    }
    running_.emplace(end, RunningCommand{command, now_});
}

void Simulation::finish(const RunningCommand& running) {
    planner_.finish(running.command, running.started, now_);
}

void Simulation::finish(const Assignment& assignment) {
    Tally& tally = tallies[index(assignment.device)];
    const Claim claim = planner_.batches().claim(assignment.batch, Hold::secured);
    planner_.batches().finish(assignment.batch, true, now_);
    for (std::size_t i = 0; i < claim.won.size(); ++i) {
        if (claim.won[i]) {
            planner_.jobs().commit(assignment.pieces[i]);
            tally.items += items_of(assignment.pieces[i]);
        }
    }
    tally.wasted += std::ranges::count(claim.won, true) == 0 ? 1U : 0U;
}

} // namespace sim
