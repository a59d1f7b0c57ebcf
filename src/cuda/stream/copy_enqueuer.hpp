#pragma once

#include "core/copy/copy_plan.hpp"
#include "cuda/runtime/error_state.hpp"
#include "cuda/runtime/memory_type.hpp"
#include "cuda/runtime/ring.hpp"
#include "cuda/runtime/runtime.hpp"
#include "cuda/runtime/scratch.hpp"
#include "cuda/stream/event_ring.hpp"

#include <array>
#include <atomic>
#include <list>
#include <memory>
#include <vector>

namespace transom::detail::gpu {

/// Where the two ends of a plan are, by End.
using Residences = std::array<Residence, 2>;

/// Enqueues copies between any memory that this process can address, on one stream at a time.
///
/// CUDA's own copies may hold the host where an end is pageable, and do where both are the host's.
/// So a callback copies those, in stream order, through pinned scratch memory if need be. As a
/// callback stalls its stream, what is small and may be read now goes to pinned memory at once.
class Copier {
 public:
  /// `timeline` must be marked after each copy.
  Copier(std::shared_ptr<Health> health, Timeline& timeline)
      : health_(std::move(health)), timeline_(timeline) {}
  Copier(const Copier&) = delete;
  Copier& operator=(const Copier&) = delete;

  /// The stream must be idle, unless the device may be stuck.
  ~Copier();

  /// The ends may overlap.
  void copy(const CopyPlan& plan, const Residences& ends, cudaStream_t stream);

 private:
  enum class Cargo : bool { data, indices };

  /// A copy for a callback to make.
  struct Errand {
    Errand(std::shared_ptr<Health> of, const CopyPlan& first)
        : health(std::move(of)), plan(first) {}

    std::shared_ptr<Health> health;
    CopyPlan plan;
    Cargo cargo = Cargo::data;
    std::vector<std::byte> kept_source;
    std::atomic<bool> is_done = false;
  };

  void by_host(const CopyPlan& plan, Residence from, cudaStream_t stream,
               Cargo cargo = Cargo::data);
  void by_device(const CopyPlan& plan, cudaStream_t stream);
  void by_kernel(const CopyPlan& plan, cudaStream_t stream);
  void by_temporary(const CopyPlan& plan, cudaStream_t stream);
  [[nodiscard]] const std::byte* reachable_list(const CopyPlan& plan, End end, cudaStream_t stream);

  /// A pinned copy that lasts until the next mark, or null if there is no room now.
  [[nodiscard]] const std::byte* try_keep(std::uintptr_t address, std::size_t bytes);

  std::shared_ptr<Health> health_;
  Timeline& timeline_;
  std::list<Errand> errands_;  // oldest first
  // Each copy may use all of these, as the stream runs one after the other.
  Scratch bounced_{allocate_pinned};
  Scratch temporary_{allocate_device};
  std::array<Scratch, 2> lists_{Scratch(allocate_pinned), Scratch(allocate_pinned)};
  Memory kept_;
  Ring kept_ring_;
};

}  // namespace transom::detail::gpu
