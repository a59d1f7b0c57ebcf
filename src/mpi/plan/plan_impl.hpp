#pragma once

#include "mpi/area/area_impl.hpp"
#include "mpi/plan/fields.hpp"
#include "mpi/plan/neighbour_exchange.hpp"
#include "mpi/plan/pattern.hpp"

#include <transom/export.hpp>

#include <memory>

namespace transom::detail {
namespace plan {

/// Collective. Finds out whether all ranks are building the same kind of plan.
TRANSOM_EXPORT const Team& begin_building(AreaImpl& area, CallName call, MemorySpace space);

/// Collective. The first step in building a plan.
template <class Layout>
[[nodiscard]] Pattern make_pattern(AreaImpl& area, const Layout& layout, MemorySpace space) {
  constexpr CallName call = std::is_same_v<Layout, Mesh>      ? calls::mesh_halo
                            : std::is_same_v<Layout, BoxPair> ? calls::redistribution
                                                              : calls::grid_halo;
  return make_pattern(begin_building(area, call, space), layout, space);
}

}  // namespace plan

/// The compiled part of a Halo or a Redistribution. It checks each call, and a subclass for the
/// host or the device moves the cells. The Signature of the fields always goes through the host.
class TRANSOM_EXPORT PlanImpl {
 public:
  /// When the caller of `start` will call `finish`. If later, it may have work to overlap.
  enum class Finish : bool { at_once, later };

  PlanImpl(const PlanImpl&) = delete;
  PlanImpl& operator=(const PlanImpl&) = delete;
  virtual ~PlanImpl() = default;

  /// Starts a run of a halo, which is in reverse if it has a reduction.
  void start(std::span<const HaloField> given, std::optional<Op> reduction, Finish when);

  /// Starts a run of a redistribution.
  void start(const TypedView& to, const TypedView& from, Finish when);

  void finish();

  [[nodiscard]] std::size_t cell_bytes() const noexcept { return widest_; }
  [[nodiscard]] std::vector<int> neighbours() const;

 protected:
  /// Collective.
  PlanImpl(std::shared_ptr<AreaImpl> area, plan::Pattern pattern, const HaloOptions& options,
           plan::MemorySpace space);

  /// Throws if the plan cannot reach a field's memory, or cannot be used by this thread now.
  virtual void check_access() = 0;
  virtual void send(Finish finish) = 0;
  virtual void receive() = 0;

  [[nodiscard]] const char* run_name() const noexcept { return pattern_.kind.run.text(); }
  [[nodiscard]] const Team& team() const { return area_->context(run_name()).team; }

  std::shared_ptr<AreaImpl> area_;
  const plan::Pattern pattern_;
  const std::vector<plan::Peer> peers_;  ///< With the most cells that any graph has for each.
  const std::size_t reserved_;  ///< Bytes to reserve for each cell; 0 if none were asked for.
  plan::Fields fields_;
  plan::NeighbourExchange neighbours_;
  std::vector<plan::MessageSizes> sizes_;  ///< Of the host's messages to each peer.

 private:
  enum class Phase : std::uint8_t { idle, started, failed };

  void require(Phase phase, const char* operation) const;
  void begin(Finish when);

  template <class Step>
  void attempt(Step step, Phase next);

  std::size_t widest_;
  Phase phase_ = Phase::idle;
};

}  // namespace transom::detail
