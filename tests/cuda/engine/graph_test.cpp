// What a stream engine and its plans put into a CUDA graph, and what they refuse to.
#include "cuda/with_gpu.hpp"

#include <optional>
#include <thread>

namespace transom::test {
namespace {

class StreamGraphs : public WithGpu {
 protected:
  static constexpr unsigned edge = 6;
  static constexpr std::size_t row = edge + 2;

  /// The cells of all ranks' squares, which lie one below the other, after that many steps.
  [[nodiscard]] std::vector<unsigned> heat_after(int steps) const {
    const std::size_t rows = ranks * edge;
    std::vector<unsigned> now = counting<unsigned>(rows * edge, 1);
    for (int step = 0; step < steps; ++step) {
      const auto at = [&, old = now](std::size_t i, std::size_t j) {
        return old[i % rows * edge + j % edge];
      };
      for (std::size_t cell = 0; cell < now.size(); ++cell) {
        const std::size_t i = rows + cell / edge, j = edge + cell % edge;
        now[cell] = diffused(at(i, j), at(i - 1, j), at(i + 1, j), at(i, j - 1), at(i, j + 1));
      }
    }
    return now;
  }

  /// Runs steps of the heat equation: as many replays as each entry says, or for 0 one plain step.
  void expect_heat(const std::vector<int>& replays) {
    const Grid<2> grid{{size, 1}, {edge, edge}, {1, 1}, {true, true}};
    Halo halo(engine, grid);
    auto now = gpu.allocate<unsigned>(grid.cells());
    auto then = gpu.allocate<unsigned>(grid.cells());
    const auto interior = now.view().shape(row, row).box({1, 1}, {edge, edge});
    const auto own_part = [&](const std::vector<unsigned>& all) {
      const auto part = std::span(all).subspan(me * edge * edge, std::size_t{edge} * edge);
      return std::vector(part.begin(), part.end());
    };
    std::vector<unsigned> cells = own_part(heat_after(0));
    engine.copy(interior, cells);
    const auto step = [&] {
      halo.start(now);
      launch_diffuse(stream, then.data(), now.data(), edge, false);
      halo.finish();
      launch_diffuse(stream, then.data(), now.data(), edge, true);
      engine.copy(now, then);
    };
    std::optional<Graph> graph;
    int steps = 0;
    for (const int count : replays) {
      if (count != 0 && !graph) graph.emplace(stream, step);
      count == 0 ? step() : graph->launch(count);
      steps += std::max(count, 1);
    }
    engine.copy(cells, interior).wait();
    EXPECT_EQ(cells, own_part(heat_after(steps)));
  }

