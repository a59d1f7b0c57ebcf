#pragma once

#include "cuda/memory/device_block.hpp"
#include "cuda/transport/ipc_event_signals.hpp"
#include "cuda/transport/staging/pipeline.hpp"
#include "mpi/window/window_pool.hpp"

namespace transom::detail::gpu {

/// What a target needs to execute other ranks' staged requests.
struct TargetResources {
  DeviceBlockTable& blocks;
  const WindowPool& windows;
  IpcEventSignals& ipc_signals;
  StreamPool& streams;
};

/// The target's end of another rank's OriginEndpoint. It enqueues each chunk's command on a stream
/// of its own, so that no engine delays another. The caller must hold the pool's mutex.
class TargetEndpoint {
 public:
  TargetEndpoint(StagingPool& pool, const TargetResources& resources, int rank, std::uint32_t id);

  void handle(const ControlMessage& message);

  /// Returns whether anything moved.
  bool advance();
  [[nodiscard]] bool is_idle() const noexcept;

 private:
  struct Located {
    std::uintptr_t base;
    MemoryType memory_type;
  };

  bool execute_all();
  [[nodiscard]] bool try_execute(Command& command, const std::byte* data);
  [[nodiscard]] bool try_reply(const Command& command);
  [[nodiscard]] Located locate(const RemoteLayout& layout) const;
  [[nodiscard]] const SignalState& signal(const SignalKey& key) const;

  StagingPool& pool_;
  TargetResources resources_;
  int rank_;
  RecvPipeline in_;
  SendPipeline out_;
  StreamContext* stream_ = nullptr;
  std::uint64_t queried_ = 0;  // the chunk that a receipt is owed for, or 0
};

}  // namespace transom::detail::gpu
