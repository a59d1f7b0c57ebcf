#pragma once

#include "core/util/completion_source.hpp"
#include "cuda/runtime/scratch.hpp"
#include "cuda/transport/channel.hpp"
#include "cuda/transport/nccl/transport.hpp"
#include "mpi/comm/sparse_all_to_all.hpp"

#include <map>
#include <mutex>
#include <vector>

namespace transom::detail::gpu::nccl {

/// A channel that defers puts from device to device until the next fence, where both ranks are
/// known to call NCCL. Each put is packed into an outbox at once, so its source is free in stream
/// order as usual. A call that needs the put earlier sends it from the outbox without NCCL.
///
/// The sequence number of a deferred put is that of its packing in the stream.
class NcclChannel final : public StreamChannel, public CompletionSource {
 public:
  NcclChannel(DeviceContext& context, StreamContext& stream, NcclTransport& transport,
              std::size_t most_deferred)
      : StreamChannel(context, stream), transport_(transport), most_deferred_(most_deferred) {}

  Request copy(const Copy& copy, BufferRefs&& refs) override;
  void submit_pending() override;
  void submit_pending_aside() override;
  void signal(const SignalState& signal_state, int rank) override;
  void fence() override;
  void check_capture() const override;
  void release() override;

  bool test(int rank, SequenceNumber sequence) override;
  void wait(int rank, SequenceNumber sequence) override;
  void wait_source(int rank, SequenceNumber sequence) override { stream_.wait(rank, sequence); }

 private:
  struct DeferredPut {
    CopyPlan plan;  // from the outbox
    std::optional<RemoteBufferId> staged;
    RemoteLayout layout;
    SequenceNumber sequence;
  };

  /// Describes a put to its target. Puts that are adjacent in the outbox travel as one message.
  struct PutDescriptor {
    RemoteLayout layout;
    bool continues;
  };

  /// The request that completes a range of deferred puts to one rank.
  struct SentRange {
    int rank;
    SequenceNumber first;
    SequenceNumber last;
    Request done;
  };

  /// A bump allocator on Scratch memory of the device.
  class DeviceArena {
   public:
    [[nodiscard]] std::byte* take(std::size_t bytes, StreamContext& stream);
    void clear() noexcept { used_ = 0; }
    [[nodiscard]] bool begins_block(const std::byte* place) const noexcept {
      return memory_.begins_block(place);
    }

   private:
    Scratch memory_{allocate_device};
    std::size_t used_ = 0;
  };

  [[nodiscard]] bool may_defer(const Copy& copy) const;
  Request defer(const Copy& copy, BufferRefs&& refs);
  void submit_to(int rank);
  void note_sent(int rank, const std::vector<DeferredPut>& puts, const Request& done);
  void reset_if_empty();
  [[nodiscard]] Request completion_of(int rank, SequenceNumber sequence);
  [[nodiscard]] EntriesByRank<PutDescriptor> list_sends();
  void exchange_puts(const EntriesByRank<PutDescriptor>& arrivals);

  NcclTransport& transport_;
  std::size_t most_deferred_;
  DeviceArena outbox_;
  DeviceArena inbox_;
  std::map<int, std::vector<DeferredPut>> deferred_;
  std::size_t deferred_bytes_ = 0;
  BufferRefs remote_buffers_;
  StreamTransport::Messages messages_;

  std::mutex mutex_;  // guards the rest, which earlier engines' requests read on any thread
  std::vector<SentRange> sent_ranges_;
  std::size_t most_sent_ranges_ = 0;
  SequenceNumber inherited_ = 0;
};

}  // namespace transom::detail::gpu::nccl
