/// \file
/// Plans on random layouts against serial models, for host and stream engines alike.
#pragma once

#include "support/grids.hpp"
#include "support/operations.hpp"

#include <transom/mpi.hpp>

#include <gtest/gtest.h>

#include <map>

namespace transom::test {

/// Calls `work` with a view of each vector, and leaves the results in the vectors.
inline constexpr auto in_place = [](auto work, auto&... vectors) { work(view(vectors)...); };

/// What one rank's field holds before a reduction. Every cell has a value of its own, of either
/// sign.
template <class T>
std::vector<T> values_on(int rank, std::size_t count) {
  std::mt19937 random(static_cast<unsigned>(rank));
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(static_cast<int>(random() % 2001) - 1000);
  return values;
}

/// What it holds afterwards. `part_of(rank)` gives any rank's Block or Patch.
template <class T, class PartOf>
std::vector<T> reduced_field(PartOf part_of, int rank, int size, Op op, std::size_t levels = 1) {
  const auto owned = part_of(rank).numbers(false);
  std::map<std::size_t, std::size_t> place_of;
  for (std::size_t place = 0; place < owned.size(); ++place) {
    if (owned[place]) place_of[*owned[place]] = place;
  }
  std::vector<T> result = values_on<T>(rank, owned.size() * levels);
  for (int other = 0; other < size; ++other) {
    const auto before = part_of(other).numbers(false);
    const auto after = part_of(other).numbers(true);
    const std::vector<T> values = values_on<T>(other, after.size() * levels);
    for (std::size_t ghost = 0; ghost < after.size(); ++ghost) {
      if (before[ghost] || !after[ghost] || !place_of.contains(*after[ghost])) continue;
      for (std::size_t level = 0; level < levels; ++level) {
        T& cell = result[place_of[*after[ghost]] * levels + level];
        cell = result_of(op, cell, values[ghost * levels + level]);
      }
    }
  }
  return result;
}

/// Runs a halo in both directions in turn, with a field of doubles on one part and three levels of
/// integers on another. They are the same part unless the halo is staggered.
template <class PartOf, class Stage>
void check_both_directions(Halo& halo, PartOf first, PartOf second, int rank, int size,
                           Stage stage) {
  constexpr std::size_t levels = 3;
  const std::size_t cells = second(rank).numbers(false).size();
  for (const Op op : {Op::sum, Op::max}) {
    auto u = values_on<double>(rank, first(rank).numbers(false).size());
    auto n = values_on<int>(rank, cells * levels);
    stage([&](auto us, auto ns) { halo.reduce(op, us, ns.shape(cells, levels)); }, u, n);
    EXPECT_EQ(u, reduced_field<double>(first, rank, size, op));
    EXPECT_EQ(n, reduced_field<int>(second, rank, size, op, levels));

    u = field_of<double>(first(rank), false, 1);
    n = field_of<int>(second(rank), false, 2, levels);
    stage([&](auto us, auto ns) { halo.exchange(us, ns.shape(cells, levels)); }, u, n);
    EXPECT_EQ(u, field_of<double>(first(rank), true, 1));
    EXPECT_EQ(n, field_of<int>(second(rank), true, 2, levels));
  }
}

template <class Part, class AnyEngine, class Stage>
void check_random_halo(const AnyEngine& engine, unsigned seed, int rank, int size, Stage stage) {
  SCOPED_TRACE(seed);
  const auto part_of = [=](int any) { return Part(seed, any, size); };
  const Part own = part_of(rank);
  Halo halo(engine, own.layout());
  check_both_directions(halo, part_of, part_of, rank, size, stage);
}

/// The two grids have nothing in common, not even their division among the ranks.
template <std::size_t N, class AnyEngine, class Stage>
void check_random_staggering(const AnyEngine& engine, unsigned seed, int rank, int size,
                             Stage stage) {
  SCOPED_TRACE(seed);
  const auto blocks = [=](unsigned of) { return [=](int any) { return Block<N>(of, any, size); }; };
  Halo halo(engine, std::vector{blocks(seed)(rank).grid, blocks(seed + 1)(rank).grid});
  check_both_directions(halo, blocks(seed), blocks(seed + 1), rank, size, stage);
}

/// Every operation on every type, on a grid whose corners are ghosts several times.
template <class AnyEngine, class Stage>
void check_operations(const AnyEngine& engine, int rank, int size, Stage stage) {
  const auto block_of = [=](int any) {
    Block<2> block(0, any, size);
    block.grid = {
        .ranks = {size, 1}, .interior = {2, 3}, .width = {1, 1}, .periodic = {true, true}};
    block.origin = {2 * static_cast<std::size_t>(any), 0};
    block.global = {2 * static_cast<std::size_t>(size), 3};
    return block;
  };
  const Grid<2> grid = block_of(rank).grid;
  Halo halo(engine, grid);
  for_each_operation([&]<class T>(T, Op op) {
    auto u = values_on<T>(rank, grid.cells());
    stage([&](auto us) { halo.reduce(op, us); }, u);
    EXPECT_EQ(u, reduced_field<T>(block_of, rank, size, op)) << static_cast<int>(op);
  });

  // Rows that are padded, and complex numbers in arrays.
  using Pair = std::array<std::complex<float>, 2>;
  const auto pairs_of = [&](const std::vector<float>& values) {
    std::vector<Pair> padded(std::size_t{4} * 7);
    for (std::size_t i = 0; i < values.size(); ++i)
      padded[i / 5 * 7 + i % 5] = {{{values[i], -values[i]}, {2 * values[i], 0}}};
    return padded;
  };
  auto pairs = pairs_of(values_on<float>(rank, grid.cells()));
  stage([&](auto all) { halo.reduce(Op::sum, all.shape(4, 7).box({0, 0}, {4, 5})); }, pairs);
  EXPECT_EQ(pairs, pairs_of(reduced_field<float>(block_of, rank, size, Op::sum)));
}

/// One rank's boxes of a random array. The ranks have the pieces of random cuts, and want anything.
template <std::size_t N>
struct RandomBoxes {
  RandomBoxes(unsigned seed, int rank, int size) {
    std::mt19937 shared(seed);
    std::mt19937 own(seed + static_cast<unsigned>(rank) + 1);
    std::vector<Box<N>> pieces(1);
    for (std::size_t axis = 0; axis < N; ++axis) {
      pieces[0].start[axis] = shared() % 3;
      pieces[0].extent[axis] = 1 + shared() % (N <= 2 ? 40 : 9);
      const std::size_t skipped = own() % 2 == 0 ? 0 : own() % pieces[0].extent[axis];
      const std::size_t rest = pieces[0].extent[axis] - skipped;
      want.start[axis] = pieces[0].start[axis] + skipped;
      want.extent[axis] = own() % 2 == 0 ? rest : own() % (rest + 1);
    }
    while (std::ssize(pieces) < size) {
      const std::size_t axis = shared() % N;
      Box<N>& lower = pieces[shared() % pieces.size()];
      Box<N> upper = lower;
      lower.extent[axis] = shared() % (lower.extent[axis] + 1);
      upper.start[axis] += lower.extent[axis];
      upper.extent[axis] -= lower.extent[axis];
      pieces.push_back(upper);
    }
    std::ranges::shuffle(pieces, shared);
    have = pieces[static_cast<std::size_t>(rank)];
  }

