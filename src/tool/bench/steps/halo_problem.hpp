#pragma once

#include "mpi/plan/pattern.hpp"
#include "tool/bench/harness/workload.hpp"

namespace transom::bench {

/// The halo that the command line describes.
struct HaloShape {
  std::vector<std::size_t> interior;
  std::vector<std::size_t> split;  ///< The ranks along each axis. If empty, MPI chooses them.
  std::size_t width;
  std::size_t fields;
  bool in_area = false;  ///< Whether the host's fields are allocated from the area.
};

/// The fastest axis gets the most ranks, unless `shape.split` says otherwise.
[[nodiscard]] detail::GridDescriptor grid_for(const HaloShape& shape, int ranks);

/// A periodic row-major grid of words on a group of ranks, and the values that its fields must
/// have.
class HaloProblem {
 public:
  /// Collective.
  HaloProblem(const Fixture& fixture, const HaloShape& shape, detail::plan::MemorySpace space);

  template <class AnyEngine>
  [[nodiscard]] Halo make_halo(const AnyEngine& engine) const {
    return Halo(engine, detail::Access::make<Grids>(grid));
  }

  /// `all` holds the fields one after the other. Only border and ghost cells are touched.
  void fill(std::span<Word> all, Word seed) const;
  [[nodiscard]] bool has_correct_ghosts(std::span<const Word> all, Word seed) const;

  /// Each peer gets one message, which holds the fields one after the other.
  [[nodiscard]] MessageLayout layout() const;

  /// Returns a committed datatype for the cells of that message, where they are in the fields.
  [[nodiscard]] detail::Datatype datatype(detail::plan::Role role, std::size_t peer) const;

  detail::GridDescriptor grid;
  detail::plan::CommGraph graph;  ///< The baselines pack the same boxes as Transom.
  detail::plan::Cell extents{1, 1, 1, 1};
  std::size_t fields;
  std::size_t cells = 1;

 private:
  /// A cell near the border, and its index in the global grid.
  struct BorderCell {
    std::size_t cell;
    Word number;
    bool is_ghost;
  };

  std::vector<BorderCell> border_cells_;
};

[[nodiscard]] std::unique_ptr<Workload> make_host_halo(Fixture& fixture, const HaloShape& shape);

}  // namespace transom::bench
