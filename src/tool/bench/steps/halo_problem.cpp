#include "tool/bench/steps/halo_problem.hpp"

#include "core/util/arithmetic.hpp"
#include "tool/bench/harness/payload.hpp"

#include <algorithm>

namespace transom::bench {

detail::GridDescriptor grid_for(const HaloShape& shape, int ranks) {
  std::vector<int> split(shape.interior.size());
  MPI_Dims_create(ranks, static_cast<int>(split.size()), split.data());
  std::ranges::reverse(split);
  if (detail::checked_product(shape.split) == static_cast<std::size_t>(ranks) &&
      !shape.split.empty()) {
    std::ranges::copy(shape.split, split.begin());
  }
  detail::GridDescriptor grid{.dimensions = split.size()};
  for (std::size_t i = 0; i < split.size(); ++i)
    grid.axes[i] = {split[i], shape.interior[i], shape.width, shape.width, true};
  return grid;
}

HaloProblem::HaloProblem(const Fixture& fixture, const HaloShape& shape,
                         detail::plan::MemorySpace space)
    : grid(grid_for(shape, fixture.area.size())),
      graph(make_pattern(detail::Team(fixture.comm), std::vector{grid}, space).graphs.at(0)),
      fields(shape.fields) {
  for (std::size_t i = 0; i < grid.dimensions; ++i)
    cells *= extents[graph.position(i)] = graph.shapes[detail::plan::root][i];

  const auto visit = [&](const auto& self, std::size_t axis, BorderCell border,
                         bool is_border) -> void {
    if (axis == grid.dimensions) return is_border ? border_cells_.push_back(border) : void();
    std::size_t coordinate = static_cast<std::size_t>(fixture.rank);
    for (std::size_t i = grid.dimensions; --i > axis;)
      coordinate /= static_cast<std::size_t>(grid.axes.at(i).ranks);
    const std::size_t interior = shape.interior[axis];
    const std::size_t all = interior * static_cast<std::size_t>(grid.axes.at(axis).ranks);
    for (std::size_t i = 0; i < graph.shapes[detail::plan::root][axis]; ++i) {
      const std::size_t depth = std::min(i, graph.shapes[detail::plan::root][axis] - 1 - i);
      self(self, axis + 1,
           {border.cell * graph.shapes[detail::plan::root][axis] + i,
            border.number * all + (coordinate * interior + i + all - shape.width) % all,
            border.is_ghost || depth < shape.width},
           is_border || depth < 2 * shape.width);
    }
  };
  visit(visit, 0, {0, 0, false}, false);
}

void HaloProblem::fill(std::span<Word> all, Word seed) const {
  for (std::size_t field = 0; field < fields; ++field) {
    for (const BorderCell& border : border_cells_) {
      all[field * cells + border.cell] =
          border.is_ghost ? 0 : hash_word(border.number * fields + field) + seed;
    }
  }
}

bool HaloProblem::has_correct_ghosts(std::span<const Word> all, Word seed) const {
  for (std::size_t field = 0; field < fields; ++field) {
    for (const BorderCell& border : border_cells_) {
      if (all[field * cells + border.cell] != hash_word(border.number * fields + field) + seed)
        return false;
    }
  }
  return true;
}

MessageLayout HaloProblem::layout() const {
  MessageLayout layout;
  for (const detail::plan::Peer& peer : graph.peers) {
    layout.peers.push_back(peer.rank);
    layout.out.add(peer.cells[detail::plan::root] * fields);
    layout.in.add(peer.cells[detail::plan::leaf] * fields);
  }
  return layout;
}

detail::Datatype HaloProblem::datatype(detail::plan::Role role, std::size_t peer) const {
  const auto as_ints = [](const detail::plan::Cell& cell) {
    std::array<int, detail::max_grid_axes> values{};
    std::ranges::copy(cell, values.begin());
    return values;
  };
  std::vector<detail::Datatype> owners;
  std::vector<MPI_Datatype> boxes;
  for (const detail::plan::CellSet& set : graph.sets[role]) {
    if (set.peer != peer) continue;
    MPI_Type_create_subarray(detail::max_grid_axes, as_ints(extents).data(),
                             as_ints(set.extent).data(), as_ints(set.start).data(), MPI_ORDER_C,
                             MPI_UINT64_T, owners.emplace_back().out());
    boxes.push_back(owners.back().get());
  }
  detail::Datatype field;  // Its extent is the whole field's, as is each subarray's.
  MPI_Type_create_struct(static_cast<int>(boxes.size()), std::vector(boxes.size(), 1).data(),
                         std::vector<MPI_Aint>(boxes.size()).data(), boxes.data(), field.out());
  detail::Datatype all;
  MPI_Type_contiguous(static_cast<int>(fields), field.get(), all.out());
  MPI_Datatype raw = all.get();
  MPI_Type_commit(&raw);
  return all;
}

}  // namespace transom::bench
