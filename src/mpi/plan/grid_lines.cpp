#include "mpi/plan/grid_lines.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/comm/messages.hpp"
#include "mpi/comm/reductions.hpp"
#include "mpi/plan/comm_graph.hpp"

#include <transom/error.hpp>

#include <algorithm>

namespace transom::detail::plan {
namespace {

/// The blocks on one side of this rank's, along one axis.
class Ray {
 public:
  Ray(const GridDescriptor& grid, int rank, std::size_t axis, std::ptrdiff_t sign)
      : grid_(grid), rank_(rank), axis_(axis), sign_(sign) {}

  [[nodiscard]] std::size_t axis() const noexcept { return axis_; }

  /// Whether the ghosts of this block or another reach beyond the blocks that are known.
  [[nodiscard]] bool needs_more() const noexcept {
    return cells_ < std::max(own().below, own().above) && next_rank();
  }

  /// The first block that is not known, unless the border or this rank's own comes before it.
  [[nodiscard]] std::optional<int> next_rank() const noexcept {
    const std::size_t steps = interiors_.size() + 1;
    return steps < blocks() ? rank_at(steps) : std::nullopt;
  }

  void add(std::size_t interior) {
    interiors_.push_back(interior);
    cells_ += std::min<std::size_t>(interior, PTRDIFF_MAX - cells_);
  }

  void add_segments(Role role, std::vector<Segment>& segments) const {
    const GridDescriptor::Axis& axis = own();
    const bool is_up = sign_ > 0;
    // The blocks above read this one through their lower ghosts.
    const std::size_t width = is_up == (role == leaf) ? axis.above : axis.below;
    const std::size_t end = axis.below + axis.interior;
    if (axis.interior == 0 && (role == root || cells_ == 0)) return;

    for (std::size_t steps = 1, gap = 0; gap < width && rank_at(steps); gap += interior(steps++)) {
      const std::size_t count =
          std::min(width - gap, role == root ? axis.interior : interior(steps));
      const std::size_t start = role == root ? (is_up ? end - count : axis.below)
                                             : (is_up ? end + gap : axis.below - gap - count);
      if (count != 0) segments.push_back({sign_ * as_given(steps), start, count});
      if (segments.size() > most_boxes) return;
    }
  }

 private:
  [[nodiscard]] const GridDescriptor::Axis& own() const noexcept { return grid_.axes[axis_]; }
  [[nodiscard]] std::size_t blocks() const noexcept {
    return static_cast<std::size_t>(own().ranks);
  }

  [[nodiscard]] std::optional<int> rank_at(std::size_t steps) const noexcept {
    Offset offset{};
    offset[axis_] = sign_ * as_given(steps);
    return neighbour(grid_, rank_, offset);
  }

  [[nodiscard]] std::size_t interior(std::size_t steps) const {
    return steps % blocks() == 0 ? own().interior : interiors_.at(steps % blocks() - 1);
  }

  const GridDescriptor& grid_;
  int rank_;
  std::size_t axis_;
  std::ptrdiff_t sign_;
  std::vector<std::size_t> interiors_;  // nearest first
  std::size_t cells_ = 0;               // their sum
};

/// Collective. Makes each ray one block longer.
void extend_rays(const Team& team, const GridDescriptor& grid, std::span<Ray> rays) {
  std::array<std::size_t, 2 * max_grid_axes> interiors{};
  RequestSet requests;
  for (std::size_t i = 0; i < rays.size(); ++i) {
    const Envelope other{team.comm(), rays[i].next_rank().value_or(MPI_PROC_NULL), peer_tag};
    requests.receive(std::as_writable_bytes(std::span(&interiors[i], 1)), other);
    requests.send(std::as_bytes(std::span(&grid.axes[rays[i].axis()].interior, 1)), other);
  }
  team.wait_to_the_end("the neighbours to build a halo", [&] { return requests.are_complete(); });
  for (std::size_t i = 0; i < rays.size(); ++i) {
    if (rays[i].next_rank()) rays[i].add(interiors[i]);
  }
}

void require_few_boxes(const GridDescriptor& grid, std::span<const Line> lines, Role role) {
  std::vector<std::size_t> counts;
  for (std::size_t i = 0; i < grid.dimensions; ++i) counts.push_back(lines[i][role].size());
  if (checked_product(counts).value_or(SIZE_MAX) <= most_boxes &&
      std::ranges::max(counts) <= most_boxes) {
    return;
  }
  throw InvalidArgument(concat("the grid's ghosts along axis ",
                               std::ranges::max_element(counts) - counts.begin(),
                               " are so wide that the halo reaches into more than ", most_boxes,
                               " blocks and periodic images of blocks"));
}

}  // namespace

std::optional<int> neighbour(const GridDescriptor& grid, int rank, const Offset& offset) noexcept {
  int found = 0;
  int stride = 1;
  for (std::size_t i = grid.dimensions; i-- > 0;) {
    const int ranks = grid.axes[i].ranks;
    const std::ptrdiff_t place = rank / stride % ranks + offset[i];
    if ((place < 0 || place >= ranks) && !grid.axes[i].periodic) return std::nullopt;
    found += static_cast<int>((place % ranks + ranks) % ranks) * stride;
    stride *= ranks;
  }
  return found;
}

std::array<Line, max_grid_axes> survey_lines(const Team& team, const GridDescriptor& grid) {
  std::vector<Ray> rays;
  for (std::size_t i = 0; i < grid.dimensions; ++i) {
    if (grid.axes[i].below + grid.axes[i].above == 0) continue;
    for (const int sign : {-1, 1}) rays.emplace_back(grid, team.rank(), i, sign);
  }
  do {
    extend_rays(team, grid, rays);
  } while (allreduce_max(team, AnyRank(std::ranges::any_of(rays, &Ray::needs_more), team.rank())));

  std::array<Line, max_grid_axes> lines;
  all_or_none(team, [&] {
    for (const Role role : {root, leaf}) {
      for (const Ray& ray : rays) ray.add_segments(role, lines[ray.axis()][role]);
      for (std::size_t i = 0; i < grid.dimensions; ++i) {
        const GridDescriptor::Axis& axis = grid.axes[i];
        std::vector<Segment>& segments = lines[i][role];
        if (axis.interior != 0) segments.push_back({0, axis.below, axis.interior});
        std::ranges::sort(segments, {}, [=](const Segment& one) {
          return std::pair(magnitude(one.distance), role == root ? one.distance : -one.distance);
        });
      }
      require_few_boxes(grid, lines, role);
    }
  });
  return lines;
}

}  // namespace transom::detail::plan
