#pragma once

#include <clsched/clsched.hpp>

#include <iostream>

/// Says where a job's work ran.
inline void print_shares(const clsched::Report& report) {
    for (const clsched::DeviceReport& device : report.devices) {
        std::cout << "  " << device.name << ": " << device.items << " items\n";
    }
    if (report.host.items > 0) {
        std::cout << "  " << report.host.name << ": " << report.host.items << " items\n";
    }
}
