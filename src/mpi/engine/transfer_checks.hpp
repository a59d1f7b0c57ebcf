#pragma once

#include "core/copy/copy_plan.hpp"
#include "mpi/area/collective_area.hpp"

#include <transom/area/signal.hpp>
#include <transom/dma/detail/transfer.hpp>
#include <transom/export.hpp>
#include <transom/layout/detail/checks.hpp>

namespace transom::detail {

/// The checks on the arguments of every engine's requests. All throw InvalidArgument, naming the
/// call. Shapes and indices are left to `plan_of`.
class TRANSOM_EXPORT TransferChecks {
 public:
  /// A stream engine has a `device` area too, and takes only that area's signals.
  explicit TransferChecks(const CollectiveArea& host,
                          const CollectiveArea* device = nullptr) noexcept
      : host_(host), device_(device) {}

  /// Returns the rank that the remote side is on.
  [[nodiscard]] int check(const Transfer& transfer) const {
    const char* const call = transfer.mode.name;
    check_local(call, transfer.is_get() ? "destination" : "source", transfer.local().ptr);

    const GlobalPtr& remote = transfer.remote().ptr;
    if (transfer.mode.operation.is_replace()) {
      check_reachable(call, remote);
    } else {
      check_atomic_target(call, remote);
      check_operation(call, transfer.mode.operation, transfer.to.element_size);
    }
    if (device_ != nullptr && transfer.remote().indices && !remote.local) throw_far_list(transfer);
    const int rank = remote.buffer != nullptr ? remote.rank : host_.rank;
    if (transfer.signal != nullptr) check_signal(call, *transfer.signal, rank);
    return rank;
  }

  /// Requires an operation that elements of that size have.
  static void check_operation(const char* call, Operation operation, std::size_t element_size) {
    if (!operation.applies_to(element_size)) throw_bad_operation(call, operation);
  }

  /// Requires memory of this rank that the engine can reach, for the `side` of that name.
  void check_local(const char* call, const char* side, const GlobalPtr& local) const {
    if (!local.local || !is_on_host(local)) check_unusual_local(call, side, local);
  }

  /// The same for the one operand of a call that works in place.
  void check_in_place(const char* call, const GlobalPtr& ptr) const {
    if (!ptr.local) throw_not_local(call, ptr.buffer, ptr.rank);
    check_local(call, "view", ptr);
  }

  /// Requires plain memory, or a buffer of one of the engine's areas.
  void check_reachable(const char* call, const GlobalPtr& ptr) const {
    if (!is_on_host(ptr)) check_elsewhere(call, ptr);
  }

  /// The same for the target of an atomic, which must be in a buffer.
  void check_atomic_target(const char* call, const GlobalPtr& ptr) const {
    check_reachable(call, ptr);
    if (ptr.buffer == nullptr) throw_no_buffer(call);
  }

  /// Requires a signal of the engine's area, and a valid rank.
  const SignalRef& check_signal(const char* call, const Signal& signal, int rank) const {
    const SignalRef& ref = Access::inside(signal);
    if (!ref.counters || ref.counters->area_base != &signal_area()) throw_bad_signal(call, ref);
    host_.check_rank(call, rank);
    return ref;
  }

 private:
  /// The common case: the application's host memory, or a buffer of the host area.
  [[nodiscard]] bool is_on_host(const GlobalPtr& ptr) const noexcept {
    return ptr.buffer != nullptr ? ptr.buffer->area_base == &host_ : ptr.direct == nullptr;
  }

  [[nodiscard]] const AreaBase& signal_area() const noexcept {
    return device_ != nullptr ? *device_ : host_;
  }

  void check_unusual_local(const char* call, const char* side, const GlobalPtr& local) const;
  void check_elsewhere(const char* call, const GlobalPtr& ptr) const;
  [[noreturn]] static void throw_bad_operation(const char* call, Operation operation);
  [[noreturn]] static void throw_far_list(const Transfer& transfer);
  [[noreturn]] static void throw_no_buffer(const char* call);
  [[noreturn]] void throw_bad_signal(const char* call, const SignalRef& ref) const;
  const CollectiveArea& host_;
  const CollectiveArea* device_;
};

/// The size of a transfer whose sides match and are each one run of bytes. Otherwise 0.
[[nodiscard]] inline std::size_t contiguous_bytes(const Transfer& transfer) noexcept {
  const ViewDescriptor& to = transfer.to;
  const ViewDescriptor& from = transfer.from;
  const auto is_run = [](const ViewDescriptor& side) {
    return !side.indices &&
           (side.dimensions == 1 ? static_cast<std::size_t>(side.strides[0]) == side.element_size ||
                                       side.extents[0] == 1
                                 : is_contiguous(side));
  };
  return shapes_match(to, from) && is_run(to) && is_run(from) ? to.size() * to.element_size : 0;
}

/// Throws InvalidArgument if the shapes differ, or an index is out of range. The loops follow the
/// memory order of the destination, or of a remote side that this process cannot address.
[[nodiscard]] TRANSOM_EXPORT CopyPlan plan_of(const Transfer& transfer, bool is_remote_mapped);

}  // namespace transom::detail
