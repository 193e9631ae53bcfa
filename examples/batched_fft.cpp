// Many FFTs of 1,024 points with VkFFT, on all devices, while the host does work of its own.

#include <clsched/clsched.hpp>
#include <clsched/library_step.hpp>

#include "fft_plan.hpp"
#include "shares.hpp"

#include <iomanip>
#include <iostream>

int main() {
    constexpr std::size_t transforms = 4096;
    std::vector<std::complex<float>> signal(transforms * FftPlan::points);
    for (std::size_t a = 0; a < signal.size(); ++a) {
        signal[a] = {static_cast<float>(a), static_cast<float>(a)};
    }

    clsched::Scheduler scheduler;
    const clsched::LibraryStep fft{
        [](const clsched::LibraryDevice& on) { return FftPlan(on.context(), on.device()); },
        [](FftPlan& plan, const clsched::LibraryCall& call, const cl::Buffer& slice) {
            plan.enqueue(call.queue(), slice(), call.chunk.size());
        }};
    // An index is a transform, and chunks are whole blocks of them.
    const clsched::Job job = scheduler.parallel_for(
        clsched::Range{transforms}.local(FftPlan::block), fft(clsched::inout(signal)));

    std::size_t primes = 0;
    for (std::size_t n = 2; !job.wait_for(std::chrono::seconds(0)); ++n) {
        std::size_t divisor = 2;
        while (divisor * divisor <= n && n % divisor != 0) {
            ++divisor;
        }
        primes += divisor * divisor > n ? 1 : 0;
    }
    job.wait();
    print_shares(job.report());
    std::cout << "meanwhile the host found " << primes << " primes\n"
              << std::fixed << std::setprecision(2) << "bin 13 is " << signal[13].real() << " + "
              << signal[13].imag() << "i\n";

    for (std::size_t first = 0; first < signal.size(); first += FftPlan::points) {
        if (!is_transform_of_ramp(std::span(signal).subspan(first), static_cast<double>(first))) {
            std::cout << "transform " << first / FftPlan::points << " is wrong\n";
            return 1;
        }
    }
    std::cout << "all " << transforms << " transforms match the closed form\n";
}