  const Grid<1> ring{.ranks = {size}, .interior = {2}, .width = {1}, .periodic = {true}};
};

TEST_F(StreamGraphs, ReplayAHeatStepBetweenPlainOnes) {
  EXPECT_EQ(gpu.can_capture(), may_capture);
  SKIP_UNLESS(may_capture);
  expect_heat({5, 0, 2, 0, 0, 1});
  expect_heat({0, 3, 0});
}

TEST_F(StreamGraphs, DISABLED_ReplayAHeatStepAThousandTimes) {
  SKIP_UNLESS(may_capture);
  expect_heat({1000});
}

TEST_F(StreamGraphs, ReplayPutsAndSignals) {
  SKIP_UNLESS(may_capture);
  constexpr int replays = 12;
  auto inbox = gpu.allocate<int>(100);
  auto outbox = gpu.allocate<int>(100);
  const Signals signals = gpu.signals(2, Signalling::words);
  const Signal arrived = signals[0];
  const Signal is_free = signals[1];
  fill(outbox, 1000 * rank);
  engine.notify(previous, is_free);
  const auto step = [&] {
    engine.wait_next(is_free);
    engine.put(inbox.on(next), outbox, arrived);
    engine.wait_next(arrived);
    launch_increment(stream, outbox.data(), inbox.data(), 100);
    engine.notify(previous, is_free);
  };
  if (rank == 1) {  // which need not use a graph because the others do
    for (int i = 0; i < replays; ++i) step();
  } else {
    Graph(stream, step).launch(replays);
  }
  EXPECT_EQ(read(outbox), counting(100, 1000 * ((rank + replays * (size - 1)) % size) + replays));
}

TEST_F(StreamGraphs, ReplayEveryKindOfRequestBetweenFences) {
  SKIP_UNLESS(may_capture);
  auto words = gpu.allocate<int>(8);
  auto on_host = area.allocate<int>(2);
  auto indices = gpu.allocate<int>(2);
  auto fetched = PinnedArea().allocate<int>(2);
  const auto word = [&](int of, std::size_t index) { return words.on(of).slice(index, 1); };
  fill(indices, 0);
  const Graph graph(stream, [&] {
    engine.put_value(word(next, 0), rank + 1);
    engine.fence();
    engine.accumulate(word(next, 1), word(rank, 0), Op::sum);
    engine.fence();
    engine.put(on_host.on(next), words.view().select(indices));
    engine.fence();
    engine.get(fetched, on_host.on(previous));
    engine.fence();
  });
  graph.launch(3);
  engine.synchronize();
  const auto before = [&](int distance) { return (rank + 4 * size - distance) % size + 1; };
  EXPECT_EQ(read(fetched), (std::vector{before(3), 3 * before(4)}));
}

TEST_F(StreamGraphs, ReplayReductionsAndRedistributions) {
  SKIP_UNLESS(may_capture);
  Halo halo(engine, ring);
  Redistribution mirror(engine, Box<1>{{4 * (ranks - 1 - me)}, {4}}, Box<1>{{4 * me}, {4}});
  auto u = gpu.allocate<int>(4);
  auto mirrored = gpu.allocate<int>(4);
  fill(u, 10 * rank);
  Graph(stream, [&] {
    halo.reduce(Op::sum, u);
    mirror.run(mirrored, u);
  }).launch(3);
  const int of = last - rank;
  const int below = 10 * ((of + size - 1) % size) + 3, above = 10 * ((of + 1) % size);
  EXPECT_EQ(read(mirrored),
            (std::vector{10 * of, 10 * of + 1 + 3 * below, 10 * of + 2 + 3 * above, 10 * of + 3}));
}

TEST_F(StreamGraphs, KeepWhatTheyNameAliveAndThenLetItGo) {
  SKIP_UNLESS(may_capture);
  auto result = gpu.allocate<int>(4);
  const std::size_t in_use = gpu.statistics().bytes_in_use;
  std::optional<Graph> graph;
  {
    Halo halo(engine, ring);
    auto narrow = gpu.allocate<int>(4);
    auto wide = gpu.allocate<int>(400'000);
    const Signal arrived = gpu.signal(Signalling::words);
    auto backwards = gpu.allocate<int>(4);
    fill(narrow, 10 * rank);
    const std::array order{3, 2, 1, 0};
    engine.copy(backwards, order).wait();
    graph.emplace(stream, [&] {
      halo.exchange(narrow);
      engine.put(result.on(next), narrow.view().select(backwards), arrived);
      engine.wait_next(arrived);
    });
    halo.exchange(wide.view().shape(4, 100'000));  // which outgrows the graph's buffer
  }
  gpu.trim();
  std::vector<SharedBuffer<int>> successors(12);
  for (auto& one : successors) one = gpu.allocate<int>(4);
  graph->launch();
  const int before = (previous + size - 1) % size;
  EXPECT_EQ(read(result),
            (std::vector{10 * rank + 1, 10 * previous + 2, 10 * previous + 1, 10 * before + 2}));
  for (const auto& one : successors) EXPECT_EQ(read(one), std::vector(4, 0));
  successors.clear();
  graph.reset();
  for (int i = 0; i < 1000 && gpu.statistics().bytes_in_use != in_use; ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));  // for a thread of CUDA's
  EXPECT_EQ(gpu.statistics().bytes_in_use, in_use);
}

TEST_F(StreamGraphs, DoNotKeepExposedMemoryMapped) {
  SKIP_UNLESS(may_capture);
  auto memory = DeviceArea().allocate<int>(1);
  auto exposed = gpu.expose(memory);
  const Graph graph(stream, [&] { engine.put_value(exposed.on(next), rank); });
  graph.launch();
  exposed = {};
  gpu.trim();
  EXPECT_EQ(read(memory), std::vector{previous});
  memory = {};  // which the simulator allows only once the others have unmapped it
}

TEST_F(StreamGraphs, RefuseByNameWhatNeedsTheHostAndStayValid) {
  SKIP_UNLESS(!by_nccl);
  auto buffer = gpu.allocate<int>(8);
  auto large = gpu.allocate<std::array<int, 20>>(1);
  const Signal words = gpu.signal(Signalling::words);
  const Signal events = gpu.signal(Signalling::events);
  Halo halo(engine, ring);
  std::vector<int> pageable(4);
  const auto half = [&](std::size_t first) { return buffer.view().slice(first, 4); };
  fill(buffer, 0);
  Request captured;
  const Graph graph(stream, [&] {
    const char* const graphs = "cannot be part of the CUDA graph";
    EXPECT_ERROR(InvalidState, engine.put(half(0), pageable), "put", graphs, "pageable");
    EXPECT_ERROR(InvalidState, engine.copy(half(0), half(4).select(pageable)), "indices");
    EXPECT_ERROR(InvalidState, engine.copy(half(0), half(1)), "overlap");
    EXPECT_ERROR(InvalidState, engine.put_value(large, {}), "put_value", "64 bytes");
    EXPECT_ERROR(InvalidState, engine.put(half(4), half(0), events), "Signalling::words");
    EXPECT_ERROR(InvalidState, engine.notify(rank, events), "notify", "Signalling::words");
    EXPECT_ERROR(InvalidState, engine.wait_next(events), "wait_next", "Signalling::words");
    EXPECT_ERROR(InvalidState, engine.wait(words, 1), "Use wait_next");
    EXPECT_ERROR(InvalidState, engine.test(words, 1), "test", graphs);
    EXPECT_ERROR(InvalidState, engine.flush(), "flush", graphs);
    EXPECT_ERROR(InvalidState, engine.progress(), "progress", graphs);
    EXPECT_ERROR(InvalidState, engine.synchronize(), "synchronize", graphs);
    EXPECT_ERROR(InvalidState, StreamEngine(gpu, stream), "a stream engine", graphs);
    EXPECT_ERROR(InvalidState, halo.exchange(pageable), "halo", all_direct ? "pageable" : "stages");
    if (!gpu.is_direct(next)) {
      EXPECT_ERROR(InvalidState, engine.put(buffer.on(next), buffer), graphs, "staged");
    }
    if (!all_direct) {
      EXPECT_ERROR(InvalidState, engine.fence(), "fence", "direct");
    }
    for (int i = 0; i < 2000; ++i) dma.progress();  // serving must not spoil the capture
    captured = engine.copy(half(0), half(4));
  });
  EXPECT_EQ(graph.nodes(), 1U);
  EXPECT_ERROR(InvalidState, captured.wait(), "captured");
  graph.launch();
  EXPECT_EQ(read(buffer), (std::vector{4, 5, 6, 7, 4, 5, 6, 7}));

  halo.start(half(0));
  const Graph empty(stream, [&] { EXPECT_ERROR(InvalidState, halo.finish(), "halo", "graph"); });
  halo.finish();
  engine.fence();
}

TEST_F(StreamGraphs, AreRefusedOnTheNcclRoute) {
  SKIP_UNLESS(by_nccl);
  auto buffer = gpu.allocate<int>(4);
  Halo halo(engine, ring);
  const Graph graph(stream, [&] {
    EXPECT_ERROR(InvalidState, engine.put(buffer.on(next), buffer), "put", "nccl");
    EXPECT_ERROR(InvalidState, engine.fence(), "fence", "nccl");
    EXPECT_ERROR(InvalidState, halo.exchange(buffer), "halo", "nccl");
  });
  EXPECT_EQ(graph.nodes(), 0U);
  halo.exchange(buffer);
}

TEST_F(StreamGraphs, OfOnlySomeRanksCannotHoldAFenceOrAPlan) {
  SKIP_UNLESS(may_capture && !by_words && size == 2);
  Halo halo(engine, ring, {.cell_bytes = 4});
  Halo split(engine, ring, {.cell_bytes = 4});
  auto u = gpu.allocate<int>(4);
  const auto both = [&] {
    EXPECT_ERROR(PeerError, engine.fence(), "a stream fence in a CUDA graph");
    EXPECT_ERROR(InvalidArgument, halo.exchange(u), "in a CUDA graph", "the same call");
    split.start(u);
    EXPECT_ERROR(InvalidArgument, split.finish(), "in a CUDA graph", "the same call");
  };
  rank == 0 ? void(Graph(stream, both)) : both();
}

TEST_F(StreamGraphs, StayValidThroughCollectivesThatWaitForTheDevice) {
  std::optional<DeviceWindowArea> built;
  const Graph empty(stream, [&] { built.emplace(area); });
  DeviceWindowArea& own = built.value();
  auto buffer = own.allocate<int>(1000);
  const int* const address = buffer.data();
  auto result = gpu.allocate<int>(1);
  const Stream busy = make_stream();
  launch_fill(busy.get(), buffer.data(), buffer.size(), 1, 50'000);
  buffer = {};
  std::vector<int> reused(1000);
  const Graph graph(stream, [&] {
    fill(result, 7);
    buffer = own.allocate<int>(1000);
    EXPECT_EQ(buffer.data(), address);
    const detail::gpu::DeviceScope relaxed(own.device());
    copy_now(reused.data(), buffer.data(), reused.size(), busy.get());
    buffer = {};
    own.trim();
    EXPECT_EQ(own.statistics().bytes_in_use, 0U);
    own.close();
  });
  EXPECT_EQ(reused, std::vector(1000, 0));
  graph.launch();
  EXPECT_EQ(read(result), std::vector{7});
}

// Even and odd ranks take opposite orders, so each spin waits for a branch of the other's graph.
TEST_F(StreamGraphs, NeedOnlyANeighboursStartWhateverItWaitsForNext) {
  SKIP_UNLESS(may_capture && size % 2 == 0);
  Halo halo(engine, ring);
  Halo other(engine, ring);
  auto u = gpu.allocate<int>(4);
  auto v = gpu.allocate<int>(4);
  const Signal is_done = gpu.signal(Signalling::words);
  const auto expect_filled = [&](const std::function<void()>& step) {
    fill(u, 10 * rank);
    Graph(stream, step).launch(2);
    EXPECT_EQ(read(u),
              (std::vector{10 * previous + 2, 10 * rank + 1, 10 * rank + 2, 10 * next + 1}));
  };
  const auto around_finish = [&](auto before, auto after) {
    expect_filled([&] {
      halo.start(u);
      if (rank % 2 == 0) before();
      halo.finish();
      if (rank % 2 == 1) after();
    });
  };
  around_finish([&] { engine.wait_next(is_done); }, [&] { engine.notify(previous, is_done); });
  around_finish([&] { engine.fence(); }, [&] { engine.fence(); });
  around_finish([&] { other.exchange(v); }, [&] { other.exchange(v); });
}

TEST_F(StreamGraphs, OutliveARunThatIsNeverFinished) {
  SKIP_UNLESS(may_capture);
  auto u = gpu.allocate<int>(4);
  std::optional<Halo> halo(std::in_place, engine, ring, HaloOptions{.cell_bytes = 4});
  const Graph graph(stream, [&] {
    halo->start(u);
    halo.reset();
  });
  EXPECT_EQ(graph.nodes(), 1U);

  halo.emplace(engine, ring, HaloOptions{.cell_bytes = 4});
  EXPECT_ERROR(CudaError, Graph(stream, [&] { halo->start(u); }), "cudaStreamEndCapture");
  const Graph next_one(stream, [&] { EXPECT_ERROR(InvalidState, halo->finish(), "one graph"); });
  engine.fence();
}

TEST_F(StreamGraphs, LeaveThePlansOfOtherStreamsOutside) {
  SKIP_UNLESS(may_capture);
  auto u = gpu.allocate<int>(4);
  auto v = gpu.allocate<int>(4);
  const Stream beside = make_stream();
  StreamEngine outside(gpu, beside.get());
  launch_fill(beside.get(), v.data(), v.size(), 10 * rank);
  std::optional<Halo> halo(std::in_place, engine, ring);
  const Graph graph(stream, [&] {
    halo->start(u);
    halo->finish();
    halo.reset();
    halo.emplace(outside, ring);  // which inherits the first one's branch
    halo->start(v);
    halo->finish();
  });
  outside.synchronize();
  EXPECT_EQ(read(v), (std::vector{10 * previous + 2, 10 * rank + 1, 10 * rank + 2, 10 * next + 1}));
}

}  // namespace
}  // namespace transom::test
