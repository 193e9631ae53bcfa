// StarPU's OpenCL driver, set up as its manual advises: asynchronous codelets, pinned data where
// the work allows, write-through so that downloads overlap, and a performance model for dmda.

#include "graph_work.hpp"
#include "kernels/graph.hpp"
#include "kernels/stream.hpp"
#include "peers/opencl.hpp"
#include "stream_work.hpp"
#include "timing.hpp"

#include <starpu.h>

#include <cstdlib>
#include <memory>

namespace bench {
namespace {

struct Shared {
    cl_kernel kernel = nullptr;
    cl_command_queue queue = nullptr;
    starpu_opencl_program program{};
    const char* name = "stream";
    /// The kernel's first argument, if it takes one before its two arrays.
    std::optional<int> rounds;
};

void run_codelet(void** buffers, void* argument) {
    Shared& shared = *static_cast<Shared*>(argument);
    // Loaded once, since there is one worker; StarPU's examples load it for every task.
    if (shared.kernel == nullptr) {
        starpu_opencl_load_kernel(&shared.kernel, &shared.queue, &shared.program, shared.name,
                                  starpu_worker_get_devid(starpu_worker_get_id()));
    }
    const std::size_t count = STARPU_VECTOR_GET_NX(buffers[0]);
    if (shared.rounds) {
        clSetKernelArg(shared.kernel, 0, sizeof(int), &*shared.rounds);
    }
    for (cl_uint i = 0; i < 2; ++i) {
        const std::uintptr_t memory = STARPU_VECTOR_GET_DEV_HANDLE(buffers[i]);
        clSetKernelArg(shared.kernel, shared.rounds ? i + 1 : i, sizeof(memory), &memory);
    }
    clEnqueueNDRangeKernel(shared.queue, shared.kernel, 1, nullptr, &count, nullptr, 0, nullptr,
                           nullptr);
}

void start_starpu(const char* policy) {
    // NOLINTBEGIN(concurrency-mt-unsafe)
    setenv("STARPU_SCHED", policy, 1);
    setenv("STARPU_NCPU", "0", 1);
    setenv("STARPU_NCUDA", "0", 1);
    setenv("STARPU_NOPENCL", "1", 1);
    setenv("STARPU_SILENT", "1", 1);
    if (main_device().type == clsched::DeviceType::cpu) {
        setenv("STARPU_OPENCL_ONLY_ON_CPUS", "1", 1);
        // Its default, one core for its worker, would be inherited by the CPU device's threads.
        setenv("STARPU_WORKERS_NOBIND", "1", 1);
    }
    // NOLINTEND(concurrency-mt-unsafe)
    if (starpu_init(nullptr) != 0) {
        throw Unavailable("StarPU finds no OpenCL device");
    }
}

/// starpu_malloc pins memory only for CUDA, so pinned memory is mapped from StarPU's own context.
float* allocate(const StreamWork& work, std::vector<float>& ordinary) {
    if (!work.pinned) {
        ordinary.resize(work.count);
        return ordinary.data();
    }
    const int device = starpu_worker_get_devid(starpu_worker_get_by_type(STARPU_OPENCL_WORKER, 0));
    cl_context context = nullptr;
    cl_command_queue queue = nullptr;
    starpu_opencl_get_context(device, &context);
    starpu_opencl_get_queue(device, &queue);
    const std::size_t bytes = work.count * sizeof(float);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, bytes, nullptr, nullptr);
    void* data = clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0,
                                    nullptr, nullptr, nullptr);
    require(data != nullptr, "pinned memory for StarPU");
    return static_cast<float*>(data);
}

void submit_task(starpu_codelet& codelet, Shared& shared, starpu_data_handle_t input,
                 starpu_data_handle_t output) {
    starpu_task* task = starpu_task_create();
    task->cl = &codelet;
    task->cl_arg = &shared;
    task->handles[0] = input;
    task->handles[1] = output;
    require(starpu_task_submit(task) == 0, "a StarPU task");
}

