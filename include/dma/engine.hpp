#pragma once

#include <transom/area/distributed_array.hpp>
#include <transom/area/signal.hpp>
#include <transom/area/window_area.hpp>
#include <transom/dma/detail/operands.hpp>
#include <transom/dma/detail/progress.hpp>
#include <transom/dma/detail/request_cursor.hpp>
#include <transom/dma/detail/transfer.hpp>
#include <transom/dma/op.hpp>
#include <transom/dma/request.hpp>
#include <transom/export.hpp>
#include <transom/layout/detail/copy_bytes.hpp>

#include <mpi.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace transom {

namespace detail {
class DistributedTransfer;
class EngineImpl;
struct PlannedTransfer;
namespace checking {
class CheckedEngine;
}
}  // namespace detail

/// Issues puts, gets and atomics on the buffers of one area, as asynchronous requests.
///
/// Each side of a copy is a view, a selection, a buffer or a contiguous range, and the destination
/// comes first. Both sides have the same element type. They have the same extents, or one is
/// one-dimensional and has the same count. They may overlap. A copy that does not fit throws
/// InvalidArgument before it moves any data.
///
/// Requests complete in any order. Your own memory must outlive the requests on it, but the area's
/// buffers need not. Transom uses bounded memory, so any request may block as a wait does. A call
/// that throws first waits until no request uses your memory, unless it throws Timeout or MpiError.
/// Where other code may throw, declare an engine after the memory, so that its destructor waits
/// before the memory is freed.
///
/// Only one thread at a time may use an engine, but engines in different threads may share an area.
/// Leave each `where` at its default. The checked mode uses it to say which call it means.
class TRANSOM_EXPORT Engine {
  using CallSite = detail::CallSite;

 public:
  /// Not collective, and cheap. The engine keeps `area` alive.
  explicit Engine(const WindowArea& area);

  Engine(Engine&& other) noexcept;
  Engine& operator=(Engine&& other) noexcept;

  /// Waits until no request touches this rank's memory. It does not wait for puts to arrive; the
  /// next fence on the area completes them.
  ~Engine();

  /// Copies `from`, which is on this rank, into `to`, which is on any rank.
  template <detail::Operand To, detail::Operand From>
  [[gnu::always_inline]] Request put(To&& to, From&& from, CallSite where = CallSite::here()) {
    return copy(detail::put_mode, detail::operand(std::forward<To>(to)),
                detail::operand(std::forward<From>(from)), where);
  }

  /// A put, followed by a `notify` of the rank that owns `to`.
  template <detail::Operand To, detail::Operand From>
  [[gnu::always_inline]] Request put(To&& to, From&& from, const Signal& arrived,
                                     CallSite where = CallSite::here()) {
    return copy_and_notify(detail::put_mode, detail::operand(std::forward<To>(to)),
                           detail::operand(std::forward<From>(from)), arrived, where);
  }

  /// Copies `from`, which is on this rank, into a part of a DistributedArray.
  template <Element T, detail::Operand From>
  Request put(const DistributedPart<T>& to, From&& from, CallSite where = CallSite::here()) {
    detail::require_copyable<T, detail::OperandElement<From>>();
    return submit(detail::put_mode, to, std::forward<From>(from), where);
  }

  /// Puts `value` into `to`, which has one element. The request keeps a copy of the value.
  template <detail::Operand To>
  [[gnu::always_inline]] Request put_value(To&& to, const detail::OperandElement<To>& value,
                                           CallSite where = CallSite::here()) {
    return copy(detail::put_value_mode, detail::operand(std::forward<To>(to)),
                detail::view_of_value(value), where);
  }

  /// A `put_value`, followed by a `notify` of the rank that owns `to`.
  template <detail::Operand To>
  [[gnu::always_inline]] Request put_value(To&& to, const detail::OperandElement<To>& value,
                                           const Signal& arrived,
                                           CallSite where = CallSite::here()) {
    return copy_and_notify(detail::put_value_mode, detail::operand(std::forward<To>(to)),
                           detail::view_of_value(value), arrived, where);
  }

