/// \file
/// Random grids and meshes for the tests of halos, and what their fields must hold.
#pragma once

#include <transom/layout/grid.hpp>
#include <transom/layout/mesh.hpp>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

namespace transom::test {

/// One rank's block of a grid whose cells have global numbers.
template <std::size_t N>
struct Block {
  /// The same seed gives all ranks blocks of the same grid. With an odd one, the two sides have
  /// widths of their own, and blocks may be thinner than those, or empty.
  Block(unsigned seed, int rank, int size, std::size_t largest = 4) {
    std::mt19937 random(seed);
    const auto below = [&](std::size_t bound) { return random() % bound; };
    grid.ranks.fill(1);
    for (int factor = 2, rest = size; rest > 1;) {
      if (rest % factor != 0) {
        ++factor;
        continue;
      }
      grid.ranks.at(below(N)) *= factor;
      rest /= factor;
    }
    grid.column_major = below(2) == 0;
    grid.faces_only = below(4) == 0;
    const bool is_irregular = seed % 2 != 0;
    if (is_irregular) grid.width_above.emplace();
    for (std::size_t axis = 0; axis < N; ++axis) {
      grid.width[axis] = below(3) == 0 ? below(N <= 2 ? 9 : 4) : 1;
      if (is_irregular) grid.width_above->at(axis) = below(2) == 0 ? grid.width[axis] : below(4);
      grid.periodic[axis] = below(3) != 0;
      for (int place = 0; place < grid.ranks[axis]; ++place) {
        const std::size_t cells = (is_irregular ? 0 : grid.width[axis]) + below(largest);
        if (place == grid.coordinates(rank)[axis]) {
          grid.interior[axis] = cells;
          origin[axis] = global[axis];
        }
        global[axis] += cells;
      }
    }
  }

  /// The global number of each cell of a flat field; none for ghosts, or for those that an exchange
  /// must not touch.
  [[nodiscard]] std::vector<std::optional<std::size_t>> numbers(bool exchanged) const {
    std::vector<std::optional<std::size_t>> all(grid.cells());
    for (std::size_t flat = 0; flat < all.size(); ++flat) {
      std::size_t rest = flat;
      std::size_t number = 0;
      std::size_t crossed = 0;
      bool exists = true;
      for (std::size_t step = 0; step < N; ++step) {
        const std::size_t axis = grid.column_major ? step : N - 1 - step;
        const std::size_t local = rest % grid.extents()[axis] - grid.width[axis];  // may wrap
        rest /= grid.extents()[axis];
        crossed += local >= grid.interior[axis] ? 1U : 0U;
        const auto cells = static_cast<std::ptrdiff_t>(global[axis]);
        const auto at = static_cast<std::ptrdiff_t>(origin[axis] + local);
        exists = exists && cells > 0 && ((at >= 0 && at < cells) || grid.periodic[axis]);
        if (exists)
          number = number * global[axis] + static_cast<std::size_t>((at % cells + cells) % cells);
      }
      if (exists && crossed <= (!exchanged ? 0 : grid.faces_only ? 1 : N)) all[flat] = number;
    }
    return all;
  }

  [[nodiscard]] const Grid<N>& layout() const { return grid; }

  Grid<N> grid;
  std::array<std::size_t, N> origin{};
  std::array<std::size_t, N> global{};
};

/// One rank's part of a mesh with sparse indices, some of them negative. The last of three or more
/// ranks has nothing, and rank 0 reads nothing.
struct Patch {
  Patch(unsigned seed, int rank, int size, std::size_t cells = 300) {
    std::mt19937 shared(seed);
    std::mt19937 own(seed + static_cast<unsigned>(rank) + 1);
    const int holders = size > 2 ? size - 1 : size;
    const auto index = [](std::size_t cell) {
      return (static_cast<std::int64_t>(cell) - 20) * 3'000'000'019;
    };
    for (std::size_t cell = 0; cell < cells; ++cell) {
      if (static_cast<int>(shared() % static_cast<unsigned>(holders)) == rank) {
        owned.push_back(index(cell));
      }
    }
    std::ranges::shuffle(owned, own);
    const bool reads = rank < holders && (rank != 0 || seed % 2 == 0);
    for (std::size_t i = reads ? own() % cells : 0; i > 0; --i)
      ghosts.push_back(index(own() % cells));
  }

