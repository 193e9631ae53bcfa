#include "model_machine.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace model {
namespace {

using clsched::region::Writes;
using clsched::support::ensure;

constexpr plan::SequenceId kernel{1};
constexpr std::uint64_t garbage = 0xdead;

std::vector<plan::DeviceSpec> specs_of(std::size_t devices, std::uint64_t memory) {
    std::vector<plan::DeviceSpec> specs(devices, {.memory = memory * cell_bytes});
    specs.push_back({.on_host_cores = true, .shares_memory = true, .is_host = true});
    return specs;
}

/// What job `number` makes of cell `i`, given how it reads `from`, and what `to` held.
std::uint64_t result_of(const Call& call, std::size_t number, std::uint64_t i, const auto& from,
                        std::uint64_t old) {
    std::uint64_t hash = (number * 1000003) + i + (call.in_place ? old * 31 : 0);
    for (std::uint64_t at = i - std::min(i, call.halo);
         call.from && at < std::min(call.count, i + call.halo + 1); ++at) {
        hash = (hash * 6364136223846793005U) + from(at);
    }
    return hash;
}

} // namespace

void Machine::Job::add_footprints(std::uint64_t first_unit, std::uint64_t end_unit,
                                  plan::Footprints& footprints) const {
    for (const clsched::region::AccessMap& array : arrays) {
        footprints.push_back(array.footprint({first_unit, end_unit}));
    }
}

Machine::Machine(std::size_t devices, std::uint64_t memory, unsigned seed)
    : random_(seed), memory_(memory), planner_(specs_of(devices, memory)), devices_(devices + 1) {
    plan::DeviceSet all;
    while (all.size() < devices) {
        rejoin(all.emplace_back(plan::DeviceId{all.size()}));
    }
    on_devices_ = planner_.costs().intern(all);
    on_host_ = planner_.costs().intern({plan::DeviceId{devices}});
}

bool Machine::chance(double probability) {
    return static_cast<double>(random_()) < probability * std::mt19937::max();
}

std::size_t Machine::add_buffer(std::uint64_t cells) {
    Cells& numbers = host_.emplace_back(cells);
    std::iota(numbers.begin(), numbers.end(), 1000 * host_.size());
    reference_.push_back(numbers);
    planner_.data().add_buffer(plan::DataId{host_.size()}, cells * cell_bytes);
    return host_.size() - 1;
}

const Machine::Job& Machine::submit(const Call& call) {
    const std::size_t number = jobs_.size();
    Job& job = jobs_.emplace_back();
    job.call = call;
    plan::Shape shape{.units = call.split ? call.count : 1,
                      .items_per_unit = call.split ? 1 : static_cast<double>(call.count),
                      .small = !call.split,
                      .needs_transient = false,
                      .is_quick_read = call.on_host && !call.to && number % 2 == 0};
    const auto add = [&](View view, std::uint64_t halo, bool reads, Writes writes) {
        const clsched::region::AccessMap array{
            {plan::DataId{view.buffer + 1}, view.first * cell_bytes,
             (view.first + call.count) * cell_bytes},
            {call.split ? 1U : 0U, cell_bytes, halo * cell_bytes, halo * cell_bytes},
            reads,
            writes};
        job.arrays.push_back(array);
        shape.bytes_per_unit += array.bytes_for(1);
        shape.fixed_bytes += array.fixed_bytes();
        shape.halo_units = std::max(shape.halo_units, call.split ? static_cast<double>(halo) : 0);
        shape.bound_to_data = true;
        const auto first =
            reference_[view.buffer].begin() + static_cast<std::ptrdiff_t>(view.first);
        return Cells(first, first + static_cast<std::ptrdiff_t>(call.count));
    };
    if (call.from) {
        job.from_before = add(*call.from, call.halo, true, Writes::none);
    }
    if (call.to) {
        job.to_before = add(*call.to, 0, call.in_place, Writes::all);
        for (std::uint64_t i = 0; i < call.count; ++i) {
            reference_[call.to->buffer][call.to->first + i] = result_of(
                call, number, i, [&](std::uint64_t at) { return job.from_before[at]; },
                job.to_before[i]);
        }
    }
    job.spec = {kernel, call.on_host ? on_host_ : on_devices_, shape, call.priority,
                2,      job.arrays.empty() ? nullptr : &job};
    job.commits.resize(shape.units);
    job.units_by_device.resize(devices_.size());
    const plan::Footprints footprints = footprints_of(job.spec, 0, shape.units);
    graph_.add(plan::JobId{number}, {footprints.data(), footprints.size()}, call.priority);
    dispatch();
    return job;
}

