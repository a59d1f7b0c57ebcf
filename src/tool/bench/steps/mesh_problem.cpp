#include "tool/bench/steps/mesh_problem.hpp"

#include "tool/bench/harness/payload.hpp"

#include <algorithm>
#include <set>

namespace transom::bench {

MeshProblem::MeshProblem(const Fixture& fixture, std::size_t owned_cells, Numbering how)
    : rank(fixture.rank),
      cells(owned_cells),
      all_cells(cells * static_cast<std::size_t>(fixture.area.size())),
      numbering(how) {
  const int ranks = fixture.area.size();
  const std::set peers{(rank + 1) % ranks, (rank + ranks - 1) % ranks};
  shared.resize(std::max<std::size_t>(cells / 16 / peers.size(), 1));
  const std::size_t spacing = cells / shared.size();
  for (std::size_t i = 0; i < shared.size(); ++i) {
    shared[i] = static_cast<std::uint32_t>(i * spacing + (hash_word(i) >> 32U) % spacing);
    std::swap(shared[i], shared[(hash_word(~i) >> 32U) % (i + 1)]);
  }
  for (const int peer : peers) {
    layout.peers.push_back(peer);
    layout.out.add(shared.size());
    layout.in.add(shared.size());
    for (const std::size_t cell : shared) ghosts.push_back(index_of(peer, cell));
  }
  for (std::size_t cell = 0; cell < cells && numbering == Numbering::scattered; ++cell)
    owned.push_back(index_of(rank, cell));
}

std::int64_t MeshProblem::index_of(int owner, std::size_t cell) const {
  constexpr std::size_t prime = 1'000'003;
  const std::size_t number = static_cast<std::size_t>(owner) * cells + cell;
  const bool is_permuted = numbering == Numbering::scattered && all_cells % prime != 0;
  return static_cast<std::int64_t>(is_permuted ? number * prime % all_cells : number);
}

Mesh MeshProblem::mesh() const {
  if (numbering == Numbering::scattered) return {owned, ghosts};
  return {IndexRange{index_of(rank, 0), cells}, ghosts};
}

}  // namespace transom::bench
