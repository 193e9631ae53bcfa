#include "capi/handles.hpp"
#include "capi/lists.hpp"

using namespace clsched;
using namespace clsched::capi;

namespace {

Program::OptionsFunction options_from(clsched_options_function function, void* user) {
    return [own = not_null(function, "build_options"), user](const DeviceInfo& device) {
        const clsched_device_info view = view_of(device);
        const char* const options = own(user, &view);
        if (options == nullptr) {
            fail_callback("the function for a program's build options returned null for " +
                          device.name + "; return \"\" for no options");
        }
        return std::string(options);
    };
}

clsched_result make_program(const char* call, clsched_program** program, const auto& make) {
    return guarded(call, [&] {
        auto& result = result_at(program, "program");
        result = new clsched_program(make());
    });
}

} // namespace

clsched_result clsched_program_create(const char* source, const char* build_options,
                                      clsched_program** program) {
    return make_program(__func__, program, [&] {
        return Program(not_null(source, "source"), text_or_empty(build_options));
    });
}

clsched_result clsched_program_create_with(const char* source,
                                           clsched_options_function build_options, void* user,
                                           clsched_program** program) {
    return make_program(__func__, program, [&] {
        return Program(not_null(source, "source"), options_from(build_options, user));
    });
}

clsched_result clsched_program_from_file(const char* path, const char* build_options,
                                         clsched_program** program) {
    return make_program(__func__, program, [&] {
        return Program::from_file(not_null(path, "path"), text_or_empty(build_options));
    });
}

clsched_result clsched_program_from_file_with(const char* path,
                                              clsched_options_function build_options, void* user,
                                              clsched_program** program) {
    return make_program(__func__, program, [&] {
        return Program::from_file(not_null(path, "path"), options_from(build_options, user));
    });
}

clsched_result clsched_program_release(clsched_program* program) {
    return release(__func__, program);
}
