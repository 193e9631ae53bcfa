#include "device/driver/context.hpp"

#include "device/driver/quirks.hpp"
#include "work/source.hpp"

#include <fmt/core.h>

#include <mutex>
#include <set>

namespace clsched::device {
namespace {

struct Tickets {
    std::mutex mutex;
    std::set<std::size_t> taken;
};

Tickets& tickets() {
    // Never destroyed, because a static pinned_vector may hold a context past any destructor.
    static auto* const all = new Tickets;
    return *all;
}

} // namespace

Ticket::Ticket() {
    const std::scoped_lock lock(tickets().mutex);
    while (!tickets().taken.insert(number_).second) {
        ++number_;
    }
}

Ticket::~Ticket() {
    const std::scoped_lock lock(tickets().mutex);
    tickets().taken.erase(number_);
}

Context::Context(DeviceProperties properties, std::shared_ptr<const Ticket> ticket)
    : properties_(std::move(properties)), ticket_(std::move(ticket)) {
    const std::array<cl_context_properties, 3> platform{
        CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(properties_.platform), 0};
    context_ = properties_.context ? retain(properties_.context.get())
                                   : create(CLSCHED_CALL(clCreateContext), platform.data(), 1U,
                                            &properties_.id, nullptr, nullptr);
    side_queue_ = make_queue();
}

Owned<cl_command_queue> Context::make_queue(bool profiling) const {
    return create(CLSCHED_CALL(clCreateCommandQueue), get(), properties_.id,
                  profiling ? cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE} : 0);
}

bool Context::still_works() const {
    try {
        cl_uint word = 0;
        const auto buffer = create(CLSCHED_CALL(clCreateBuffer), get(),
                                   cl_mem_flags{CL_MEM_READ_WRITE}, sizeof(word), nullptr);
        enqueue(CLSCHED_CALL(clEnqueueWriteBuffer), nullptr, side_queue(), buffer.get(),
                cl_bool{CL_TRUE}, std::size_t{0}, sizeof(word), &word);
        return true;
    } catch (const DriverError&) {
        return false;
    }
}

Owned<cl_program> Context::compile(const std::string& text, std::string options) const {
    if (quirks::miscounts_kernel_variants(properties_)) {
        options = fmt::format("-DCLSCHED_CONTEXT={} {}", ticket_->number(), options);
    }
    constexpr int tries = 4;
    for (int attempt = 1;; ++attempt) {
        try {
            return compile_once(text, options);
        } catch (const BuildError& error) {
            if (attempt == tries || !quirks::may_be_a_cache_collision(properties_, error.what())) {
                throw;
            }
        }
    }
}

/// ROCm keeps none if it refused the options, and calls the device invalid when asked for it.
std::string Context::log_of(cl_program program) const {
    try {
        return query<std::string>(CLSCHED_CALL(clGetProgramBuildInfo), program, properties_.id,
                                  CL_PROGRAM_BUILD_LOG);
    } catch (const DriverError&) {
        return "";
    }
}

Owned<cl_program> Context::compile_once(const std::string& text, const std::string& options) const {
    const char* start = text.c_str();
    const std::size_t length = text.size();
    auto program = create(CLSCHED_CALL(clCreateProgramWithSource), get(), 1U, &start, &length);
    const cl_int code =
        clBuildProgram(program.get(), 1, &properties_.id, options.c_str(), nullptr, nullptr);
    if (quirks::blames_the_program(code)) {
        const std::string log = log_of(program.get());
        throw BuildError(
            code == CL_BUILD_PROGRAM_FAILURE && !log.empty()
                ? work::restore_locations(log, text, quirks::anonymous_source(properties_))
                : fmt::format("{}\n{}", error_name(code), log));
    }
    check(code, "clBuildProgram");
    return program;
}

} // namespace clsched::device
