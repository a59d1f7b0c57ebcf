#include "cuda/transport/staging/staging_pool.hpp"

#include "mpi/comm/collectives.hpp"

#include <memory>

namespace transom::detail::gpu {

StagingPool::StagingPool(DeviceEnv& device_env, const DeviceWindowAreaOptions& options)
    : env(device_env),
      largest_ring(options.staging_bytes),
      memory_type(options.cuda_aware_mpi ? MemoryType::device : MemoryType::pinned),
      control(device_env.team) {
  if (options.ordering != Ordering::gates) return;
  all_or_none(env.team, [&] {
    gates.emplace();
    proxy.emplace(options.gate_timeout);
    may_close_gates = true;
  });
}

Ring StagingPool::new_ring(std::size_t bytes) { return {allocate(bytes, memory_type), bytes}; }

ChunkQueue::Counts* StagingPool::new_counts() {
  if (spare_counts_.empty()) {
    constexpr std::size_t at_a_time = 64;
    std::byte* const page = allocate(at_a_time * sizeof(ChunkQueue::Counts), MemoryType::pinned);
    if (page == nullptr) return nullptr;
    spare_counts_ = {reinterpret_cast<ChunkQueue::Counts*>(page), at_a_time};
  }
  ChunkQueue::Counts* const counts = std::construct_at(spare_counts_.data());
  spare_counts_ = spare_counts_.subspan(1);
  return counts;
}

void StagingPool::try_gates(StreamContext& stream) {
  ChunkQueue::Counts* const counts = new_counts();
  env.errors.check();
  gates->write(stream.handle(), counts->ready, 1);
  gates->wait(stream.handle(), counts->ready, 1);
}

std::byte* StagingPool::allocate(std::size_t bytes, MemoryType where) {
  if (env.errors.has_failed()) return nullptr;
  try {
    const DeviceScope scope(env.device);
    memory_.push_back(where == MemoryType::device ? allocate_device(bytes)
                                                  : allocate_pinned(bytes));
    bytes_ += bytes;
    return memory_.back().get();
  } catch (const Error& error) {
    env.errors.fail_here(error.what());
    return nullptr;
  }
}

}  // namespace transom::detail::gpu
