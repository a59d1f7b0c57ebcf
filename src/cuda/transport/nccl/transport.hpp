#pragma once

#include "cuda/transport/nccl/library.hpp"
#include "cuda/transport/transport.hpp"
#include "mpi/runtime/progress.hpp"

#include <atomic>
#include <mutex>
#include <optional>

namespace transom::detail::gpu::nccl {

/// A device area's NCCL communicator. It is non-blocking, so that a rank makes progress for others
/// while NCCL connects, and can give up when another rank has failed.
///
/// Its `progress` polls for NCCL's errors, which fail the area. Once the area has failed for any
/// reason, it aborts the communicator, which releases the streams that wait in NCCL.
class NcclTransport final : public StreamTransport, private ProgressSource {
 public:
  /// Throws on every rank if any cannot load NCCL, two share a GPU, or the ordering is by gates.
  NcclTransport(DeviceContext& context, const DeviceWindowAreaOptions& options);

  [[nodiscard]] std::shared_ptr<StreamChannel> open_channel(StreamContext& stream) override;
  void run_exclusively(const char* operation, const std::function<void()>& step) override;
  void exchange(StreamContext& stream, const Messages& messages) override;
  void shutdown() override;

  /// No rank's stream passes the barrier until all have reached it.
  void enqueue_barrier(StreamContext& stream);

 private:
  void connect();
  void enqueue_group(cudaStream_t stream, const Messages& messages);
  ProgressResult progress(unsigned polls) override;

  /// Collective. Runs an NCCL call to its end. If it fails on any rank, all abort and throw.
  void complete_on_all(const char* call, const std::function<ncclResult_t()>& start);

  /// The caller of these must hold `mutex_`.
  [[nodiscard]] bool is_ready(const char* call);
  [[nodiscard]] ncclResult_t release_call();
  void abort() noexcept;

  DeviceContext& context_;
  DeviceEnv& env_;
  std::size_t most_deferred_;
  const Library* nccl_ = nullptr;
  Memory tokens_;  // a byte to send, and one to receive
  StreamContext* side_stream_ = nullptr;
  Messages step_;
  std::atomic<bool> is_busy_ = false;
  std::mutex mutex_;
  ncclComm_t comm_ = nullptr;
  std::optional<ProgressRegistration> registration_;
};

}  // namespace transom::detail::gpu::nccl
