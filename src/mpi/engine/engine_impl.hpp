#pragma once

#include "mpi/area/area_impl.hpp"
#include "mpi/engine/calls.hpp"
#include "mpi/engine/request_groups.hpp"
#include "mpi/engine/transfer_sink.hpp"
#include "mpi/transport/transport.hpp"

#include <transom/area/signal.hpp>
#include <transom/dma/request.hpp>

#include <cstdint>
#include <memory>

namespace transom::detail {

/// The compiled part of an Engine: it checks each request, and hands it to the channel of its
/// route. All but the destructor need the area to be open.
class EngineImpl final : public TransferSink {
 public:
  explicit EngineImpl(std::shared_ptr<AreaImpl> area);
  EngineImpl(const EngineImpl&) = delete;
  EngineImpl& operator=(const EngineImpl&) = delete;
  ~EngineImpl();

  [[nodiscard]] const std::shared_ptr<AreaImpl>& area() const noexcept { return area_; }

  /// Whether it has only ever used the shared route, and holds no update back.
  [[nodiscard]] bool is_only_direct() const noexcept { return only_direct_ && log_ == nullptr; }

  /// Lets small requests open the cursors, which must last until they are replaced or this is
  /// destroyed.
  void use_cursors(PutCursor& puts, UpdateCursor& updates) noexcept;

  /// Gives the logged updates to their channels. It must come before any other call below.
  void submit_logged() {
    streak_.length = 0;
    if (log_ != nullptr) [[unlikely]] {
      submit_log();
    }
  }

  Request submit(const Transfer& transfer);

  /// An `accumulate_value`, which calls `submit_logged` itself. After a few that are alike, it
  /// opens a log for more.
  Request submit_update(const Transfer& transfer);

  /// The short paths for a put of a few bytes that does not go by the shared route, whose arguments
  /// have been checked. They are inline because, after a system call, every further return costs a
  /// misprediction.
  [[gnu::always_inline]] Request put_small(const GlobalPtr& to, std::span<const std::byte> data) {
    const RemoteBuffer target = remote_by_offset(to);
    const Route route = target.buffer.window->route();
    if (cursor_holder_ != &channel(route)) close_cursor();
    return on(route, [&](Channel& channel) {
      cursor_holder_ = &channel;
      return channel.request(to.rank, channel.put_small(target, to.address, data, cursor_));
    });
  }
  [[gnu::always_inline]] Request put_small_and_notify(const GlobalPtr& to,
                                                      std::span<const std::byte> data,
                                                      const SignalRef& signal) {
    const RemoteBuffer target = remote_by_offset(to);
    const Route route = target.buffer.window->route();
    const GlobalPtr counter = signal.ptr(to.rank);
    const RemoteBuffer counters = remote_by_offset(counter);
    context_.team.require_mpi(signalling);
    if (signal_route(counter, counters) != route) [[unlikely]] {
      const Request request = on(route, [&](Channel& channel) {
        return channel.request(to.rank, channel.put_small(target, to.address, data, nullptr));
      });
      notify(counter);
      return request;
    }
    prepare_signal(route, to.rank);
    return on(route, [&](Channel& channel) {
      return channel.request(to.rank, channel.put_small_and_notify(target, to.address, data,
                                                                   counters, counter.address));
    });
  }

  std::uint64_t update(const GlobalPtr& target, std::size_t count, const AtomicOp& how);
  void notify(int rank, const Signal& signal);
  void wait(const Signal& signal, std::uint64_t count);
  [[nodiscard]] bool test(const Signal& signal, std::uint64_t count);
  void flush();
  void flush(int rank);
  void all_reduce(const ViewDescriptor& values, Operation operation);
  void fence();
  void progress();
  MPI_Status wait(MPI_Request& request);

  /// Returns once no request touches the application's memory, if this thread may enter MPI.
  void wait_until_memory_unused();

  /// Memory that a call may use until it returns.
  [[nodiscard]] ByteBuffer& scratch() noexcept { return scratch_; }

  std::shared_ptr<RequestGroups> groups;  ///< From the first request that needs one.

