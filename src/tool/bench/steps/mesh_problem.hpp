#pragma once

#include "tool/bench/harness/workload.hpp"

#include <cstdint>
#include <vector>

namespace transom::bench {

/// A mesh on a ring of ranks. A sixteenth of each rank's cells, in random order, are ghosts on its
/// neighbours. A field holds the owned cells, and then the ghosts of one peer after another.
struct MeshProblem {
  /// With `ranges`, each rank owns consecutive indices. Otherwise they are spread over all.
  enum class Numbering : bool { ranges, scattered };

  MeshProblem(const Fixture& fixture, std::size_t owned_cells, Numbering how);

  /// The global index of a rank's cell.
  [[nodiscard]] std::int64_t index_of(int owner, std::size_t cell) const;

  [[nodiscard]] Mesh mesh() const;

  int rank;
  std::size_t cells;      ///< That each rank owns.
  std::size_t all_cells;  ///< Of all ranks.
  Numbering numbering;
  MessageLayout layout;               ///< Which is the same in both directions.
  std::vector<std::uint32_t> shared;  ///< The cells that each peer reads, and is read at.
  std::vector<std::int64_t> owned;    ///< Empty with `ranges`.
  std::vector<std::int64_t> ghosts;
};

/// A way to move a mesh's ghosts, which is built apart from its use.
class MeshPlan : public Interface {
 public:
  /// May be called again, which discards the plan before.
  virtual void build() = 0;

  /// The forward direction fills the ghosts, and the reverse adds them to their owners.
  virtual void start(std::span<double> field, bool in_reverse) = 0;
  virtual void finish() = 0;
};

/// PETSc's star forest. Collective. Throws RouteUnavailable on every rank if any cannot use PETSc.
/// A build without PETSc has no_petsc.cpp in place of petsc.cpp.
[[nodiscard]] std::unique_ptr<MeshPlan> make_petsc_plan(MPI_Comm comm, const MeshProblem& problem);

}  // namespace transom::bench