void Machine::dispatch() {
    for (bool again = true; again;) {
        while (const auto notice = graph_.take_notice()) {
            on_notice(*notice);
        }
        plan::Decisions decisions = planner_.dispatch(now_);
        for (plan::Assignment& batch : decisions.assignments) {
            for (const plan::Traffic& traffic : batch.traffic) {
                jobs_[static_cast<std::size_t>(batch.pieces.front().job)].bytes_up += traffic.up;
            }
            ensure(devices_[batch.device].up, "a lost device gets no batch");
            devices_[batch.device].batches.push_back(std::move(batch));
        }
        for (const plan::Command& command : decisions.commands) {
            ensure(devices_[command.device].up, "a lost device gets no command");
            devices_[command.device].commands.push_back(command);
        }
        for (const plan::JobId job : decisions.issued) {
            graph_.issue(job);
        }
        again = false;
        for (const plan::Ending& ending : decisions.endings) {
            again |= ending.outcome != plan::Outcome::done;
            end(ending.job, ending.outcome);
        }
        freed_ += decisions.freed.size();
        again |= graph_.has_notices();
    }
    planner_.check_invariants();
    graph_.check_invariants();
}

void Machine::on_notice(const plan::Notice& notice) {
    Job& job = jobs_[static_cast<std::size_t>(notice.job)];
    if (job.outcome) {
        return;
    }
    if (notice.kind == plan::Notice::Kind::raised) {
        job.spec.priority = notice.priority;
        planner_.jobs().raise_priority(notice.job, notice.priority);
    } else if (notice.loss) {
        job.fails = true;
        cancel(notice.job);
    } else if (!job.planned && (notice.kind == plan::Notice::Kind::ready ||
                                planner_.placer().would_place(job.spec))) {
        job.planned = true;
        planner_.enqueue(notice.job, job.spec);
    }
}

void Machine::cancel(plan::JobId id) {
    const Job& job = jobs_[static_cast<std::size_t>(id)];
    if (job.planned) {
        planner_.jobs().stop(id);
    } else if (!job.outcome) {
        end(id, plan::Outcome::stopped);
    }
}

void Machine::end(plan::JobId id, plan::Outcome outcome) {
    Job& job = jobs_[static_cast<std::size_t>(id)];
    ensure(!job.outcome, "a job ends once");
    job.outcome = job.fails && outcome == plan::Outcome::done ? plan::Outcome::stopped : outcome;
    const bool done = job.outcome == plan::Outcome::done;
    ensure(!done || !job.has_committed_a_wrong_result, "a job that is done had the right inputs");
    ensure(
        std::ranges::all_of(job.commits, [&](unsigned n) { return n == 1 || (!done && n == 0); }),
        "each unit is committed once");
    graph_.end(id, done ? nullptr : plan::make_loss("it failed"));
}

bool Machine::step() {
    std::vector<std::function<void()>> events;
    for (std::size_t i = 0; i < devices_.size(); ++i) {
        const plan::DeviceId id{i};
        const Device& device = devices_[id];
        if (!device.up) {
            events.emplace_back([this, id] { rejoin(id); });
        }
        if (!std::ranges::all_of(device.commands,
                                 [&](const auto& own) { return device.holds_back(own); })) {
            events.emplace_back([this, id] { run_command(id); });
        }
        if (!device.batches.empty()) {
            events.emplace_back([this, id] { run_batch(id); });
        }
    }
    if (!computed_.empty()) {
        events.emplace_back([this] { deliver(); });
    }
    if (events.empty()) {
        return false;
    }
    now_ += 1e-4 * static_cast<double>(1 + pick(20));
    const plan::DeviceId victim{pick(devices_.size() - 1)};
    if (chance(faults.lost_device) && devices_[victim].up) {
        lose(victim);
    } else if (chance(faults.cancel)) {
        cancel(plan::JobId{jobs_.size() - 1 - pick(std::min<std::size_t>(jobs_.size(), 6))});
    } else {
        events[pick(events.size())]();
    }
    dispatch();
    return true;
}

