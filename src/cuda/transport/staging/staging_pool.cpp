#include "cuda/transport/staging/staging_pool.hpp"

#include <memory>

namespace transom::detail::gpu {

Depot::Depot(Site& place, const DeviceWindowAreaOptions& options)
    : site(place),
      largest_ring(options.staging_bytes),
      residence(options.cuda_aware_mpi ? Residence::device : Residence::pinned),
      mail(place.team) {
  if (options.ordering != Ordering::gates) return;
  site.team.together([&] {
    gates.emplace();
    proxy.emplace(options.gate_timeout);
    may_shut_gates = true;
  });
}

Ring Depot::new_ring(std::size_t bytes) { return {take(bytes, residence), bytes}; }

Belt::Counts* Depot::new_counts() {
  if (spare_counts_.empty()) {
    constexpr std::size_t at_a_time = 64;
    std::byte* const page = take(at_a_time * sizeof(Belt::Counts), Residence::pinned);
    if (page == nullptr) return nullptr;
    spare_counts_ = {reinterpret_cast<Belt::Counts*>(page), at_a_time};
  }
  Belt::Counts* const counts = std::construct_at(spare_counts_.data());
  spare_counts_ = spare_counts_.subspan(1);
  return counts;
}

void Depot::try_gates(Queue& queue) {
  Belt::Counts* const counts = new_counts();
  site.health.check();
  gates->write(queue.stream(), counts->ready, 1);
  gates->wait(queue.stream(), counts->ready, 1);
}

std::byte* Depot::take(std::size_t bytes, Residence where) {
  if (site.health.has_failed()) return nullptr;
  try {
    const DeviceScope scope(site.device);
    memory_.push_back(where == Residence::device ? allocate_device(bytes) : allocate_pinned(bytes));
    bytes_ += bytes;
    return memory_.back().get();
  } catch (const Error& error) {
    site.health.fail_here(error.what());
    return nullptr;
  }
}

}  // namespace transom::detail::gpu
