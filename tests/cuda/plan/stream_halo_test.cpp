#include "cuda/with_gpu.hpp"
#include "support/grids.hpp"

namespace transom::test {
namespace {

class StreamHalos : public WithGpu {
 protected:
  /// Nothing synchronizes between the exchanges, and each result is copied away in the stream.
  template <class Part>
  void exchange_thrice(Halo& halo, const Part& part) {
    constexpr std::size_t steps = 3;
    const std::size_t cells = part.numbers(false).size();
    auto u = gpu.allocate<double>(cells);
    auto own = DeviceArea().allocate<std::uint8_t>(cells);
    const auto bytes = device_view(own.data(), cells);
    std::array<std::vector<double>, steps> doubles;
    std::array<std::vector<std::uint8_t>, steps> chars;
    for (std::size_t step = 0; step < steps; ++step) {
      engine.copy(u, doubles[step] = field_of<double>(part, false, step));
      engine.copy(bytes, chars[step] = field_of<std::uint8_t>(part, false, step));
      step == 1 ? halo.exchange(bytes, u) : (halo.start(bytes, u), halo.finish());
      engine.copy(doubles[step], u);
      engine.copy(chars[step], bytes);
    }
    engine.synchronize();
    for (std::size_t step = 0; step < steps; ++step) {
      EXPECT_EQ(doubles[step], field_of<double>(part, true, step));
      EXPECT_EQ(chars[step], field_of<std::uint8_t>(part, true, step));
    }
  }

  template <std::size_t N>
  void exchange_on_a_random_grid() {
    const Block<N> block(next_seed(), rank, size, 3);
    Halo halo(engine, block.grid);
    exchange_thrice(halo, block);
  }

  /// A field of `ring`, before or after an exchange.
  [[nodiscard]] std::vector<int> ring_field(std::size_t levels, bool exchanged) const {
    std::vector<int> values;
    const int own = 2 * rank;
    for (const int cell :
         {exchanged ? 2 * previous + 1 : -1, own, own + 1, exchanged ? 2 * next : -1}) {
      const auto part = counting(levels, cell * 1'000'000 + static_cast<int>(levels));
      values.insert(values.end(), part.begin(), part.end());
    }
    return values;
  }

  /// Differs when the suite is repeated.
  static unsigned next_seed() {
    static unsigned seed = 0;
    return seed++;
  }