void Machine::finish() {
    for (std::size_t steps = 0; step(); ++steps) {
        ensure(steps < 1000000, "the work comes to an end");
    }
    ensure(std::ranges::all_of(jobs_, [](const Job& job) { return job.outcome.has_value(); }) &&
               graph_.empty() && planner_.batches().empty(),
           "no job waits while every device is idle");
}

void Machine::drop_buffers() {
    for (std::size_t i = 0; i < host_.size(); ++i) {
        planner_.drop_buffer(plan::DataId{i + 1});
    }
    dispatch();
    finish();
    ensure(freed_ == host_.size() && planner_.data().coherence().size() == 0 &&
               std::ranges::all_of(devices_, [](const Device& own) { return own.memory.empty(); }),
           "a dropped Buffer leaves nothing behind");
}

void Machine::run_command(plan::DeviceId id) {
    using Kind = plan::Command::Kind;
    Device& device = devices_[id];
    const auto held = std::ranges::partition(
        device.commands, [&](const auto& own) { return !device.holds_back(own); });
    std::swap(device.commands[pick(device.commands.size() - held.size())], device.commands.back());
    const plan::Command command = device.commands.back();
    device.commands.pop_back();
    const plan::Region& region = command.region;
    if (command.writer && planner_.data().epoch() <= device.broken_epoch) {
        ++paths["refuse a download"];
        planner_.recovery().refuse(command, now_);
        return;
    }
    if (command.kind == Kind::allocate && chance(faults.no_memory)) {
        ++paths["refuse"];
        planner_.recovery().refuse(command, now_);
        return;
    }
    if (command.kind == Kind::allocate) {
        device.memory[command.allocation.id] = {region,
                                                Cells((region.size() / cell_bytes) + 2, garbage)};
        std::uint64_t bytes = 0;
        for (const auto& [allocation, memory] : device.memory) {
            bytes += memory.region.size();
        }
        ensure(bytes <= memory_ * cell_bytes, "allocations fit their device");
    } else if (command.kind == Kind::free) {
        ensure(device.memory.erase(command.allocation.id) == 1, "only an allocation is freed");
    } else {
        Memory& memory = device.memory.at(command.allocation.id);
        ensure(memory.region.contains(command.rect().hull()), "a transfer lies in its allocation");
        Cells& host = host_[static_cast<std::size_t>(region.data) - 1];
        for (const plan::Region& row : command.rect()) {
            for (std::uint64_t at = row.begin / cell_bytes; at < row.end / cell_bytes; ++at) {
                std::uint64_t& own = memory.cells.at(at - (memory.region.begin / cell_bytes));
                (command.kind == Kind::upload ? own : host[at]) =
                    command.kind == Kind::upload ? host[at] : own;
            }
        }
    }
    planner_.finish(command, now_ - 1e-5, now_);
}

void Machine::run_batch(plan::DeviceId id) {
    Device& device = devices_[id];
    plan::Assignment batch = std::move(device.batches.front());
    device.batches.pop_front();
    const bool on_host = plan::index(id) + 1 == devices_.size();
    const auto give_back = [&] {
        ++paths["give_back"];
        device.broken_epoch = std::max(device.broken_epoch, batch.epoch);
        planner_.recovery().give_back(batch.batch, now_);
    };
    if (!on_host &&
        ((batch.epoch != 0 && batch.epoch <= device.broken_epoch) || chance(faults.given_back))) {
        give_back();
        return;
    }
    const std::size_t count =
        !on_host && chance(faults.refused) ? pick(batch.pieces.size()) : batch.pieces.size();
    Computed computed;
    for (std::size_t position = 0; position < count; ++position) {
        computed.right.push_back(compute(batch, position, false));
    }
    if (count < batch.pieces.size()) {
        refuse(batch, count);
        if (batch.epoch == 0 || count == 0) {
            give_back();
            return;
        }
        ++paths["cut_short"];
        device.broken_epoch = std::max(device.broken_epoch, batch.epoch);
        planner_.recovery().cut_short({batch.batch, count});
    }
    const plan::Claim claim = planner_.batches().claim(batch.batch, plan::Hold::secured);
    paths["lose a race"] += static_cast<unsigned>(claim.losers.size());
    computed.won.assign(claim.won.begin(), claim.won.end());
    computed.assignment = std::move(batch);
    computed_.push_back(std::move(computed));
}

