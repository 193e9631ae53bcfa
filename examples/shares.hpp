#pragma once

#include <clsched/clsched.hpp>

#include <algorithm>
#include <iostream>

/// Says how many of the jobs each device ran.
inline void print_shares(const std::vector<clsched::Job>& jobs, const char* what) {
    const clsched::Report any = jobs.front().report();
    for (std::size_t i = 0; i < any.devices.size(); ++i) {
        const auto ran_here = [&](const clsched::Job& job) {
            return job.report().devices[i].chunks > 0;
        };
        std::cout << "  " << any.devices[i].name << ": " << std::ranges::count_if(jobs, ran_here)
                  << ' ' << what << '\n';
    }
}

/// Says where a job's work ran.
inline void print_shares(const clsched::Report& report) {
    for (const clsched::DeviceReport& device : report.devices) {
        std::cout << "  " << device.name << ": " << device.items << " items\n";
    }
    if (report.host.items > 0) {
        std::cout << "  " << report.host.name << ": " << report.host.items << " items\n";
    }
}