  Box<N> want;
  Box<N> have;
};

/// A box of an array in which each value names its cell and level. It is row-major, or else has its
/// axes and levels in reverse.
template <std::size_t N>
std::vector<std::int64_t> cells_of(const Box<N>& box, std::size_t levels, bool is_reversed) {
  std::array<std::size_t, N + 1> extents{};
  std::ranges::copy(box.extent, extents.begin());
  extents.back() = levels;
  std::vector<std::int64_t> values(box.size() * levels);
  for (std::size_t flat = 0; flat < values.size(); ++flat) {
    for (std::size_t step = 0, rest = flat; step <= N; ++step) {
      const std::size_t axis = is_reversed ? step : N - step;
      const std::size_t at = rest % extents[axis] + (axis < N ? box.start[axis] : 1);
      values[flat] += static_cast<std::int64_t>(at << (8 * axis));
      rest /= extents[axis];
    }
  }
  return values;
}

/// A view of what `cells_of` returns, with the axes of the box and then the levels.
template <std::size_t N>
auto view_of(const Box<N>& box, std::size_t levels, bool is_reversed, View<std::int64_t> flat) {
  std::array<std::size_t, N + 1> extents{};
  std::ranges::copy(box.extent, extents.begin());
  extents.back() = levels;
  if (is_reversed) std::ranges::reverse(extents);
  return is_reversed ? flat.shape(extents).transpose() : flat.shape(extents);
}

template <std::size_t N, class AnyEngine, class Stage>
void check_random_redistribution(const AnyEngine& engine, unsigned seed, int rank, int size,
                                 Stage stage) {
  SCOPED_TRACE(seed);
  const RandomBoxes<N> boxes(seed, rank, size);
  const Box<N>& want = boxes.want;
  const Box<N>& have = boxes.have;
  Redistribution plan(engine, want, have);

  auto from = cells_of(have, 1, false);
  std::vector<std::int64_t> to(want.size());
  stage([&](auto flat_to, auto flat_from) { plan.run(flat_to, flat_from); }, to, from);
  EXPECT_EQ(to, cells_of(want, 1, false));

  // Each rank lays its arrays out in its own way. Every other run is in place.
  for (unsigned way = 0; way < 8; ++way) {
    const std::size_t levels = 1 + way / 4;
    const unsigned own_way = way + static_cast<unsigned>(rank) * (seed % 4);
    const bool reverses_to = (own_way & 1U) != 0;
    const bool reverses_from = (own_way & 2U) != 0;
    auto both = cells_of(have, levels, reverses_from);
    const std::size_t first = (way + seed) % 2 == 0 ? both.size() : 0;
    both.resize((have.size() + want.size()) * levels);
    const auto run = [&](View<std::int64_t> all) {
      plan.run(view_of(want, levels, reverses_to, all.slice(first, want.size() * levels)),
               view_of(have, levels, reverses_from, all.slice(0, have.size() * levels)));
    };
    stage(run, both);
    const auto result = std::span(both).subspan(first, want.size() * levels);
    EXPECT_EQ(std::vector(result.begin(), result.end()), cells_of(want, levels, reverses_to))
        << way;
  }
}

}  // namespace transom::test
