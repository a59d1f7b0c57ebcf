#include "support/allocations.hpp"
#include "support/grids.hpp"
#include "support/world.hpp"

namespace transom::test {
namespace {

class Halos : public WithArea {
 protected:
  /// Three types in one exchange, back to back, and between two sets of arrays.
  template <class Part>
  static void exchange_thrice(Halo& halo, const Part& part) {
    std::vector<double> u;
    std::vector<double> spare;
    for (std::size_t step = 0; step < 3; ++step) {
      std::swap(u, spare);
      u = field_of<double>(part, false, step);
      auto bytes = field_of<std::uint8_t>(part, false, step);
      auto floats = field_of<float>(part, false, step);
      halo.exchange(bytes, u, floats);
      EXPECT_EQ(u, field_of<double>(part, true, step));
      EXPECT_EQ(bytes, field_of<std::uint8_t>(part, true, step));
      EXPECT_EQ(floats, field_of<float>(part, true, step));
    }
  }

  template <std::size_t N>
  void exchange_on_random_grids(unsigned count) {
    for (unsigned seed = 0; seed < count; ++seed) {
      SCOPED_TRACE(seed);
      const Block<N> block(seed, rank, size, N == 4 ? 3 : 5);
      Halo halo(dma, block.grid);
      exchange_thrice(halo, block);
    }
  }

  [[nodiscard]] Grid<2> ring(std::size_t rows = 3) const {
    return {.ranks = {1, size}, .interior = {rows, 2}, .width = {0, 1}, .periodic = {false, true}};
  }

  /// Exchanges a field of `ring()` whose cells hold their rank and the step.
  void expect_ring_to_work(Halo& halo, std::size_t rows, int step = 0) const {
    std::vector<int> u(rows * 4, rank + step);
    halo.exchange(u);
    std::vector<int> expected;
    for (std::size_t row = 0; row < rows; ++row) {
      for (const int from : {previous, rank, rank, next}) expected.push_back(from + step);
    }
    EXPECT_EQ(u, expected);
  }

