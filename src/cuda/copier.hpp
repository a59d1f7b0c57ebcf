#pragma once

#include "core/copy_plan.hpp"
#include "cuda/health.hpp"
#include "cuda/residence.hpp"
#include "cuda/runtime.hpp"

#include <array>
#include <atomic>
#include <list>
#include <vector>

namespace transom::detail::gpu {

/// Where the two ends of a plan are, by End.
using Residences = std::array<Residence, 2>;

/// Enqueues copies between any memory that this process can address, on one stream at a time.
///
/// CUDA's own copies may hold the host where an end is pageable, and do where both are the host's.
/// So a callback copies those, in stream order, through pinned scratch memory if need be.
class Copier {
 public:
  explicit Copier(std::shared_ptr<Health> health) : health_(std::move(health)) {}
  Copier(const Copier&) = delete;
  Copier& operator=(const Copier&) = delete;

  /// The stream must be idle, unless the process has given up on its device.
  ~Copier();

  /// The ends may overlap.
  void copy(const CopyPlan& plan, const Residences& ends, cudaStream_t stream);

 private:
  /// A copy for a callback to make.
  struct Errand {
    Errand(std::shared_ptr<Health> of, const CopyPlan& first)
        : health(std::move(of)), plan(first) {}

    std::shared_ptr<Health> health;
    CopyPlan plan;
    std::vector<std::byte> kept_source;
    std::atomic<bool> is_done = false;
  };

  /// Pinned memory that each copy may use, as the stream runs one after the other. What it has
  /// outgrown stays, as queued copies use it, and freeing would wait for the device.
  class Scratch {
   public:
    [[nodiscard]] std::byte* reserve(std::size_t bytes);

   private:
    std::vector<Memory> blocks_;
    std::size_t bytes_ = 0;
  };

  void by_host(const CopyPlan& plan, Residence from, cudaStream_t stream);
  void by_device(const CopyPlan& plan, cudaStream_t stream);
  [[nodiscard]] const std::byte* reachable_list(const CopyPlan& plan, End end, cudaStream_t stream);

  std::shared_ptr<Health> health_;
  std::list<Errand> errands_;  // oldest first
  Scratch data_;
  std::array<Scratch, 2> lists_;
};

}  // namespace transom::detail::gpu
