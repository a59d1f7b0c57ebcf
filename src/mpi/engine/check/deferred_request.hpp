#pragma once

#include "mpi/area/check/race_detector.hpp"
#include "mpi/engine/transfer_sink.hpp"

#include <transom/dma/request.hpp>

#include <memory>
#include <optional>
#include <string>

namespace transom::detail::checking {

/// A request that is held back for as long as the contract allows. Until then its end on this rank
/// is watched: a source must not change, and a destination holds poison.
class DeferredRequest {
 public:
  /// A fault of the program's, which is reported once the call in progress has done its work.
  using Fault = std::optional<std::string>;

  /// Throws CheckError if it conflicts with another request.
  DeferredRequest(RaceDetector& detector, TransferSink& sink, const Caller& caller,
                  const PlannedTransfer& transfer);
  DeferredRequest(const DeferredRequest&) = delete;
  DeferredRequest& operator=(const DeferredRequest&) = delete;
  ~DeferredRequest();

  /// Gives it to the engine. If that is `early`, a get's data is kept from its destination.
  void issue(Fault& fault, bool early);
  /// The target may then tell the application that the source is free, unseen by this job.
  void issue_for_signal(Fault& fault);
  [[nodiscard]] const Request& issued() const noexcept { return issued_; }

  /// Ends the watch of a source, and frees that.
  void free_local_side(Fault& fault);

  /// It must have been issued, and be complete.
  void deliver(Fault& fault);

  void check_local_side(Fault& fault) const;

  /// Its claims that a signal ends: all but that on a get's destination.
  void follow(const RaceDetector::Locked& table, AccessTable::Id flag) const;
  void release_signalled();

  void collect_remote_accesses(const RaceDetector::Locked& table,
                               std::vector<MemoryAccess>& accesses) const;
  void drop_refs() noexcept { refs_ = {}; }

  [[nodiscard]] bool is_get() const noexcept { return transfer_.is_get(); }
  [[nodiscard]] bool is_accumulate() const noexcept {
    return !transfer_.mode.operation.is_replace();
  }
  [[nodiscard]] bool touches(const CopyPlan::Bounds& own) const noexcept {
    const auto at = [&](Side end) {
      return ptr(end).local && transfer_.plan.bounds(end).overlaps(own);
    };
    return at(source) || at(destination);
  }
  [[nodiscard]] std::size_t bytes_held() const noexcept {
    return held_ ? transfer_.plan.bytes() : 0;
  }

  bool was_tested = false;

 private:
  [[nodiscard]] Side local() const noexcept { return transfer_.local(); }
  [[nodiscard]] const GlobalPtr& ptr(Side end) const noexcept { return transfer_.sides[end]; }
  void inspect_issued_source(Fault& fault) const;
  [[nodiscard]] Request submit();
  [[nodiscard]] std::vector<MemoryAccess> accesses_of(Side end) const;
  [[nodiscard]] std::uint64_t digest() const;
  [[nodiscard]] std::string describe(Side end) const;

  RaceDetector& detector_;
  TransferSink& sink_;  // until it has been issued
  Caller caller_;
  PlannedTransfer transfer_;
  std::array<BufferRefs, 2> refs_;             // by Side
  std::array<RaceDetector::Ids, 2> accesses_;  // likewise
  std::optional<std::uint64_t> digest_;        // of the near end, while that is watched
  std::unique_ptr<std::byte[]> held_;          // stands in for the near end, packed
  bool is_issued_ = false;
  bool is_signalled_ = false;
  Request issued_;
};

}  // namespace transom::detail::checking