void Machine::refuse(const plan::Assignment& batch, std::size_t position) {
    if (chance(0.5)) {
        ++paths["reject"];
        planner_.recovery().reject({batch.batch, position});
    } else {
        ++paths["shrink"];
        planner_.devices().shrink_budget(batch.device, memory_ * cell_bytes, now_);
    }
    if (batch.epoch != 0 && chance(0.5)) {
        ++paths["poison"];
        compute(batch, position, true);
        planner_.recovery().poison({batch.batch, position}, plan::make_loss("it broke off"));
    }
}

std::uint64_t& Machine::cell(const plan::Assignment& batch, std::size_t allocation, View view,
                             std::uint64_t index) {
    const std::uint64_t at = view.first + index;
    if (plan::index(batch.device) + 1 == devices_.size()) {
        return host_[view.buffer][at];
    }
    Memory& memory = devices_[batch.device].memory.at(batch.allocations.at(allocation).id);
    ensure(memory.region.contains(
               {plan::DataId{view.buffer + 1}, at * cell_bytes, (at + 1) * cell_bytes}),
           "a batch's cells lie in its allocations");
    return memory.cells[at - (memory.region.begin / cell_bytes)];
}

/// True if the piece saw the inputs that it would have seen in a plain run.
bool Machine::compute(const plan::Assignment& batch, std::size_t position, bool breaks_off) {
    std::size_t allocation = 0;
    for (std::size_t i = 0; i < position; ++i) {
        allocation += jobs_[static_cast<std::size_t>(batch.pieces[i].job)].arrays.size();
    }
    const plan::Piece& piece = batch.pieces[position];
    const auto number = static_cast<std::size_t>(piece.job);
    const Job& job = jobs_[number];
    const Call& call = job.call;
    bool right = true;
    const auto from = [&](std::uint64_t at) {
        const std::uint64_t value = cell(batch, allocation, call.from.value_or(View{}), at);
        right &= value == job.from_before[at];
        return value;
    };
    for (std::uint64_t i = piece.begin; i < (call.split ? piece.end : call.count); ++i) {
        std::uint64_t unused = 0;
        std::uint64_t& to =
            call.to ? cell(batch, allocation + job.arrays.size() - 1, *call.to, i) : unused;
        right &= !call.in_place || to == job.to_before[i];
        to = breaks_off ? garbage : result_of(call, number, i, from, to);
    }
    return right;
}

void Machine::deliver() {
    std::swap(computed_[pick(computed_.size())], computed_.back());
    const Computed computed = std::move(computed_.back());
    computed_.pop_back();
    const plan::Assignment& batch = computed.assignment;
    planner_.batches().finish(batch.batch, true, now_);
    for (std::size_t i = 0; i < computed.won.size(); ++i) {
        if (computed.won[i]) {
            const plan::Piece& piece = batch.pieces[i];
            Job& job = jobs_[static_cast<std::size_t>(piece.job)];
            job.has_committed_a_wrong_result |= !computed.right.at(i);
            job.units_by_device[plan::index(batch.device)] += piece.end - piece.begin;
            for (std::uint64_t unit = piece.begin; unit < piece.end; ++unit) {
                ++job.commits[unit];
            }
            planner_.jobs().commit(piece);
        }
    }
}

void Machine::lose(plan::DeviceId id) {
    ++paths["lose"];
    plan::Blame blame;
    if (const auto& batches = devices_[id].batches; !batches.empty() && chance(0.8)) {
        blame = {plan::AttemptId{batches.front().batch, pick(batches.front().pieces.size())},
                 chance(0.4)};
        if (batches.front().epoch == 0 && chance(0.3)) {
            planner_.batches().claim(batches.front().batch,
                                     chance(0.5) ? plan::Hold::fragile : plan::Hold::retryable);
        }
    }
    planner_.recovery().lose(id, chance(0.5) ? plan::Health::down : plan::Health::recovering, blame,
                             plan::make_loss("its device is lost"));
    devices_[id] = {};
    devices_[id].up = false;
}

void Machine::rejoin(plan::DeviceId id) {
    devices_[id].up = true;
    planner_.devices().set_health(id, plan::Health::up);
    planner_.costs().set_build(kernel, id, plan::Build::ready);
}

} // namespace model