  // The rest is for the checked mode.

  /// After this, a wait does not send the open batches, so that a missing flush shows.
  void hold_batches_back() noexcept { holds_back_ = true; }
  [[nodiscard]] const TransferChecks& checks() const noexcept { return checks_; }
  Request start(const PlannedTransfer& transfer) override { return start(transfer, false); }
  void complete_and_barrier() { context_.fence(calls::fence, channels_); }

  /// Where a signal of this area is on `rank`.
  [[nodiscard]] GlobalPtr counter(const char* operation, const Signal& signal, int rank) const;

 private:
  static constexpr const char* signalling = "a signal off the shared route";

  /// A signal is an atomic addition, so it avoids MPI's atomics where those are unsafe.
  [[nodiscard]] static Route signal_route(const GlobalPtr& counter, const RemoteBuffer& remote) {
    return counter.direct != nullptr ? Route::shared : remote.buffer.window->atomics_route();
  }

  /// For a pointer whose address goes to its channel as it is.
  [[nodiscard]] static RemoteBuffer remote_by_offset(const GlobalPtr& ptr) {
    return {static_cast<const Allocation&>(*ptr.buffer), ptr.rank, 0};
  }

  void close_cursor() noexcept;
  void open_log(const Transfer& transfer);
  void submit_log();
  void throw_remote_errors();
  void retire(const std::shared_ptr<Channel>& channel);
  Request start(const PlannedTransfer& transfer, bool signal_follows);
  Request submit_with_plan(const Transfer& transfer, int rank);
  [[nodiscard]] Channel& channel(Route route) {
    const auto& open = channels_[static_cast<std::size_t>(route)];
    return open ? *open : open_channel(route);
  }
  Channel& open_channel(Route route);

  /// Calls `visit` with the channel of a route, or with each that is open, under its lock.
  template <class Visit>
  [[gnu::always_inline]] std::invoke_result_t<Visit, Channel&> on(Route route, Visit visit) {
    Channel& own = channel(route);
    const std::scoped_lock lock(own);
    return visit(own);
  }
  template <class Visit>
  [[gnu::always_inline]] void on_each(Visit visit, const Channel* except = nullptr) {
    for (const auto& channel : channels_) {
      if (!channel || channel.get() == except) continue;
      const std::scoped_lock lock(*channel);
      visit(*channel);
    }
  }

  /// Flushes the requests to `rank` on the other routes. A signal's own route keeps it in order.
  [[gnu::always_inline]] void prepare_signal(Route route, int rank) {
    const Channel& own = channel(route);
    if (channel_count_ > 1) on_each([&](Channel& other) { other.flush(rank); }, &own);
  }

  void pace_update(std::uintptr_t element, std::uint64_t held);
  void submit_before_waiting();
  void notify(const GlobalPtr& counter);

  std::shared_ptr<AreaImpl> area_;
  AreaContext& context_;
  TransferChecks checks_{*area_};
  std::array<std::shared_ptr<Channel>, host_route_count> channels_;  // opened when needed
  unsigned channel_count_ = 0;
  bool holds_back_ = false;
  PutCursor* cursor_ = nullptr;
  Channel* cursor_holder_ = nullptr;  // the only one that may have it open
  bool only_direct_ = true;
  ByteBuffer scratch_;

  /// The latest calls, if those were alike calls of `accumulate_value`.
  struct Streak {
    const BufferBase* buffer = nullptr;
    UpdateCursor::Key key = 0;
    unsigned length = 0;
  } streak_;
  UpdateCursor* update_cursor_ = nullptr;
  std::array<std::shared_ptr<UpdateLog>, host_route_count> logs_;  // by the route of their atomics
  UpdateLog* log_ = nullptr;                                       // the only one that may hold any

  // The latest atomic, to notice a loop that waits by repeating one. These are separate words, as
  // copying them as one array slows each atomic.
  std::uintptr_t last_element_ = 0;
  std::uint64_t last_held_ = 0;
  unsigned updates_ = 0;
  Backoff polling_;
};

}  // namespace transom::detail
