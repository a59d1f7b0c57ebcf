#pragma once

#include "mpi/area/check/race_detector.hpp"
#include "mpi/engine/transfer_sink.hpp"

#include <transom/dma/request.hpp>

#include <memory>
#include <optional>
#include <string>

namespace transom::detail::checking {

/// What one side of a plan does to the memory that `ptr` is in.
[[nodiscard]] std::vector<MemoryAccess> accesses_of(const RaceDetector& detector,
                                                    const CopyPlan& plan, Side side,
                                                    const GlobalPtr& ptr, AccessMode mode,
                                                    const Caller& caller);

/// A request that is held back for as long as the contract allows. Until then its local side is
/// watched: a source must not change, and a destination holds poison.
class DeferredRequest {
 public:
  /// A misuse by the application, which is reported once the current call has done its work.
  using Fault = std::optional<std::string>;

  /// Throws CheckError if it conflicts with another request.
  DeferredRequest(RaceDetector& detector, TransferSink& sink, const Caller& caller,
                  const PlannedTransfer& transfer);
  DeferredRequest(const DeferredRequest&) = delete;
  DeferredRequest& operator=(const DeferredRequest&) = delete;
  ~DeferredRequest();

  /// Starts the transfer. If that is `early`, a get reads into a temporary until `deliver`.
  void issue(Fault& fault, bool early);

  /// Issues it ahead of a signal. Later calls do not check the source, as the target may have told
  /// the application by other means that the source is free.
  void issue_for_signal(Fault& fault);
  [[nodiscard]] const Request& issued() const noexcept { return issued_; }

  /// Lets the application reuse the source, by waiting for the engine or by copying the data.
  void free_local_side(Fault& fault);

  /// Copies an early get's data to its destination. The request must be issued and complete.
  void deliver(Fault& fault);

  /// Sets `fault` if the local side has changed while it was watched.
  void check_local_side(Fault& fault) const;

  /// These are for the accesses that a signal ends, which are all but a get's destination.
  void link_to_signal(const RaceDetector::Locked& table, AccessTable::Id signal) const;
  void release_signalled();

  void collect_remote_accesses(const RaceDetector::Locked& table,
                               std::vector<MemoryAccess>& accesses) const;
  void release_buffers() noexcept { refs_ = {}; }

  [[nodiscard]] bool is_get() const noexcept { return transfer_.is_get(); }
  [[nodiscard]] bool is_accumulate() const noexcept {
    return !transfer_.mode.operation.is_replace();
  }
  [[nodiscard]] bool touches(const CopyPlan::Bounds& own) const noexcept {
    const auto at = [&](Side side) {
      return ptr(side).local && transfer_.plan.bounds(side).overlaps(own);
    };
    return at(source) || at(destination);
  }
  [[nodiscard]] std::size_t bytes_held() const noexcept {
    return (held_ ? transfer_.plan.bytes() : 0) + indices_[destination].size() +
           indices_[source].size();
  }

  bool was_tested = false;

 private:
  [[nodiscard]] Side local() const noexcept { return transfer_.local(); }
  [[nodiscard]] const GlobalPtr& ptr(Side side) const noexcept { return transfer_.sides[side]; }
  void check_issued_source(Fault& fault) const;
  [[nodiscard]] Request submit();
  [[nodiscard]] std::vector<MemoryAccess> accesses_of(Side side) const;
  [[nodiscard]] std::string describe(Side side) const;

  RaceDetector& detector_;
  TransferSink& sink_;  // until it has been issued
  Caller caller_;
  PlannedTransfer transfer_;
  std::array<std::vector<std::byte>, 2> indices_;  // by Side: the lists that the plan uses
  std::array<BufferRefs, 2> refs_;                 // likewise
  std::array<RaceDetector::Ids, 2> accesses_;      // likewise
  std::optional<std::uint64_t> digest_;            // of the local side, while it is watched
  std::unique_ptr<std::byte[]> held_;              // a packed stand-in for the local side
  bool is_issued_ = false;
  bool is_signalled_ = false;
  Request issued_;
};

}  // namespace transom::detail::checking