  [[nodiscard]] std::vector<std::optional<std::size_t>> numbers(bool exchanged) const {
    std::vector<std::optional<std::size_t>> all(owned.begin(), owned.end());
    all.insert(all.end(), ghosts.begin(), ghosts.end());
    if (!exchanged) std::fill(all.begin() + std::ssize(owned), all.end(), std::nullopt);
    return all;
  }

  [[nodiscard]] Mesh layout() const { return {owned, ghosts}; }

  std::vector<std::int64_t> owned;
  std::vector<std::int64_t> ghosts;
};

/// One rank's part of a mesh whose fields have their cells in any places, with others between them.
/// Indices and places come in runs. The seed decides which lists are ranges, and which are given.
struct PlacedPatch {
  PlacedPatch(unsigned seed, int rank, int size) : seed_(seed) {
    std::mt19937 shared(seed);
    std::mt19937 own(seed + static_cast<unsigned>(rank) + 1);
    std::int64_t end = -50;
    for (int turn = 0; turn < (seed % 3 == 2 ? 3 : 1) * size; ++turn) {
      const auto count = static_cast<std::int64_t>(shared() % 4 * 70);
      for (std::int64_t i = 0; i < count && (size - 1 - turn % size) == rank; ++i)
        owned.push_back(end + i);
      end += count;
    }
    if (seed % 3 == 1 && rank == 0) std::ranges::reverse(owned);
    const auto cells = static_cast<std::size_t>(end + 50);
    for (std::size_t runs = cells == 0 ? 0 : own() % 40; runs > 0; --runs) {
      const std::size_t first = own() % cells;
      for (std::size_t i = 0, count = own() % 8 == 0 ? 60 + own() % 20 : 1; i < count; ++i)
        ghosts.push_back(static_cast<std::int64_t>((first + i) % cells) - 50);
    }
    std::vector<int> places(owned.size() + ghosts.size() + 5);
    std::iota(places.begin(), places.end(), 0);
    std::rotate(places.begin(), places.begin() + static_cast<int>(own() % places.size()),
                places.end());
    if (seed % 2 == 0) std::ranges::shuffle(places, own);
    owned_at.assign(places.begin(), places.begin() + std::ssize(owned));
    ghosts_at.assign(places.end() - std::ssize(ghosts), places.end());
  }

  [[nodiscard]] Mesh layout() const {
    Mesh mesh{owned, ghosts, owned_at, ghosts_at, owned.size() + ghosts.size() + 5};
    if (seed_ % 3 == 0 && !owned.empty()) mesh.owned = IndexRange{owned.front(), owned.size()};
    return mesh;
  }

  [[nodiscard]] std::vector<std::optional<std::size_t>> numbers(bool exchanged) const {
    std::vector<std::optional<std::size_t>> all(owned.size() + ghosts.size() + 5);
    for (std::size_t i = 0; i < owned.size(); ++i)
      all[static_cast<std::size_t>(owned_at[i])] = owned[i];
    for (std::size_t i = 0; i < ghosts.size() && exchanged; ++i)
      all[static_cast<std::size_t>(ghosts_at[i])] = ghosts[i];
    return all;
  }

  std::vector<std::int64_t> owned;
  std::vector<std::int64_t> ghosts;
  std::vector<int> owned_at;
  std::vector<int> ghosts_at;

 private:
  unsigned seed_;
};

/// A field of a Block or a Patch, with a cell's levels adjacent, before or after an exchange.
template <class T, class Part>
std::vector<T> field_of(const Part& part, bool exchanged, std::size_t step,
                        std::size_t levels = 1) {
  std::vector<T> values;
  for (const auto& number : part.numbers(exchanged)) {
    for (std::size_t level = 0; level < levels; ++level) {
      const std::size_t mixed = number ? 1 + ((*number * 131 + level) * 7 + step) % 1'000'003 : 0;
      values.push_back(static_cast<T>(mixed));
    }
  }
  return values;
}

}  // namespace transom::test