  // Building is slow where MPI spins on too few cores.
  const unsigned seeds = size <= 2 ? 24 : 4;
};

TEST_F(Halos, FillTheGhostsOfRandomGrids) {
  exchange_on_random_grids<1>(seeds / 2);
  exchange_on_random_grids<2>(seeds);
  exchange_on_random_grids<3>(seeds);
  exchange_on_random_grids<4>(seeds / 2);
}

TEST_F(Halos, NumberRanksAsMpiDoes) {
  std::array<int, 3> blocks{};
  MPI_Dims_create(size, 3, blocks.data());
  const std::array<int, 3> periodic{1, 1, 1};
  MPI_Comm cart = MPI_COMM_NULL;
  barrier();
  MPI_Cart_create(MPI_COMM_WORLD, 3, blocks.data(), periodic.data(), 0, &cart);
  const Grid<3> grid{blocks, {1, 1, 1}, {1, 1, 1}, {true, true, true}};
  std::array<int, 3> own{};
  MPI_Cart_coords(cart, rank, 3, own.data());
  EXPECT_EQ(grid.coordinates(rank), own);

  std::vector<int> u(27, rank);
  Halo(dma, grid).exchange(u);
  for (int cell = 0; cell < 27; ++cell) {
    const std::array there{own[0] + cell / 9 - 1, own[1] + cell / 3 % 3 - 1, own[2] + cell % 3 - 1};
    int expected = -1;
    MPI_Cart_rank(cart, there.data(), &expected);
    EXPECT_EQ(u[static_cast<std::size_t>(cell)], expected);
  }
  MPI_Comm_free(&cart);
}

TEST_F(Halos, FillTheGhostsOfRandomMeshes) {
  for (unsigned seed = 0; seed < seeds / 2; ++seed) {
    const Patch patch(seed, rank, size);
    Halo halo(dma, Mesh{.owned = patch.owned, .ghosts = patch.ghosts});
    exchange_thrice(halo, patch);
  }
}

TEST_F(Halos, TakeNarrowIndices) {
  const std::array owned{10 * rank, -10 * rank - 1};
  const std::array<std::int64_t, 2> ghosts{-10L * next - 1, 10L * previous};
  std::vector<int> u{owned[0], owned[1], 7, 7};
  Halo(dma, Mesh{owned, ghosts}).exchange(u);
  EXPECT_EQ(u, (std::vector{owned[0], owned[1], -10 * next - 1, 10 * previous}));
}

TEST_F(Halos, TakeLevelsInEitherOrderAndBeyondTheirReservation) {
  const Patch patch(2, rank, size);
  const std::size_t cells = patch.owned.size() + patch.ghosts.size();
  constexpr std::size_t levels = 7;
  for (const std::size_t room : {16U, 48U, 200U}) {
    Halo halo(dma, Mesh{patch.owned, patch.ghosts}, {.cell_bytes = room});
    EXPECT_GE(halo.cell_bytes(), room);
    EXPECT_LT(halo.cell_bytes(), room + 16);
    auto tag = field_of<std::int16_t>(patch, false, room);
    auto u = field_of<double>(patch, false, room, levels);
    std::vector<double> turned(u.size());
    const auto by_cell = view(u).shape(cells, levels);
    const auto by_level = view(turned).shape(levels, cells).transpose();
    dma.put(by_level, by_cell);
    // Neighbours need not lay their levels out alike.
    rank % 2 == 0 ? halo.exchange(tag, by_cell, by_level) : halo.exchange(tag, by_level, by_cell);
    EXPECT_EQ(tag, field_of<std::int16_t>(patch, true, room));
    EXPECT_EQ(u, field_of<double>(patch, true, room, levels));
    dma.put(by_cell, by_level);
    EXPECT_EQ(u, field_of<double>(patch, true, room, levels));
  }
}

TEST_F(Halos, TakePaddedArraysBuffersAndListsOfFields) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    Block<2> block(seed, rank, size);
    block.grid.column_major = false;
    const auto [rows, columns] = block.grid.extents();
    auto pairs = field_of<float>(block, false, 1, 2);
    auto dense = field_of<int>(block, false, 2);
    auto buffer = area.allocate<int>(dense.size());
    std::vector<int> storage((rows + 1) * (columns + 3));
    const auto padded =
        view(storage).shape(columns + 3, rows + 1).transpose().box({1, 2}, {rows, columns});
    dma.put(buffer, dense);
    dma.put(padded, dense);

    const std::vector<HaloField> fields{view(pairs).shape(rows, columns, 2), buffer, padded};
    Halo(dma, block.grid, {.cell_bytes = 8}).exchange(fields);
    dma.put(dense, padded);
    EXPECT_EQ(pairs, field_of<float>(block, true, 1, 2));
    EXPECT_EQ(dense, field_of<int>(block, true, 2));
    EXPECT_EQ(contents(buffer), dense);
  }
}

