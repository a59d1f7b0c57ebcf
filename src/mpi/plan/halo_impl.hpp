#pragma once

#include "mpi/area/area_impl.hpp"
#include "mpi/plan/comm_graph.hpp"
#include "mpi/plan/fields.hpp"
#include "mpi/plan/neighbour_exchange.hpp"

#include <transom/export.hpp>

#include <memory>

namespace transom::detail {
namespace halo {

/// Where the cells travel. The Signature of the fields always goes through the host.
enum class MemorySpace : bool { host, device };

/// Collective. The first step in building a halo, which finds out whether all ranks are in it.
[[nodiscard]] TRANSOM_EXPORT CommGraph plan(AreaImpl& area, MemorySpace space,
                                            const GridDescriptor& grid);
[[nodiscard]] TRANSOM_EXPORT CommGraph plan(AreaImpl& area, MemorySpace space, const Mesh& mesh);

}  // namespace halo

/// The compiled part of a Halo. It checks each call, and a subclass for the host or the device
/// moves the cells.
class TRANSOM_EXPORT HaloImpl {
 public:
  HaloImpl(const HaloImpl&) = delete;
  HaloImpl& operator=(const HaloImpl&) = delete;
  virtual ~HaloImpl() = default;

  void start(std::span<const HaloField> given);
  void finish();

  [[nodiscard]] std::size_t cell_bytes() const noexcept { return widest_; }

 protected:
  /// Collective.
  HaloImpl(std::shared_ptr<AreaImpl> area, halo::CommGraph graph, const HaloOptions& options,
           halo::MemorySpace space);

  /// Throws if the halo cannot reach a field's memory, or cannot be used by this thread now.
  virtual void check_access() = 0;
  virtual void send() = 0;
  virtual void receive() = 0;

  std::shared_ptr<AreaImpl> area_;
  const halo::CommGraph graph_;
  const std::size_t reserved_;  ///< Bytes to reserve for each cell; 0 if none were asked for.
  halo::Fields fields_;
  halo::NeighbourExchange neighbours_;

 private:
  enum class Phase : std::uint8_t { idle, started, failed };

  void require(Phase phase, const char* operation) const;
  void attempt(void (HaloImpl::*step)(), Phase next);

  std::size_t widest_;
  Phase phase_ = Phase::idle;
};

}  // namespace transom::detail
