#pragma once

#include "mpi/area/area_impl.hpp"
#include "mpi/comm/finalize_barrier.hpp"
#include "mpi/comm/team.hpp"

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace transom::detail {

/// The open areas of this process. It holds each until all its ranks are known to be freeing it, so
/// no destructor of the application's is ever the one that frees a window.
class Registry {
 public:
  /// Never destroyed: a process that exits without `MPI_Finalize` must not wait for the others.
  [[nodiscard]] static Registry& instance();

  /// Collective. Throws InvalidState if MPI is not running, and PeerError if an older area on the
  /// same ranks shows that one of them will never come.
  [[nodiscard]] Team assemble(MPI_Comm comm, std::optional<std::chrono::nanoseconds> timeout);

  /// Collective over the area.
  void add(const std::shared_ptr<AreaImpl>& area);
  void remove(const AreaImpl& area);

  /// See `AreaImpl::group_id`. All ranks find the areas in the same order.
  [[nodiscard]] std::optional<std::uint64_t> find_group_id(MPI_Comm comm);
  [[nodiscard]] std::vector<std::shared_ptr<AreaImpl>> of_group(std::uint64_t group_id);

  /// Collective. Frees the areas on the same ranks as `team` that all of them have let go of.
  void free_abandoned(const Team& team);

  /// For `MPI_Finalize`, which serves by itself. The progress hook stops too.
  void stop_threads();

 private:
  /// By id, which is an order that all ranks share.
  using Areas = std::map<std::uint64_t, std::shared_ptr<AreaImpl>>;

  Registry() = default;

  /// Has `MPI_Finalize` free the areas that are left.
  void watch_for_finalize();
  /// An area with the ranks of `comm`, or null. All ranks find the same.
  [[nodiscard]] std::shared_ptr<AreaImpl> find_alike(MPI_Comm comm);
  [[nodiscard]] Areas take_abandoned(const Team& team);
  void finalize();

  std::mutex mutex_;
  Areas areas_;
  FinalizeBarrier finalize_barrier_;
  bool watching_ = false;
  bool finalized_ = false;
};

}  // namespace transom::detail
