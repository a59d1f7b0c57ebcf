#pragma once

#include "cuda/memory/device_block.hpp"
#include "cuda/transport/ipc_event_signals.hpp"
#include "cuda/transport/staging/pipeline.hpp"
#include "mpi/window/window_pool.hpp"

namespace transom::detail::gpu {

/// What other ranks' staged requests are carried out on.
struct Premises {
  Blocks& blocks;
  const WindowPool& windows;
  Handover& handover;
  Queues& queues;
};

/// The target's end of another rank's OutboundLane. It enqueues each chunk's task on a stream of
/// its own, so that no engine holds up another. The depot must be locked.
class InboundLane {
 public:
  InboundLane(Depot& depot, const Premises& premises, int rank, std::uint32_t id);

  void take(const Note& note);

  /// Returns whether anything moved.
  bool advance();
  [[nodiscard]] bool is_idle() const noexcept;

 private:
  struct Located {
    std::uintptr_t base;
    Residence residence;
  };

  bool carry_out_all();
  [[nodiscard]] bool try_carry_out(Task& task, const std::byte* data);
  [[nodiscard]] bool try_reply(const Task& task);
  [[nodiscard]] Located locate(const FarSide& side) const;
  [[nodiscard]] const Tally& signal(const SignalKey& key) const;

  Depot& depot_;
  Premises premises_;
  int rank_;
  std::uint32_t id_;
  Inlet in_;
  Outlet out_;
  Queue* queue_ = nullptr;
  std::uint64_t queried_ = 0;  // if a receipt is owed
};

}  // namespace transom::detail::gpu
