#pragma once

#include "mpi/engine/engine_impl.hpp"
#include "mpi/plan/plan_impl.hpp"
#include "mpi/plan/store_choice.hpp"

#include <transom/dma/engine.hpp>

namespace transom::detail::plan {

/// Runs a pattern on host memory, with one message each way for each peer.
class HostPlan final : public PlanImpl {
 public:
  /// Collective. `layout` is whatever `make_pattern` takes.
  HostPlan(const Engine& engine, const auto& layout, const HaloOptions& options)
      : PlanImpl(Access::inside(engine).area(),
                 make_pattern(*Access::inside(engine).area(), layout, MemorySpace::host), options,
                 MemorySpace::host) {
    reserve();
  }

 private:
  void reserve();
  void check_access() override;
  void send(Finish finish) override;
  void receive() override;
  void pack_messages();

  std::array<StoreChoice, 2> choices_;  // by the Role that is sent
  std::vector<Stores> stores_ = std::vector(peers_.size(), cached);
};

}  // namespace transom::detail::plan
