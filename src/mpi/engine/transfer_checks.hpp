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
  [[nodiscard]] int check(const Transfer& transfer) const;

  /// Requires plain memory, or a buffer of one of the engine's areas.
  void check_reachable(const char* call, const GlobalPtr& ptr) const;

  /// The same for the target of an atomic, which must be in a buffer.
  void check_atomic_target(const char* call, const GlobalPtr& ptr) const;

  /// Requires a signal of the engine's area, and a valid rank.
  const SignalRef& check_signal(const char* call, const Signal& signal, int rank) const;

 private:
  const CollectiveArea& host_;
  const CollectiveArea* device_;
};

/// The size of a transfer whose sides match and are each one run of bytes. Otherwise 0.
[[nodiscard]] inline std::size_t contiguous_bytes(const Transfer& transfer) noexcept {
  const ViewDescriptor& to = transfer.to;
  const ViewDescriptor& from = transfer.from;
  const auto is_run = [](const ViewDescriptor& side) {
    return !side.indices && (side.dimensions == 1 ? side.strides[0] == 1 || side.extents[0] == 1
                                                  : is_contiguous(side));
  };
  const bool match = to.dimensions == 1 || from.dimensions == 1
                         ? to.size() == from.size()
                         : std::ranges::equal(to.shape(), from.shape());
  return match && is_run(to) && is_run(from) ? to.size() * to.element_size : 0;
}

/// Throws InvalidArgument if the shapes differ, or an index is out of range. The loops follow the
/// memory order of the destination, or of a remote side that this process cannot address.
[[nodiscard]] TRANSOM_EXPORT CopyPlan plan_of(const Transfer& transfer, bool is_remote_mapped);

}  // namespace transom::detail
