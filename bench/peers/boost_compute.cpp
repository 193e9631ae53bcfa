// Boost.Compute leaves scheduling to its user, so this does with it what is done with CUDA streams.

#include "kernels/stream.hpp"
#include "peers/opencl.hpp"
#include "stream_work.hpp"

#include <boost/compute/command_queue.hpp>
#include <boost/compute/program.hpp>

namespace bench {

Measurement boost_compute_queues(const StreamWork& work) {
    namespace compute = boost::compute;
    struct Slot {
        compute::command_queue queue;
        compute::buffer x;
        compute::buffer y;
        compute::kernel kernel;
    };
    const Peer peer(kernels::stream);
    const compute::context context(peer.context());
    const compute::program program(peer.program());
    const HostArray x(peer, work.count, work.pinned);
    const HostArray y(peer, work.count, work.pinned);
    return with_best_piece(work, [&](std::size_t piece) {
        const std::size_t bytes = piece * sizeof(float);
        std::array<Slot, 4> slots;
        for (Slot& slot : slots) {
            slot = {compute::command_queue(context, context.get_device()),
                    compute::buffer(context, bytes), compute::buffer(context, bytes),
                    program.create_kernel("stream")};
            slot.kernel.set_args(work.rounds, slot.x, slot.y);
        }
        return measure_stream(work, x.data(), y.data(), [&] {
            for (std::size_t at = 0; at < work.count; at += piece) {
                Slot& slot = slots.at(at / piece % slots.size());
                slot.queue.enqueue_write_buffer_async(slot.x, 0, bytes, x.data() + at);
                slot.queue.enqueue_1d_range_kernel(slot.kernel, 0, piece, 0);
                slot.queue.enqueue_read_buffer_async(slot.y, 0, bytes, y.data() + at);
                slot.queue.flush();
            }
            for (Slot& slot : slots) {
                slot.queue.finish();
            }
        });
    });
}

} // namespace bench
