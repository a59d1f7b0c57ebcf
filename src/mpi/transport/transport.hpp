/// \file
/// What a route implements. An engine knows these two classes, and no route.
#pragma once

#include "core/copy/copy_plan.hpp"
#include "core/util/completion_source.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/transport/batch/wire.hpp"
#include "mpi/window/window_pool.hpp"

#include <transom/area/detail/allocation.hpp>
#include <transom/area/detail/signal_words.hpp>
#include <transom/dma/detail/request_cursor.hpp>
#include <transom/dma/detail/transfer.hpp>
#include <transom/dma/request.hpp>

#include <cstdint>
#include <memory>

namespace transom::detail {

class ClaimWindow;
class MpiAmTransport;
class ChannelRegistry;

/// One rank's part of a buffer.
struct RemoteBuffer {
  const Allocation& buffer;
  int rank;
  /// An address in that part, minus this, is an offset in the rank's share of the window.
  std::uintptr_t base;
};

/// The part of one of the area's buffers that `ptr` is in.
[[nodiscard]] inline RemoteBuffer remote_of(const GlobalPtr& ptr) {
  const auto& buffer = static_cast<const Allocation&>(*ptr.buffer);
  const bool needs_base = ptr.direct != nullptr && buffer.window->has_mpi_atomics();
  return {buffer, ptr.rank, needs_base ? buffer.direct_base(ptr.rank) : 0};
}

/// A checked transfer of at least one element, on its way to a channel. Its sides overlap only if
/// it replaces, and the route is `shared`.
struct RoutedTransfer {
  const TransferMode& mode;
  const CopyPlan& plan;
  RemoteBuffer remote;
  const BufferBase* local_buffer;  ///< The buffer that the local side lies in, if any.

  bool signal_follows = false;  ///< Whether a `notify` of the same rank comes next.
};

/// One engine's requests on one route. A fence on any thread completes them, under its lock.
class Channel : public CompletionSource {
 public:
  /// The request keeps its buffers alive until it is complete. When this returns, it has read its
  /// lists of indices, and an accumulate has read its source.
  virtual SequenceNumber submit(const RoutedTransfer& transfer) = 0;

  /// An accumulate of contiguous bytes, without a plan. Off the shared route there are at most
  /// `small_put_bytes`.
  virtual SequenceNumber accumulate_run(const RemoteBuffer& remote, std::uintptr_t address,
                                        std::span<const std::byte> data, Operation operation) = 0;

  /// A put of a few contiguous bytes that are gone when the call returns. These come by the
  /// million, so a route may want to do without the plan, and to open the `cursor`, if there is
  /// one, for the engine to add more by itself.
  virtual SequenceNumber put_small(const RemoteBuffer& remote, std::uintptr_t address,
                                   std::span<const std::byte> data, PutCursor* /*cursor*/) {
    return submit(
        {put_value_mode, {address, address_of(data.data()), data.size(), 1}, remote, nullptr});
  }

  /// `put_small`, and then `notify` of the same rank, on a thread that may enter MPI. Programs wait
  /// for these, so a route may want to send them by the shortest way.
  virtual SequenceNumber put_small_and_notify(const RemoteBuffer& remote, std::uintptr_t address,
                                              std::span<const std::byte> data,
                                              const RemoteBuffer& signal, std::uintptr_t counter) {
    const SequenceNumber sequence = put_small(remote, address, data, nullptr);
    notify(signal, counter);
    return sequence;
  }

  /// Keeps the puts at the cursor, if it has one open, and lets go of that. Only for the engine's
  /// thread.
  virtual void close_cursor() noexcept {}

  /// Returns the bits that the element held before.
  virtual std::uint64_t update(const RemoteBuffer& remote, std::uintptr_t element,
                               const AtomicOp& how) = 0;

  /// Adds 1 to a SignalWords, after all earlier requests to its rank.
  virtual void notify(const RemoteBuffer& remote, std::uintptr_t counter) = 0;

  /// Completes the requests to one rank, or to all.
  virtual void flush(int rank) = 0;
  virtual void flush() = 0;

  /// A flush that may rely on all ranks to make progress. It may leave batches in flight, which the
  /// area completes before it calls `end_fence`. That waits for nothing.
  virtual void begin_fence() { flush(); }
  virtual void end_fence() {}

  /// Whether all that it has yet to send is one batch to `rank` that `has_only_writes`.
  /// If so, `send_with_call` may stand in for `begin_fence`. That appends the call of a handler,
  /// asks for an ack, and returns the batch's id.
  [[nodiscard]] virtual bool has_only_open_writes_to(int /*rank*/) const { return false; }
  virtual std::uint64_t send_with_call(int /*rank*/, HandlerId /*handler*/,
                                       std::span<const std::byte> /*payload*/) {
    return 0;
  }

  /// Starts the requests that are being held back, and waits for none.
  virtual void submit_pending() = 0;

  /// Called when the engine is destroyed. Returns once no request uses local memory any more, and
  /// releases all buffers.
  virtual void retire() = 0;

  /// Returns once no request uses that local memory any more.
  virtual void wait_until_unused(const CopyPlan::Bounds& /*memory*/) {}

  /// Whether some request may still use that local memory.
  [[nodiscard]] virtual bool may_use(const CopyPlan::Bounds& /*memory*/) const { return false; }

  virtual void join(ChannelRegistry& /*channels*/) {}

  /// A thread that may not be the engine's calls this first, in place of `close_cursor`.
  virtual void interrupt() {}

  /// Whether it has nothing to complete, and so no need of MPI.
  [[nodiscard]] virtual bool is_idle() const = 0;
};

inline constexpr CopyPlan::Bounds all_memory{0, UINTPTR_MAX};

/// One area's use of one route. Any thread may call it.
class Transport {
 public:
  virtual ~Transport() = default;

  [[nodiscard]] virtual std::shared_ptr<Channel> open_channel() = 0;

  /// Completes the puts that engines have left in flight, other than in the MpiAmTransport. It is
  /// called before a fence, and before this rank tells others which blocks it has freed.
  virtual void quiet() = 0;

  /// Lets the route choose for each request between its own way and a message that it can revoke.
  /// It is called before the first channel is opened.
  virtual void allow_messages(const ClaimWindow& /*claims*/) {}

  /// What must be polled for this route besides the area's MpiAmTransport, if anything.
  [[nodiscard]] virtual ProgressSource* progress_source() noexcept { return nullptr; }

  /// Whether all that it has sent other than by the MpiAmTransport is complete. It does not wait.
  [[nodiscard]] virtual bool is_quiet() { return true; }
};

/// What a transport works with. All of it lasts until the area is closed.
struct TransportContext {
  const Team& team;
  const WindowPool& pool;
  MpiAmTransport& am;
};

}  // namespace transom::detail
