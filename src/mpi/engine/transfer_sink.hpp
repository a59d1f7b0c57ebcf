#pragma once

#include "mpi/engine/transfer_checks.hpp"

#include <transom/dma/request.hpp>

#include <array>

namespace transom::detail {

/// Whether this process reaches `ptr` by loads and stores.
[[nodiscard]] inline bool is_mapped(const GlobalPtr& ptr) noexcept {
  return ptr.local || ptr.direct != nullptr;
}

/// A transfer that has passed all checks, with its views reduced to a plan.
struct PlannedTransfer {
  /// The transfer must have passed TransferChecks. Throws as `plan_of` does.
  [[nodiscard]] static PlannedTransfer of(const Transfer& transfer) {
    return {transfer.mode,
            {transfer.to.ptr, transfer.from.ptr},
            plan_of(transfer, is_mapped(transfer.remote().ptr))};
  }

  [[nodiscard]] bool is_get() const noexcept { return mode.kind == TransferKind::get; }
  [[nodiscard]] Side local() const noexcept { return is_get() ? destination : source; }
  [[nodiscard]] Side remote() const noexcept { return opposite(local()); }

  TransferMode mode;
  std::array<GlobalPtr, 2> sides;  ///< By Side.
  CopyPlan plan;
};

/// All that a deferred request needs of its engine.
class TransferSink {
 public:
  virtual Request start(const PlannedTransfer& transfer) = 0;

 protected:
  ~TransferSink() = default;
};

}  // namespace transom::detail
