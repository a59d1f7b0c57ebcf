#include "tool/bench/steps/halo_problem.hpp"

#include "core/util/arithmetic.hpp"
#include "tool/bench/payload.hpp"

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
    grid.axes[i] = {split[i], shape.interior[i], shape.width, true};
  return grid;
}

HaloProblem::HaloProblem(const Stage& stage, const HaloShape& shape, detail::halo::SelfPeerMode own)
    : grid(grid_for(shape, stage.area.size())),
      schedule(plan(detail::Team(stage.comm), grid, own)),
      fields(shape.fields) {
  for (std::size_t i = 0; i < grid.dimensions; ++i)
    cells *= extents[schedule.position(i)] = schedule.shape[i];

  const auto visit = [&](const auto& self, std::size_t axis, Mark mark, bool is_near) -> void {
    if (axis == grid.dimensions) return is_near ? marks_.push_back(mark) : void();
    std::size_t place = static_cast<std::size_t>(stage.rank);
    for (std::size_t i = grid.dimensions; --i > axis;)
      place /= static_cast<std::size_t>(grid.axes[i].ranks);
    const std::size_t interior = shape.interior[axis];
    const std::size_t all = interior * static_cast<std::size_t>(grid.axes[axis].ranks);
    for (std::size_t i = 0; i < schedule.shape[axis]; ++i) {
      const std::size_t depth = std::min(i, schedule.shape[axis] - 1 - i);
      self(self, axis + 1,
           {mark.cell * schedule.shape[axis] + i,
            mark.number * all + (place * interior + i + all - shape.width) % all,
            mark.is_ghost || depth < shape.width},
           is_near || depth < 2 * shape.width);
    }
  };
  visit(visit, 0, {0, 0, false}, false);
}

void HaloProblem::fill(std::span<Word> all, Word seed) const {
  for (std::size_t field = 0; field < fields; ++field) {
    for (const Mark& mark : marks_) {
      all[field * cells + mark.cell] =
          mark.is_ghost ? 0 : scramble(mark.number * fields + field) + seed;
    }
  }
}

bool HaloProblem::has_right_ghosts(std::span<const Word> all, Word seed) const {
  for (std::size_t field = 0; field < fields; ++field) {
    for (const Mark& mark : marks_) {
      if (all[field * cells + mark.cell] != scramble(mark.number * fields + field) + seed)
        return false;
    }
  }
  return true;
}

Traffic HaloProblem::traffic() const {
  Traffic traffic;
  for (const detail::halo::Peer& link : schedule.peers) {
    traffic.peers.push_back(link.rank);
    traffic.out.add(link.cells[detail::halo::outward] * fields);
    traffic.in.add(link.cells[detail::halo::inward] * fields);
  }
  return traffic;
}

}  // namespace transom::bench
