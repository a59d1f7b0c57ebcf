#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/plan/mesh_owners.hpp"
#include "mpi/plan/pattern.hpp"

#include <transom/error.hpp>

#include <algorithm>

namespace transom::detail::plan {
namespace {

constexpr std::size_t most_places = UINT32_MAX;

/// A run of this many adjacent places becomes a box.
constexpr std::size_t shortest_run = 64;

/// Where this rank's cells are in a field. Owned cells are numbered first, and then the ghosts.
class MeshPlaces {
 public:
  /// Throws InvalidArgument if the lists do not fit each other.
  explicit MeshPlaces(const Mesh& mesh)
      : owned_(mesh.owned.size()),
        owned_at_(or_default("owned", mesh.owned, mesh.owned_at, 0)),
        ghosts_at_(or_default("ghosts", mesh.ghosts, mesh.ghosts_at, owned_)),
        cells_(owned_ + mesh.ghosts.size()),
        length_(cells_) {
    if (mesh.owned_at.size() + mesh.ghosts_at.size() != 0) check_given();
    if (mesh.cells) lengthen_to(*mesh.cells);
  }

  [[nodiscard]] std::size_t length() const noexcept { return length_; }

  [[nodiscard]] Place of_owned(std::size_t entry) const noexcept {
    return static_cast<Place>(index_at(owned_at_, entry));
  }
  [[nodiscard]] Place of_ghost(std::size_t entry) const noexcept {
    return static_cast<Place>(index_at(ghosts_at_, entry));
  }

 private:
  static GlobalIndices or_default(const char* name, const GlobalIndices& cells,
                                  const GlobalIndices& places, std::size_t first) {
    if (cells.size() > most_places - first) {
      throw InvalidArgument(concat("the mesh's `", name, "` has ", as_given(cells.size()),
                                   " indices, but a rank's part has 0 to ", most_places, " cells"));
    }
    for (const GlobalIndices& indices : {cells, places}) {
      const IndexRange range = Access::inside(indices).range;
      if (std::int64_t end = 0; __builtin_add_overflow(range.first, range.count, &end)) {
        throw InvalidArgument(concat("an IndexRange of ", as_given(range.count), " indices from ",
                                     range.first, " goes beyond 64-bit integers"));
      }
    }
    if (places.size() == 0) return IndexRange{first, cells.size()};
    if (places.size() == cells.size()) return places;
    throw InvalidArgument(concat("the mesh's `", name, "` has ", cells.size(), " indices, but `",
                                 name, "_at` has ", places.size(), " places"));
  }

  [[nodiscard]] std::int64_t of_cell(std::size_t cell) const noexcept {
    return cell < owned_ ? index_at(owned_at_, cell) : index_at(ghosts_at_, cell - owned_);
  }

  [[nodiscard]] std::string name_of(std::size_t cell) const {
    return cell < owned_ ? concat("owned cell ", cell) : concat("ghost ", cell - owned_);
  }

  void check_given() {
    for (std::size_t cell = 0; cell < cells_; ++cell) {
      const auto place = static_cast<std::size_t>(of_cell(cell));
      if (place >= most_places) {
        throw InvalidArgument(concat("the mesh's ", name_of(cell), " has place ", of_cell(cell),
                                     " in a field, but places are 0 to ", most_places - 1));
      }
      length_ = std::max(length_, place + 1);
    }
    std::vector<bool> is_taken(length_);
    for (std::size_t cell = 0; cell < cells_; ++cell) {
      auto taken = is_taken[static_cast<std::size_t>(of_cell(cell))];
      if (taken) throw_shared(cell);
      taken = true;
    }
  }

  void lengthen_to(std::size_t cells) {
    if (cells < length_ || cells > PTRDIFF_MAX) {
      throw InvalidArgument(concat("the mesh's `cells` is ", as_given(cells),
                                   ", but its owned cells and ghosts need a field of ", length_));
    }
    length_ = cells;
  }

  [[noreturn]] void throw_shared(std::size_t cell) const {
    std::size_t earlier = 0;
    while (of_cell(earlier) != of_cell(cell)) ++earlier;
    throw InvalidArgument(concat("the mesh's ", name_of(earlier), " and its ", name_of(cell),
                                 " both have place ", of_cell(cell), " in a field"));
  }

  std::size_t owned_;
  GlobalIndices owned_at_;
  GlobalIndices ghosts_at_;
  std::size_t cells_;
  std::size_t length_;
};

/// Adds a set for each long run of places, and one for each stretch of the list between those. The
/// cells that stay on this rank are one set, which pairs with the one of the other role.
void add_sets(CommGraph& graph, Role role, Grouped<Place> places, int own_rank) {
  const Place* const list = places.entries.data();
  places.for_each_group([&](int rank, std::span<const Place> group) {
    const auto add = [&](std::size_t start, std::size_t count, bool is_listed) {
      if (count != 0)
        graph.sets[role].push_back({rank, {0, 0, 0, start}, {1, 1, 1, count}, is_listed});
    };
    std::size_t done = static_cast<std::size_t>(group.data() - list);
    const std::size_t end = done + group.size();
    for (std::size_t run = done; run + shortest_run <= end && rank != own_rank;) {
      // Searching from the far end skips most of a list that has no runs.
      std::size_t first = run + shortest_run - 1;
      while (first > run && list[first - 1] + 1 == list[first]) --first;
      if (first != std::exchange(run, first)) continue;
      for (run += shortest_run; run < end && list[run - 1] + 1 == list[run];) ++run;
      add(done, first - done, true);
      add(list[first], run - first, false);
      done = run;
    }
    add(done, end - done, true);
  });
  if (std::ranges::any_of(graph.sets[role], &CellSet::is_listed))
    graph.lists[role] = std::move(places.entries);
}

}  // namespace

Pattern make_pattern(const Team& team, const Mesh& mesh, MemorySpace space) {
  std::optional<MeshPlaces> checked;
  all_or_none(team, [&] { checked.emplace(mesh); });
  const MeshPlaces places = checked.value();

  const std::vector<Owner> owners = find_owners(team, mesh);
  const auto by_owner = [&](auto make) {
    return group_by_rank(
        team.size(), owners.size(), [&](std::size_t ghost) { return owners[ghost].rank; }, make);
  };
  Grouped<Place> roots = sparse_all_to_all(
      team, [&] { return by_owner([&](std::size_t ghost) { return owners[ghost].entry; }); });
  for (Place& entry : roots.entries) entry = places.of_owned(entry);

  Pattern pattern{mesh_halo_kind, {}};
  all_or_none(team, [&] {
    CommGraph& graph = pattern.graphs.emplace_back();
    graph.shapes.fill({places.length()});
    add_sets(graph, root, std::move(roots), team.rank());
    add_sets(graph, leaf, by_owner([&](std::size_t ghost) { return places.of_ghost(ghost); }),
             team.rank());
    assign_peers(pattern.graphs, local_rank(team, space));
  });
  return pattern;
}

}  // namespace transom::detail::plan
