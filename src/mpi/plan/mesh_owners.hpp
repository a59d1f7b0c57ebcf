/// \file
/// Finds the rank that owns each ghost of a mesh.
#pragma once

#include "mpi/comm/sparse_all_to_all.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/plan/comm_graph.hpp"

#include <transom/layout/mesh.hpp>

#include <cstring>
#include <vector>

namespace transom::detail::plan {

[[nodiscard]] inline std::int64_t index_at(const GlobalIndices& indices, std::size_t i) noexcept {
  const MeshIndices& given = Access::inside(indices);
  const auto load = [&]<class Index>(Index index) {
    std::memcpy(&index, given.list.data + i * sizeof index, sizeof index);
    return std::int64_t{index};
  };
  if (!given.list) return given.range.first + static_cast<std::int64_t>(i);
  if (given.list.width == sizeof(std::int64_t)) return load(std::int64_t{});
  return given.list.is_signed ? load(std::int32_t{}) : load(std::uint32_t{});
}

/// Sorts `make(0)` to `make(count - 1)` by `rank_of` their numbers, and otherwise keeps the order.
template <class RankOf, class Make>
[[nodiscard]] auto group_by_rank(int ranks, std::size_t count, RankOf rank_of, Make make) {
  Grouped<decltype(make(0))> grouped;
  grouped.entries.resize(count);

  // Many meshes list their ghosts in the order of their owners, which needs only one pass.
  std::size_t done = 0;
  for (int last = -1; done < count && rank_of(done) > last;) {
    last = rank_of(done);
    const std::size_t first = done;
    for (; done < count && rank_of(done) == last; ++done) grouped.entries[done] = make(done);
    grouped.counts[last] = done - first;
  }
  if (done == count) return grouped;

  std::vector<std::size_t> next(static_cast<std::size_t>(ranks));
  for (std::size_t i = 0; i < count; ++i) ++next[static_cast<std::size_t>(rank_of(i))];
  for (std::size_t rank = 0, first = 0; rank < next.size(); ++rank) {
    if (next[rank] != 0) grouped.counts[static_cast<int>(rank)] = next[rank];
    first += std::exchange(next[rank], first);
  }
  for (std::size_t i = 0; i < count; ++i)
    grouped.entries[next[static_cast<std::size_t>(rank_of(i))]++] = make(i);
  return grouped;
}

struct Owner {
  int rank;
  Place entry;  ///< In that rank's `Mesh::owned`.
};

/// Collective. Returns the owner of each ghost. Throws InvalidArgument on every rank if a ghost has
/// none, or any cell has two.
[[nodiscard]] std::vector<Owner> find_owners(const Team& team, const Mesh& mesh);

}  // namespace transom::detail::plan
