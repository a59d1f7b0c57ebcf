#pragma once

#include "cuda/transport/nccl/library.hpp"
#include "cuda/transport/transport.hpp"
#include "mpi/runtime/progress.hpp"

#include <atomic>
#include <future>
#include <mutex>
#include <optional>

namespace transom::detail::gpu::nccl {

/// A device area's NCCL communicator. It is non-blocking, so that a rank makes progress for others
/// while NCCL connects, and can give up when another rank has failed.
///
/// Its `progress` polls for NCCL's errors, which fail the area. Once the area has failed for any
/// reason, it aborts the communicator, which releases the streams that wait in NCCL. An abort then
/// waits for the whole device, so it is left out while that may be stuck on a lost GPU's event. The
/// news of such a loss may come late, so an abort also has a thread of its own.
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

  /// `add` makes the calls of one group, on the stream that it is given.
  void enqueue_group(StreamContext& stream, const std::function<void(cudaStream_t)>& add);
  void enqueue_group(cudaStream_t stream, const std::function<void(cudaStream_t)>& add);
  ProgressResult progress(unsigned polls) override;

  /// Collective. Runs an NCCL call to its end. If it fails on any rank, all abort and throw.
  void complete_on_all(const char* call, const std::function<ncclResult_t()>& start);

  /// The caller of these must hold `mutex_`.
  [[nodiscard]] bool is_ready(const char* call);
  [[nodiscard]] ncclResult_t release_call();
  void begin_abort();

  /// Returns once NCCL has ended the communicator, or cannot as a stream is stuck.
  void abort();

  DeviceContext& context_;
  DeviceEnv& env_;
  std::size_t most_deferred_;
  const Library* nccl_ = nullptr;
  Memory token_;  // the byte that a barrier reduces
  StreamContext* side_stream_ = nullptr;
  std::atomic<bool> is_busy_ = false;
  std::mutex mutex_;
  ncclComm_t comm_ = nullptr;
  std::future<ncclResult_t> aborted_;
  std::optional<ProgressRegistration> registration_;
};

}  // namespace transom::detail::gpu::nccl
