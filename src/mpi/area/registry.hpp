#pragma once

#include "mpi/area/area_impl.hpp"
#include "mpi/comm/finalize_barrier.hpp"
#include "mpi/comm/team.hpp"

#include <transom/export.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace transom::detail {

/// The open areas of this process. It holds each until all its ranks are known to be freeing it, so
/// no destructor of the application's is ever the one that frees a window.
class TRANSOM_EXPORT Registry {
 public:
  /// Never destroyed: a process that exits without `MPI_Finalize` must not wait for the others.
  [[nodiscard]] static Registry& instance();

  /// Collective. Builds a team. Throws InvalidState if MPI is not running, and PeerError if an
  /// older area on the same ranks shows that one of them will never come.
  [[nodiscard]] Team make_team(MPI_Comm comm, std::optional<std::chrono::nanoseconds> timeout);

  /// Collective. Builds an area, after freeing those on the same ranks that all ranks have
  /// released. The last copy of the result releases it on this rank, but the registry keeps it.
  [[nodiscard]] std::shared_ptr<AreaImpl> build(MPI_Comm comm, const WindowAreaOptions& options);

  /// Collective over the area. Frees it, unless that has been done.
  void close(AreaImpl& area);

  /// Stops the progress threads and the hook before `MPI_Finalize`, which makes progress by itself.
  void stop_threads();

 private:
  /// By id, which is an order that all ranks share.
  using Areas = std::map<std::uint64_t, std::shared_ptr<AreaImpl>>;

  Registry() = default;

  /// Has `MPI_Finalize` free the areas that are left.
  void watch_for_finalize();

  /// Whether an area has the ranks of some communicator, by the area's id.
  using Comparisons = std::map<std::uint64_t, bool>;

  /// An area with the ranks of `comm`, or null. All ranks find the same. A wait asks at every turn,
  /// and MPI may take quadratic time to compare, so each area is compared once and noted in
  /// `known`.
  [[nodiscard]] std::shared_ptr<AreaImpl> find_same_ranks(MPI_Comm comm, Comparisons& known);

  /// The group that a new area joins or starts. All ranks find the same.
  [[nodiscard]] AreaImpl::Group group_for(MPI_Comm comm, std::uint64_t area_id);
  [[nodiscard]] std::shared_ptr<const AreaImpl::ApplicationComm> application_comm_for(
      const Team& team, MPI_Comm comm, std::uint64_t group_id, std::uint64_t area_id);
  [[nodiscard]] static std::vector<std::shared_ptr<AreaImpl>> members_of(std::uint64_t group_id);

  [[nodiscard]] Areas take_abandoned(const Team& team);
  void free_abandoned(const Team& team);
  void finalize();

  std::mutex mutex_;
  Areas areas_;
  std::map<std::uint64_t, std::weak_ptr<const AreaImpl::ApplicationComm>>
      application_comms_;  // by group
  FinalizeBarrier finalize_barrier_;
  bool watching_ = false;
  bool finalized_ = false;
};

}  // namespace transom::detail