  /// Copies `from`, which is on any rank, into `to`, which is on this rank.
  template <detail::Operand To, detail::Operand From>
  [[gnu::always_inline]] Request get(To&& to, From&& from, CallSite where = CallSite::here()) {
    return copy(detail::get_mode, detail::operand(std::forward<To>(to)),
                detail::operand(std::forward<From>(from)), where);
  }

  /// Copies a part of a DistributedArray into `to`, which is on this rank.
  template <detail::Operand To, Element T>
  Request get(To&& to, const DistributedPart<T>& from, CallSite where = CallSite::here()) {
    detail::require_copyable<detail::OperandElement<To>, T>();
    return submit(detail::get_mode, from, std::forward<To>(to), where);
  }

  /// Adds 1 to `signal` on `rank`, after all this engine's earlier requests to that rank.
  void notify(int rank, const Signal& signal);

  /// Returns once this rank's counter is at least `count`. The data that preceded those signals is
  /// then visible. Throws PeerError once it is certain that the signals will never come.
  void wait(const Signal& signal, std::uint64_t count);

  /// Whether `wait(signal, count)` would return at once. Makes progress.
  [[nodiscard]] bool test(const Signal& signal, std::uint64_t count);

  /// Returns once all this engine's requests are complete.
  void flush() {
    if (!only_direct_ || !area_base_->open) return flush_transports();
    detail::make_progress();
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

  /// Returns once all this engine's requests to `rank` are complete. It waits for no other rank.
  void flush(int rank);

  /// Completes the earlier requests of every engine of the area, on every rank, and makes all
  /// earlier stores and puts visible to later loads and requests. A collective of the area; on one
  /// node it calls no MPI collective.
  void fence();

  /// Sends this engine's batched requests, and processes other ranks' requests once. Call it now
  /// and then in a loop that computes or polls for a long time.
  void progress();

  /// An `MPI_Wait` that first sends this engine's batched requests, and yields the core.
  MPI_Status wait(MPI_Request& request);

  /// Combines `from`, which is on this rank, into `to`, which is in a buffer on any rank. Each
  /// element's update is atomic with respect to all other atomics, but not to puts or stores. An
  /// element that a selection names several times gets all its values.
  template <detail::Operand To, detail::Operand From>
  Request accumulate(To&& to, From&& from, Op op, CallSite where = CallSite::here()) {
    const auto mode = detail::accumulate_mode<detail::OperandElement<To>>("accumulate", false, op);
    return submit(detail::make_transfer(mode, detail::operand(std::forward<To>(to)),
                                        detail::operand(std::forward<From>(from))),
                  where);
  }

  /// An accumulate, followed by a `notify` of the rank that owns `to`.
  template <detail::Operand To, detail::Operand From>
  Request accumulate(To&& to, From&& from, Op op, const Signal& arrived,
                     CallSite where = CallSite::here()) {
    const auto mode = detail::accumulate_mode<detail::OperandElement<To>>("accumulate", false, op);
    return submit(detail::make_transfer(mode, detail::operand(std::forward<To>(to)),
                                        detail::operand(std::forward<From>(from)), &arrived),
                  where);
  }

  /// Combines `from`, which is on this rank, into a part of a DistributedArray.
  template <Element T, detail::Operand From>
  Request accumulate(const DistributedPart<T>& to, From&& from, Op op,
                     CallSite where = CallSite::here()) {
    detail::require_copyable<T, detail::OperandElement<From>>();
    return submit(detail::accumulate_mode<T>("accumulate", false, op), to, std::forward<From>(from),
                  where);
  }

  /// Combines `value` into `to`, which has one element. The request keeps a copy of the value. A
  /// stream of these calls on one buffer, with one operation, is collected and sorted by rank.
  template <detail::Operand To>
  [[gnu::always_inline]] Request accumulate_value(To&& to, const detail::OperandElement<To>& value,
                                                  Op op, CallSite where = CallSite::here()) {
    return accumulate_one(detail::operand(std::forward<To>(to)), value, op, where);
  }

  /// An `accumulate_value`, followed by a `notify` of the rank that owns `to`.
  template <detail::Operand To>
  Request accumulate_value(To&& to, const detail::OperandElement<To>& value, Op op,
                           const Signal& arrived, CallSite where = CallSite::here()) {
    return submit(detail::make_transfer(value_mode<detail::OperandElement<To>>(op),
                                        detail::operand(std::forward<To>(to)),
                                        detail::view_of_value(value), &arrived),
                  where);
  }

  /// Combines `value` over all ranks. A collective of the area, which completes no request. All
  /// ranks get the same bits, and so does every run that places the ranks on nodes in the same way.
  template <detail::Accumulable T>
  [[nodiscard]] T all_reduce(T value, Op op, CallSite where = CallSite::here()) {
    all_reduce(std::span(&value, 1), op, where);
    return value;
  }

  /// The same for each element of `values`, in place. If the ranks give different counts, types or
  /// operations, all throw InvalidArgument, and no element has changed.
  template <detail::Operand Values>
  void all_reduce(Values&& values, Op op, CallSite where = CallSite::here()) {
    using T = detail::OperandElement<Values>;
    static_assert(!std::is_const_v<T>, "all_reduce works in place, so its values cannot be const");
    reduce(detail::Access::descriptor(detail::operand(std::forward<Values>(values))),
           detail::accumulate_mode<T>("all_reduce", false, op).operation, where);
  }

  /// Atomically adds `value` to the one element of `target`, and returns what it held. Blocks.
  template <detail::Operand To, class T = detail::OperandElement<To>>
  T fetch_add(To&& target, std::type_identity_t<T> value, CallSite where = CallSite::here()) {
    return update<T>(transom::view(std::forward<To>(target)), value, std::nullopt, where);
  }

  /// Atomically stores `desired` if the one element of `target` holds `expected`, and returns what
  /// it held. Blocks.
  template <detail::Operand To, class T = detail::OperandElement<To>>
  T compare_exchange(To&& target, std::type_identity_t<T> expected, std::type_identity_t<T> desired,
                     CallSite where = CallSite::here()) {
    return update<T>(transom::view(std::forward<To>(target)), desired,
                     static_cast<std::uint64_t>(expected), where);
  }

 private:
  friend detail::Access;
  friend detail::Untyped;
  friend detail::DistributedTransfer;
  using TransferKind = detail::TransferKind;
  using TransferMode = detail::TransferMode;

  [[nodiscard]] const detail::EngineImpl& inside() const;

  [[nodiscard, gnu::always_inline]] bool is_direct(const detail::GlobalPtr& ptr) const noexcept {
    // Without the hint, compilers guess that two pointers differ. With a stronger one, they would
    // treat the inline path of the other routes as cold.
    return __builtin_expect_with_probability(ptr.direct == area_base_, true, 0.6) &&
           __builtin_expect(area_base_->open, true);
  }

  [[nodiscard, gnu::always_inline]] bool is_local(const detail::GlobalPtr& ptr) const noexcept {
    return __builtin_expect(ptr.local && (ptr.direct == nullptr || ptr.direct == area_base_), true);
  }

  /// Whether it is in a buffer of this area that loads and stores do not reach.
  [[nodiscard]] bool is_remote(const detail::GlobalPtr& ptr) const noexcept {
    return ptr.direct == nullptr && ptr.buffer != nullptr && ptr.buffer->area_base == area_base_;
  }

  /// The data of a put that is a few contiguous bytes from this rank to a remote buffer. It is
  /// empty for any other put.
  template <class To, class From>
  [[nodiscard, gnu::always_inline]] std::span<const std::byte> small_put_data(
      const To& to, const From& from) const noexcept {
    const detail::GlobalPtr& read = detail::Access::inside(from);
    const std::size_t bytes = to.size() * sizeof(typename To::element_type);
    const bool is_small = is_remote(detail::Access::inside(to)) && is_local(read) &&
                          detail::are_matching_runs(to, from) && bytes <= detail::small_put_bytes;
    return {detail::to_pointer(read.address), is_small ? bytes : 0};
  }

  /// The inline path of the shared route: a contiguous copy by loads and stores.
  template <class To, class From>
  [[gnu::always_inline]] bool copy_directly(TransferKind kind, const To& to,
                                            const From& from) const noexcept {
    const detail::GlobalPtr& written = detail::Access::inside(to);
    const detail::GlobalPtr& read = detail::Access::inside(from);
    const bool gets = kind == TransferKind::get;
    if (is_direct(gets ? read : written) &&
        __builtin_expect(is_local(gets ? written : read) && detail::are_matching_runs(to, from),
                         true)) {
      detail::move_elements<sizeof(typename To::element_type)>(
          detail::to_pointer(written.address), detail::to_pointer(read.address), to.size());
      return true;
    }
    return false;
  }

  /// The inline path of the other routes: appends a put of one element to the open batch.
  template <class To, class From>
  [[gnu::always_inline]] bool append_at_cursor(const To& to, const From& from) noexcept {
    using Bytes = std::span<const std::byte, sizeof(typename To::element_type)>;
    const detail::GlobalPtr& read = detail::Access::inside(from);
    return __builtin_expect(to.size() == 1, true) && detail::are_matching_runs(to, from) &&
           is_local(read) &&
           cursor_.append(detail::Access::inside(to),
                          Bytes(detail::to_pointer(read.address), Bytes::extent));
  }

  template <class To, class From>
  [[gnu::always_inline]] Request copy(const TransferMode& mode, const To& to, const From& from,
                                      CallSite where) {
    // The caller of a get may be polling for a peer's put.
    if (mode.kind == TransferKind::get) detail::make_progress();
    if (copy_directly(mode.kind, to, from)) return {};
    if (mode.kind == TransferKind::put && append_at_cursor(to, from)) return cursor_.request();
    return copy_by_route(mode, detail::spill(to), detail::spill(from), nullptr, where.file,
                         where.line);
  }

  template <class To, class From>
  [[gnu::always_inline]] Request copy_and_notify(const TransferMode& mode, const To& to,
                                                 const From& from, const Signal& signal,
                                                 CallSite where) {
    const detail::SignalRef& ref = detail::Access::inside(signal);
    if (ref.counters && ref.counters->area_base == area_base_) {
      const detail::GlobalPtr& written = detail::Access::inside(to);
      if (only_direct_ && copy_directly(TransferKind::put, to, from)) {
        detail::increment(ref.ptr(written.rank).address);
        detail::make_progress();
        return {};
      }
      if (const std::span data = small_put_data(to, from); !data.empty())
        return put_small_and_notify(detail::copy_by_fields(written), data, ref, mode.name);
    }
    return copy_by_route(mode, detail::spill(to), detail::spill(from), &signal, where.file,
                         where.line);
  }

  /// Given a whole CallSite, GCC would build that on the inline paths too.
  template <class To, class From>
  [[gnu::noinline]] Request copy_by_route(const TransferMode& mode, const To& to, const From& from,
                                          const Signal* signal, const char* file, int line) {
    if (mode.kind == TransferKind::put && signal == nullptr) {
      if (const std::span data = small_put_data(to, from); !data.empty())
        return put_small(detail::Access::inside(to), data, mode.name);
    }
    return submit(detail::make_transfer(mode, to, from, signal), CallSite(file, line));
  }

  template <class T>
  [[nodiscard]] static constexpr TransferMode value_mode(Op op) noexcept {
    return detail::accumulate_mode<T>("accumulate_value", true, op);
  }

  template <class To, class T>
  [[gnu::always_inline]] Request accumulate_one(const To& to, const T& value, Op op,
                                                CallSite where) {
    const detail::GlobalPtr& target = detail::Access::inside(to);
    if (detail::are_matching_runs(to, detail::view_of_value(value)) &&
        updates_.append(target, value, value_mode<T>(op).operation)) [[likely]] {
      return detail::Access::make<Request>(updates_.request(), target.rank);
    }
    return accumulate_by_route(detail::spill(to), value, op, where.file, where.line);
  }

  template <class To, class T>
  [[gnu::noinline]] Request accumulate_by_route(const To& to, T value, Op op, const char* file,
                                                int line) {
    return submit_update(detail::make_transfer(value_mode<T>(op), to, detail::view_of_value(value)),
                         CallSite(file, line));
  }

  template <class T, class Local>
  Request submit(const TransferMode& mode, const DistributedPart<T>& part, Local&& local,
                 CallSite where) {
    return submit(mode, detail::Access::inside(part),
                  detail::Access::descriptor(detail::operand(std::forward<Local>(local))), where);
  }

  template <class T, std::size_t N>
  T update(const View<T, N>& target, T operand, std::optional<std::uint64_t> expected,
           CallSite where) {
    constexpr bool is_integer = detail::AtomicInteger<T>;  // spares the concept's notes
    static_assert(
        is_integer,
        "fetch_add and compare_exchange take only integers of 4 or 8 bytes that are not const");
    return static_cast<T>(fetch_and_update(
        detail::Access::inside(target), target.size(),
        {detail::data_type_of<T>(), static_cast<std::uint64_t>(operand), expected}, where));
  }

  Request submit(const detail::Transfer& transfer, CallSite where);
  Request submit(const TransferMode& mode, const detail::PartDescriptor& part,
                 const detail::ViewDescriptor& local, CallSite where);
  Request submit_update(const detail::Transfer& transfer, CallSite where);
  void reduce(const detail::ViewDescriptor& values, detail::Operation operation, CallSite where);

  // These three are for the parts of a DistributedTransfer. `check` takes a transfer of nothing,
  // and runs `more` checks where an error first waits for the earlier requests.
  void check(const detail::Transfer& transfer, CallSite where, const std::function<void()>& more);
  Request submit(const detail::PlannedTransfer& transfer, CallSite where);
  Request join(std::vector<Request> parts);

  Request put_small(const detail::GlobalPtr& to, std::span<const std::byte> data, const char* call);
  Request put_small_and_notify(const detail::GlobalPtr& to, std::span<const std::byte> data,
                               const detail::SignalRef& signal, const char* call);
  std::uint64_t fetch_and_update(const detail::GlobalPtr& target, std::size_t count,
                                 const detail::AtomicOp& how, CallSite where);
  void flush_transports();
  void lend_cursor() noexcept;

  /// Calls `body` with the EngineImpl, or in the checked mode with the CheckedEngine.
  template <class Body>
  auto dispatch(const detail::CallInfo& call, Body body);

  /// Like `dispatch`, for a call that may issue requests. Updates `cursor_` and `only_direct_`.
  template <class Describe, class Issue>
  auto with_state(const detail::CallInfo& call, Describe describe, Issue issue);

  const detail::AreaBase* area_base_;  // a dummy that matches no view, to disable the inline paths
  detail::PutCursor cursor_;           // here, and not in `state_`, to spare each put a load
  detail::UpdateCursor updates_;
  bool only_direct_ = true;  // all requests were direct, so a signal need not wait for any
  std::unique_ptr<detail::EngineImpl> state_;
  std::shared_ptr<detail::checking::CheckedEngine> checked_;  // wraps `state_`, in checked mode
};

}  // namespace transom
