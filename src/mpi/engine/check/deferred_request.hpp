#pragma once

#include "core/copy/copy_plan.hpp"
#include "mpi/area/check/race_detector.hpp"

#include <transom/dma/detail/transfer.hpp>
#include <transom/dma/request.hpp>

#include <memory>
#include <optional>
#include <string>

namespace transom::detail::checking {

/// A request that is held back for as long as the contract allows. Until then its end on this rank
/// is watched: a source must not change, and a destination holds poison.
class Job {
 public:
  struct Arithmetic {
    Scalar scalar;
    Op op;
  };

  /// What the application asked for. With `Verb::put_value` the source is gone after the call.
  struct Order {
    Verb verb;
    Place to;
    Place from;
    CopyPlan plan;
    std::optional<Arithmetic> arithmetic;
  };

  /// A fault of the program's, which is reported once the call in progress has done its work.
  using Fault = std::optional<std::string>;

  /// Throws CheckError if it conflicts with another request.
  Job(Checker& checker, EngineState& engine, const Author& author, const Order& order);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  /// Gives it to the engine. If that is `early`, a get's data is kept from its destination.
  void issue(Fault& fault, bool early);
  /// The target may then tell the application that the source is free, unseen by this job.
  void issue_for_signal(Fault& fault);
  [[nodiscard]] const Request& issued() const noexcept { return issued_; }

  /// Ends the watch of a source, and frees that.
  void free_near_end(Fault& fault);

  /// It must have been issued, and be complete.
  void deliver(Fault& fault);

  void inspect_near_end(Fault& fault) const;

  /// Its claims that a signal ends: all but that on a get's destination.
  void follow(const Checker::Locked& table, ClaimTable::Id flag) const;
  void release_signalled();

  void collect_far_claims(const Checker::Locked& table, std::vector<Claim>& claims) const;
  void unpin() noexcept { pins_ = {}; }

  [[nodiscard]] bool is_get() const noexcept { return order_.verb == Verb::get; }
  [[nodiscard]] bool is_accumulate() const noexcept { return order_.arithmetic.has_value(); }
  [[nodiscard]] bool touches(const CopyPlan::Bounds& own) const noexcept {
    const auto at = [&](End end) {
      return place(end).local && order_.plan.bounds(end).overlaps(own);
    };
    return at(source) || at(destination);
  }
  [[nodiscard]] std::size_t bytes_held() const noexcept { return held_ ? order_.plan.bytes() : 0; }

  bool was_tested = false;

 private:
  [[nodiscard]] End near() const noexcept { return is_get() ? destination : source; }
  [[nodiscard]] const Place& place(End end) const noexcept {
    return end == source ? order_.from : order_.to;
  }
  void inspect_issued_source(Fault& fault) const;
  [[nodiscard]] Request submit();
  [[nodiscard]] std::vector<Claim> claims_of(End end) const;
  [[nodiscard]] std::uint64_t digest() const;
  [[nodiscard]] std::string describe(End end) const;

  Checker& checker_;
  EngineState& engine_;  // until it has been issued
  Author author_;
  Order order_;
  std::array<Pins, 2> pins_;             // by End
  std::array<Checker::Ids, 2> claims_;   // likewise
  std::optional<std::uint64_t> digest_;  // of the near end, while that is watched
  std::unique_ptr<std::byte[]> held_;    // stands in for the near end, packed
  bool is_issued_ = false;
  bool is_signalled_ = false;
  Request issued_;
};

}  // namespace transom::detail::checking