void prepare(starpu_codelet& codelet, Shared& shared, const char* source,
             starpu_data_access_mode output, const char* policy) {
    start_starpu(policy);
    require(starpu_opencl_load_opencl_from_string(source, &shared.program, nullptr) == 0,
            "StarPU's build");
    static starpu_perfmodel model{};
    static const std::string symbol = std::string("clsched_bench_") + shared.name;
    model.type = STARPU_HISTORY_BASED;
    model.symbol = symbol.c_str();
    starpu_codelet_init(&codelet);
    codelet.opencl_funcs[0] = run_codelet;
    codelet.opencl_flags[0] = STARPU_OPENCL_ASYNC;
    codelet.nbuffers = 2;
    codelet.modes[0] = STARPU_R;
    codelet.modes[1] = output;
    codelet.model = std::string_view(policy) == "dmda" ? &model : nullptr;
}

void stop_starpu(Shared& shared) {
    starpu_opencl_release_kernel(shared.kernel);
    starpu_opencl_unload_opencl(&shared.program);
    starpu_shutdown();
}

void run_pieces(starpu_codelet& codelet, Shared& shared,
                const std::vector<starpu_data_handle_t>& handles) {
    for (std::size_t i = 0; i < handles.size(); i += 2) {
        submit_task(codelet, shared, handles[i], handles[i + 1]);
    }
    starpu_task_wait_for_all();
    for (std::size_t i = 1; i < handles.size(); i += 2) {
        starpu_data_acquire(handles[i], STARPU_R);
        starpu_data_release(handles[i]);
    }
}

} // namespace

Measurement starpu_stream(const StreamWork& work, const char* policy) {
    Shared shared;
    shared.rounds = work.rounds;
    starpu_codelet codelet{};
    prepare(codelet, shared, kernels::stream, STARPU_W, policy);

    std::array<std::vector<float>, 2> ordinary;
    const std::array data{allocate(work, ordinary[0]), allocate(work, ordinary[1])};
    const Measurement measurement = with_best_piece(work, [&](std::size_t piece) {
        // Registered once, off the clock, as a program that reuses its arrays would.
        std::vector<starpu_data_handle_t> handles(2 * work.count / piece);
        for (std::size_t i = 0; i < handles.size(); ++i) {
            starpu_vector_data_register(
                &handles[i], STARPU_MAIN_RAM,
                reinterpret_cast<std::uintptr_t>(data.at(i % 2) + (i / 2 * piece)),
                static_cast<std::uint32_t>(piece), sizeof(float));
            starpu_data_set_wt_mask(handles[i], i % 2 == 1 ? 1U << STARPU_MAIN_RAM : 0U);
        }
        // The host writes between runs, so the device's copies must not be used again.
        const auto reclaim = [&] {
            for (starpu_data_handle_t handle : handles) {
                starpu_data_acquire(handle, STARPU_RW);
                starpu_data_release(handle);
            }
        };
        Measurement result = measure_stream(
            work, data[0], data[1], [&] { run_pieces(codelet, shared, handles); }, reclaim);
        for (starpu_data_handle_t handle : handles) {
            starpu_data_unregister(handle);
        }
        return result;
    });
    stop_starpu(shared);
    return measurement;
}

Measurement starpu_graph(const GraphWork& work, const char* policy) {
    Shared shared;
    shared.name = "absorb";
    starpu_codelet codelet{};
    prepare(codelet, shared, kernels::graph, STARPU_RW, policy);
    std::vector<GraphWork::Array> arrays = work.arrays;
    std::vector<starpu_data_handle_t> handles(arrays.size());
    for (std::size_t i = 0; i < arrays.size(); ++i) {
        starpu_vector_data_register(
            &handles[i], STARPU_MAIN_RAM, reinterpret_cast<std::uintptr_t>(arrays[i].data()),
            static_cast<std::uint32_t>(arrays[i].size()), sizeof(std::uint32_t));
    }
    const auto run = [&] {
        for (const auto [from, to] : work.tasks) {
            submit_task(codelet, shared, handles[from], handles[to]);
        }
        starpu_task_wait_for_all();
    };
    const Measurement measurement = work.measure(run, [&](std::size_t i) {
        starpu_data_acquire(handles[i], STARPU_R);
        GraphWork::Array copy = arrays[i];
        starpu_data_release(handles[i]);
        return copy;
    });
    for (starpu_data_handle_t handle : handles) {
        starpu_data_unregister(handle);
    }
    stop_starpu(shared);
    return measurement;
}

} // namespace bench