TEST_F(Halos, CarryMessagesOfEverySizeClass) {
  for (const std::size_t rows :
       {1906U, 1907U, 8050U, 8051U, 9585U, 9586U, 70'000U, 129'010U, 129'011U}) {
    Halo halo(dma, ring(rows));
    for (int step = 0; step < 3; ++step) expect_ring_to_work(halo, rows, step);
  }
}

TEST_F(Halos, ChangeGhostsOnlyBetweenStartAndFinish) {
  Halo halo(dma, ring(1));
  std::array u{-1, rank, rank, -1};
  if (rank != 0) halo.start(u);
  barrier();
  if (rank == 0) {
    dma.progress();
    EXPECT_EQ(u, (std::array{-1, 0, 0, -1}));
    halo.start(u);
  }
  dma.fence();  // other collectives may come between the two
  halo.finish();
  EXPECT_EQ(u, (std::array{previous, rank, rank, next}));
}

TEST_F(Halos, NeedOnlyTheirNeighboursStartHoweverWide) {
  const Grid<1> grid{.ranks = {size}, .interior = {1}, .width = {1}, .periodic = {true}};
  for (const std::size_t levels : {2U, 9U, 50'000U}) {
    std::array halos{Halo(dma, grid, {.cell_bytes = 16}), Halo(dma, grid, {.cell_bytes = 16})};
    std::array fields{std::vector(3 * levels, rank), std::vector(3 * levels, -rank)};
    for (const std::size_t i : {0U, 1U}) halos[i].start(view(fields[i]).shape(3, levels));
    halos[me % 2].finish();
    dma.fence();
    halos[1 - me % 2].finish();
    EXPECT_EQ(fields[0].front(), previous);
    EXPECT_EQ(fields[1].back(), -next);
  }
}

TEST_F(Halos, FollowEachOtherWhileRanksDrift) {
  Halo one(dma, ring());
  Halo other(dma, ring(5));
  for (int step = 0; step < 300; ++step) {
    if (step % 100 == rank) dawdle();
    expect_ring_to_work(one, 3, step);
    if (step % 3 == 0) expect_ring_to_work(other, 5, -step);
  }
}

TEST_F(Halos, WaitOnlyForNeighbours) {
  SKIP_UNLESS(size >= 3);
  Halo halo(dma, Grid<1>{.ranks = {size}, .interior = {1}, .width = {1}, .periodic = {false}});
  const Signal done = area.signal();
  std::array u{-1, rank, -1};
  if (rank == last) dma.wait(done, 1);
  halo.exchange(u);
  if (rank == 0) dma.notify(last, done);
  EXPECT_EQ(u, (std::array{rank - 1, rank, rank == last ? -1 : next}));
}

TEST_F(Halos, SendOneMessageANeighbourAndAllocateNothing) {
  const Grid<3> grid{{1, 1, size}, {4, 4, 4}, {1, 1, 1}, {true, true, true}};
  Halo halo(dma, grid);
  std::vector<double> u(grid.cells());
  std::vector<char> mask(grid.cells());
  halo.exchange(u, mask);
  barrier();
  const spy::Counts before = spy::counts();
  const std::size_t made = allocations_in(10, [&] { halo.exchange(u, mask); });
  const spy::Counts after = spy::counts();
  barrier();

  const auto by_mpi = [&](int peer) { return is_direct(peer) ? 0U : 1U; };
  EXPECT_EQ(after.messages - before.messages,
            10 * (by_mpi(next) + (size > 2 ? by_mpi(previous) : 0)));
  EXPECT_EQ(after.collectives, before.collectives);
  EXPECT_EQ(after.one_sided, before.one_sided);
  EXPECT_EQ(made, 0U);
  std::vector<int> counted;
  EXPECT_GT(allocations_in(10, [&] { counted.resize(2 * counted.capacity() + 1); }), 0U);
}

TEST_F(Halos, OutliveTheirEngineAndArea) {
  std::optional<Halo> halo;
  {
    const WindowArea own(MPI_COMM_WORLD);
    Halo made(Engine(own), ring());
    halo.emplace(std::move(made));
    // NOLINTNEXTLINE(bugprone-use-after-move)
    EXPECT_ERROR(InvalidState, made.finish(), "halo", "moved");
  }
  const WindowArea newer(MPI_COMM_WORLD);
  expect_ring_to_work(*halo, 3);
}

TEST_F(Halos, LetTheirAreaCloseInMidExchange) {
  WindowArea own(MPI_COMM_WORLD);
  Halo halo(Engine(own), ring(50'000));
  std::vector<int> u(200'000);
  if (rank % 2 == 0) halo.start(u);
  own.close();
  EXPECT_ERROR(InvalidState, halo.exchange(u), "close()");
}

TEST_F(Halos, RefuseGridsThatDoNotFit) {
  const auto build = [&](auto change) {
    Grid<2> grid = ring();
    if (rank == last) change(grid);
    return Halo(dma, grid);
  };
  const std::string culprit = "rank " + std::to_string(last);
  EXPECT_ERROR(InvalidArgument, build([](auto& grid) { grid.ranks[0] = 2; }), culprit, "2x",
               "the area has");
  EXPECT_ERROR(InvalidArgument, build([](auto& grid) { grid.ranks[0] = 0; }), culprit, "axis 0");
  EXPECT_ERROR(InvalidArgument, build([](auto& grid) { grid.width[1] -= 4; }), culprit,
               "width of -3 along axis 1");
  Grid<2> too_wide = ring();
  too_wide.width[1] = std::size_t{1} << 40U;
  EXPECT_ERROR(InvalidArgument, Halo(dma, too_wide), "axis 1", "so wide", "1048576 blocks");
  EXPECT_ERROR(InvalidArgument, Halo(dma, std::vector<Grid<2>>()), "empty list");
  EXPECT_ERROR(InvalidArgument, build([](auto& grid) { grid.interior[0] -= 5; }), culprit, "-2");
  EXPECT_ERROR(InvalidArgument, build([](auto& grid) { grid.interior.fill(1UL << 40U); }), "large");
  EXPECT_ERROR(InvalidArgument, Halo(dma, ring(), {.cell_bytes = SIZE_MAX}), "cannot reserve");
  if (size > 1) {
    EXPECT_ERROR(OutOfMemory, Halo(dma, ring(), {.cell_bytes = 1UL << 46U}), "iB ", "on host");
    EXPECT_ERROR(InvalidArgument, build([](auto& grid) { grid.width[1] = 2; }), culprit,
                 "width along axis 1 is 2", "rank 0's is 1");
    EXPECT_ERROR(InvalidArgument, build([](auto& grid) {
                   grid.width_above = {{0, 2}};
                 }),
                 culprit, "width_above along axis 1 is 2");
    std::vector grids(rank == last ? 3 : 2, ring());
    EXPECT_ERROR(InvalidArgument, Halo(dma, grids), culprit, "grids is 3", "rank 0 it is 2");
    grids.resize(2);
    if (rank == last) ++grids[1].interior[0];
    EXPECT_ERROR(InvalidArgument, Halo(dma, grids), "grid 1's interior along axis 0");
    EXPECT_ERROR(InvalidArgument, build([](auto& grid) { grid.periodic[0] = true; }), culprit,
                 "periodic along axis 0");
    EXPECT_ERROR(InvalidArgument, build([](auto& grid) { grid.column_major = true; }), culprit,
                 "column_major");
    EXPECT_ERROR(InvalidArgument, build([](auto& grid) { grid.interior[0] = 4; }), culprit,
                 "along axis 0 is 3", "across axis 1, is 4");
    EXPECT_ERROR(PeerError, rank == 0 ? dma.fence() : void(Halo(dma, ring())), "fence", "Halo");
    EXPECT_ERROR(PeerError, rank == 0 ? Halo(dma, Mesh()) : Halo(dma, ring()), "mesh", "grid");
  }
  Halo halo(dma, ring());
  expect_ring_to_work(halo, 3);
}

TEST_F(Halos, RefuseMeshesThatDoNotFit) {
  const std::string culprit = "rank " + std::to_string(last);
  const std::array owned{rank, 100 + rank};
  const std::array ghosts{next, rank == last ? 77 : 0};
  EXPECT_ERROR(InvalidArgument, Halo(dma, Mesh{owned, ghosts}), culprit, "index 77",
               "no rank owns");
  const std::array twice{rank, rank == last ? 0 : 100 + rank};
  EXPECT_ERROR(InvalidArgument, Halo(dma, Mesh{.owned = twice}), "index 0", "rank 0 (entry 0)",
               culprit + " (entry 1)");
}

TEST_F(Halos, RefuseFieldsThatDoNotFitAndCarryOn) {
  Halo halo(dma, ring());
  std::vector<int> u(12);
  std::vector<int> twice(24);
  auto buffer = area.allocate<int>(12, {.name = "far"});
  const std::string own = "rank " + std::to_string(rank);
  EXPECT_ERROR(InvalidArgument, halo.exchange(u, twice), own, "field 1", "24", "3x4");
  EXPECT_ERROR(InvalidArgument, halo.exchange(view(u).shape(4, 3)), own, "4x3", "3x4");
  EXPECT_ERROR(InvalidArgument, halo.exchange(view(u.data(), {3, 4}, {0, 1})), "stride of 0");
  EXPECT_ERROR(InvalidArgument, halo.exchange(device_view(u.data(), 12)), "device");
  EXPECT_ERROR(InvalidArgument, halo.exchange(std::span<const HaloField>()), "needs a field");
  if (size > 1) {
    EXPECT_ERROR(InvalidArgument, halo.exchange(buffer.on(next)), "far", "memory");
  }
  EXPECT_ERROR(InvalidState, halo.finish(), "no exchange has been started");
  halo.start(u);
  EXPECT_ERROR(InvalidState, halo.start(u), "not been finished");
  halo.finish();
  expect_ring_to_work(halo, 3);
}

TEST_F(Halos, FindOutThatNeighboursGaveOtherFields) {
  SKIP_UNLESS(size == 2);
  for (const std::size_t rows : {3U, 3000U, 50'000U}) {
    Halo halo(dma, ring(rows), {.cell_bytes = rows == 3 ? 32U : 16U});
    std::vector<int> u(rows * 4, 5);
    std::vector<double> v(rows * 4);
    EXPECT_ERROR(InvalidArgument, rank == 0 ? halo.exchange(u) : halo.exchange(u, v, v), "rank 0",
                 "rank 1", "1 field with 4 bytes", "3 fields with 20 bytes");
    EXPECT_EQ(u, std::vector<int>(rows * 4, 5));
    EXPECT_ERROR(InvalidState, halo.exchange(u), "Build a new halo");
  }
}

TEST_F(Halos, NameTheTypesOfNeighboursThatDiffer) {
  SKIP_UNLESS(size == 2);
  std::vector<double> u(12, 0.5);
  std::vector<std::int64_t> n(12, 7);
  std::vector<std::array<float, 2>> pairs(12);
  std::vector<float> levels(24);
  const auto exchange = [&](const std::vector<HaloField>& first,
                            const std::vector<HaloField>& second) {
    Halo halo(dma, ring());
    expect_ring_to_work(halo, 3);
    halo.exchange(rank == 0 ? first : second);
  };
  EXPECT_ERROR(InvalidArgument, exchange({u, n}, {n, u}), "rank 0", "rank 1", "(double, int64_t)",
               "(int64_t, double)");
  EXPECT_ERROR(InvalidArgument, exchange({pairs}, {view(levels).shape(12, 2)}),
               "(std::array<float, 2>)", "(2 levels of float)");
  const std::vector<HaloField> many(100, u);
  std::vector<HaloField> but_one = many;
  but_one[90] = n;
  EXPECT_ERROR(InvalidArgument, exchange(many, but_one), "(100 x double)",
               "(90 x double, int64_t, 9 x double)");
  EXPECT_EQ(u, std::vector(12, 0.5));
  EXPECT_EQ(n, std::vector<std::int64_t>(12, 7));
}

TEST_F(Halos, TakeIntegersOfOneSignAndWidthAsOneType) {
  Halo halo(dma, ring(1));
  const auto exchange = [&]<class T>(T own) {
    std::vector<T> u(4, own);
    halo.exchange(u);
    EXPECT_EQ(u, (std::vector<T>{previous, rank, rank, next}));
  };
  rank == 0 ? exchange(static_cast<long>(rank)) : exchange(static_cast<long long>(rank));
}

TEST_F(Halos, FailOnceANeighbourHasDroppedIts) {
  SKIP_UNLESS(size > 1);
  std::optional<Halo> halo(std::in_place, dma, ring());
  expect_ring_to_work(*halo, 3);
  if (rank == 0) return halo.reset();
  std::vector<int> u(12);
  const auto go_on = [&] {
    for (int step = 0; step < size; ++step) halo->exchange(u);
  };
  EXPECT_ERROR(PeerError, go_on(), size == 2 ? "rank 0 has destroyed" : "has destroyed");
}

}  // namespace
}  // namespace transom::test
