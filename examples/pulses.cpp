// Each radar pulse takes two dependent kernels. Pulses spread over the devices, with no threads
// here.

#include "kernels/pulses.hpp"
#include "shares.hpp"

#include <clsched/clsched.hpp>

#include <algorithm>
#include <iostream>
#include <random>

namespace {

constexpr unsigned code_length = 255;
constexpr unsigned gates = 64;
constexpr unsigned gate_width = 512;

struct Pulse {
    std::vector<int> echo = std::vector<int>((gates * gate_width) + code_length);
    /// In each gate of delays: where the target is, and where it was found.
    std::vector<unsigned> targets = std::vector<unsigned>(gates);
    std::vector<unsigned> found = std::vector<unsigned>(gates);
};

Pulse make_pulse(const std::vector<int>& code, std::minstd_rand& random) {
    Pulse pulse;
    std::ranges::generate(pulse.echo, [&] { return static_cast<int>(random() % 9) - 4; });
    for (unsigned gate = 0; gate < gates; ++gate) {
        pulse.targets[gate] = (gate * gate_width) + static_cast<unsigned>(random() % gate_width);
        for (unsigned i = 0; i < code_length; ++i) {
            pulse.echo[pulse.targets[gate] + i] += 4 * code[i];
        }
    }
    return pulse;
}

} // namespace

int main() {
    std::minstd_rand random(1);
    std::vector<int> code(code_length);
    std::ranges::generate(code, [&] { return random() % 2 == 0 ? 1 : -1; });
    std::vector<Pulse> pulses;
    std::generate_n(std::back_inserter(pulses), 200, [&] { return make_pulse(code, random); });

    clsched::Scheduler scheduler;
    const clsched::Program program{kernels::pulses};
    const clsched::Kernel correlate = program.kernel("correlate");
    const clsched::Kernel best_in_gate = program.kernel("best_in_gate");
    std::vector<clsched::Job> jobs;
    for (Pulse& pulse : pulses) {
        // It never leaves the device that runs this pulse.
        const auto match = clsched::scratch<int>(gates * gate_width);
        jobs.push_back(
            scheduler.submit(correlate(pulse.echo, code, code_length, match)
                                 .over(gates * gate_width)
                                 .then(best_in_gate(match, gate_width, pulse.found).over(gates))));
    }
    scheduler.wait_all();

    print_shares(jobs, "pulses");
    const bool right = std::ranges::all_of(
        pulses, [](const Pulse& pulse) { return pulse.found == pulse.targets; });
    std::cout << (right ? "every target was found\n" : "a target was missed\n");
    return right ? 0 : 1;
}