  const Grid<1> ring{.ranks = {size}, .interior = {2}, .width = {1}, .periodic = {true}};
};

TEST_F(StreamHalos, FillTheGhostsOfRandomGrids) {
  exchange_on_a_random_grid<1>();
  exchange_on_a_random_grid<2>();
  exchange_on_a_random_grid<3>();
  exchange_on_a_random_grid<4>();
}

TEST_F(StreamHalos, FillTheGhostsOfARandomMesh) {
  const Patch patch(next_seed(), rank, size, 60);
  Halo halo(engine, Mesh{patch.owned, patch.ghosts});
  exchange_thrice(halo, patch);
}

TEST_F(StreamHalos, TakeAnyMemoryLayoutAndWidth) {
  Block<2> block(next_seed(), rank, size);
  block.grid.column_major = false;
  const auto [rows, columns] = block.grid.extents();
  auto pageable = field_of<float>(block, false, 1, 5);
  auto for_pitched = field_of<int>(block, false, 2);
  auto for_window = field_of<double>(block, false, 3);
  auto storage = gpu.allocate<int>(rows * (columns + 3));
  const auto pitched = storage.view().shape(rows, columns + 3).box({0, 0}, {rows, columns});
  auto window = area.allocate<double>(for_window.size());
  engine.copy(pitched, for_pitched);
  engine.copy(window, for_window);

  Halo halo(engine, block.grid, {.cell_bytes = 16});
  halo.exchange(view(pageable).shape(rows, columns, 5), pitched, window);
  engine.copy(for_pitched, pitched);
  engine.synchronize();
  EXPECT_EQ(pageable, field_of<float>(block, true, 1, 5));
  EXPECT_EQ(for_pitched, field_of<int>(block, true, 2));
  EXPECT_EQ(contents(window), field_of<double>(block, true, 3));
}

TEST_F(StreamHalos, FollowASlowKernelAndFreeTheirSourceInOrder) {
  Halo halo(engine, ring);
  auto u = gpu.allocate<int>(4);
  auto seen = gpu.allocate<int>(5 * u.size());
  std::vector<int> expected;
  for (int step = 0; step < 5; ++step) {
    fill(u, 100 * rank + step, step == rank ? 2000 : 0);
    halo.start(u);
    halo.finish();
    engine.copy(seen.view().slice(expected.size(), 4), u);
    for (const int value : {100 * previous + 2, 100 * rank + 1, 100 * rank + 2, 100 * next + 1}) {
      expected.push_back(value + step);
    }
  }
  EXPECT_EQ(read(seen), expected);
}

TEST_F(StreamHalos, TakeMoreFieldsThanAKernelsArgumentHolds) {
  Halo halo(engine, ring);
  constexpr std::size_t count = 70;
  auto all = gpu.allocate<int>(8 * count);
  for (const std::size_t half : {0U, 1U, 1U, 0U}) {
    std::vector<HaloField> fields;
    std::vector<int> expected = counting(all.size(), 1000 * rank);
    for (std::size_t first = 4 * half; first < all.size(); first += 8) {
      fields.emplace_back(all.view().slice(first, 4));
      expected[first] = 1000 * previous + static_cast<int>(first) + 2;
      expected[first + 3] = 1000 * next + static_cast<int>(first) + 1;
    }
    fill(all, 1000 * rank);
    halo.exchange(fields);
    EXPECT_EQ(read(all), expected);
    if (!may_capture) continue;
    const Graph graph(stream, [&] { halo.exchange(fields); });
    EXPECT_LE(graph.nodes(), 3U);
    fill(all, 1000 * rank);
    graph.launch();
    EXPECT_EQ(read(all), expected);
  }
}

TEST_F(StreamHalos, GrowBetweenExchangesThatAreStillQueued) {
  const std::array<std::size_t, 9> widths{1, 1, 300, 1, 300, 301, 9000, 2, 9000};
  std::vector<SharedBuffer<int>> fields;
  fields.reserve(widths.size());
  for (const std::size_t levels : widths) {
    fields.push_back(gpu.allocate<int>(4 * levels));
  }
  for (const HaloOptions& options : {HaloOptions{}, HaloOptions{.cell_bytes = 16}}) {
    Halo halo(engine, ring, options);
    for (std::size_t i = 0; i < widths.size(); ++i) {
      copy_now(fields[i].data(), ring_field(widths[i], false).data(), fields[i].size(), stream);
    }
    for (std::size_t i = 0; i < widths.size(); ++i) {
      if (i == me) dawdle();
      halo.exchange(fields[i].view().shape(4, widths[i]));
    }
    EXPECT_EQ(halo.cell_bytes(), 9000 * sizeof(int));
    for (std::size_t i = 0; i < widths.size(); ++i) {
      EXPECT_EQ(read(fields[i]), ring_field(widths[i], true));
    }
  }
}

TEST_F(StreamHalos, NeedOnlyTheirNeighboursStartAsTheyGrow) {
  SKIP_UNLESS(!by_nccl);
  std::array halos{Halo(engine, ring), Halo(engine, ring)};
  for (const std::size_t levels : {1U, 9000U}) {
    std::array fields{ring_field(levels, false), ring_field(levels, false)};
    if (rank == 0) barrier();
    for (const std::size_t i : {me % 2, 1 - me % 2})
      halos[i].start(view(fields[i]).shape(4, levels));
    if (rank != 0) barrier();
    halos[me % 2].finish();
    dma.fence();
    halos[1 - me % 2].finish();
    engine.synchronize();
    for (const auto& field : fields) EXPECT_EQ(field, ring_field(levels, true));
  }
}

TEST_F(StreamHalos, TakeTheMemoryOfTheirWidestExchange) {
  constexpr std::size_t mib = std::size_t{1} << 20U;
  DeviceWindowArea spare(area);
  StreamEngine own(spare, stream);
  const Grid<3> grid{{size, 1, 1}, {32, 32, 32}, {1, 1, 1}, {true, true, true}};
  auto u = spare.allocate<double>(grid.cells());
  const std::size_t at_first = spare.statistics().bytes_reserved;
  Halo small(own, grid);
  small.exchange(u);
  EXPECT_EQ(spare.statistics().bytes_reserved, at_first);

  // Two cells go each way, and there are at most three boxes of them.
  auto wide = spare.allocate<std::byte>(4 * mib);
  spare.trim();
  const std::size_t with_fields = spare.statistics().bytes_reserved;
  std::optional<Halo> halo(std::in_place, own, ring);
  for (const std::size_t bytes : {mib / 2, 3 * mib / 4, mib}) {
    halo->exchange(wide.view().slice(0, 4 * bytes).shape(4, bytes));
  }
  own.synchronize();
  spare.trim();
  EXPECT_GE(spare.statistics().bytes_reserved - with_fields, 4 * mib);
  EXPECT_LE(spare.statistics().bytes_reserved - with_fields, 8 * mib);
  halo.reset();
  spare.trim();
  EXPECT_EQ(spare.statistics().bytes_reserved, with_fields);
  spare.close();
}

TEST_F(StreamHalos, FindOutThatANeighbourHasGrownAlone) {
  SKIP_UNLESS(size == 2 && !by_words);
  DeviceWindowArea spare(area);
  StreamEngine own(spare, stream);
  Halo halo(own, ring);
  auto u = spare.allocate<int>(400);
  halo.exchange(u.view().slice(0, 4));
  own.synchronize();
  barrier();
  const std::size_t levels = rank == 0 ? 1 : 100;
  EXPECT_ERROR(InvalidArgument, halo.exchange(u.view().slice(0, 4 * levels).shape(4, levels)),
               "(int32_t)", "(100 levels of int32_t)");
  spare.close();
}

TEST_F(StreamHalos, RefuseWhatDoesNotFit) {
  Halo halo(engine, ring);
  auto u = gpu.allocate<int>(4);
  std::vector<int> on_host(4);
  EXPECT_ERROR(InvalidArgument, halo.exchange(u.view().slice(0, 3)), "field 0", "has 3");
  EXPECT_ERROR(InvalidArgument, halo.exchange(device_view(on_host.data(), 4)), "device memory");
  EXPECT_ERROR(InvalidArgument, Halo(dma, ring).exchange(u), "device");
  halo.exchange(u);
  if (size != 2) return;
  EXPECT_ERROR(Error, rank == 0 ? Halo(dma, ring) : Halo(engine, ring), "rank 0", "rank 1",
               "stream");
}

TEST_F(StreamHalos, FindOutThatNeighboursGaveOtherFields) {
  SKIP_UNLESS(size == 2);
  DeviceWindowArea spare(area);  // which on the nccl route does not survive that
  Halo halo(StreamEngine(spare, stream), ring);
  auto u = spare.allocate<int>(4);
  std::vector<int> on_host(4);
  EXPECT_ERROR(InvalidArgument, rank == 0 ? halo.exchange(u) : halo.exchange(u, on_host), "1 field",
               "2 fields");
  spare.close();  // the exchange that failed has still queued work on its fields
}

TEST_F(StreamHalos, NameTheTypesOfNeighboursThatDiffer) {
  SKIP_UNLESS(size == 2 && !by_words);  // by words, see the tests of endings
  for (const bool is_first_exchange : {true, false}) {
    DeviceWindowArea spare(area);
    StreamEngine own(spare, stream);
    Halo halo(own, ring);
    auto u = spare.allocate<double>(4);
    auto n = spare.allocate<std::int64_t>(4);
    if (!is_first_exchange) halo.exchange(u, n);
    own.synchronize();
    barrier();
    EXPECT_ERROR(InvalidArgument, rank == 0 ? halo.exchange(u, n) : halo.exchange(n, u),
                 "(double, int64_t)", "(int64_t, double)");
    spare.close();
  }
}

}  // namespace
}  // namespace transom::test
