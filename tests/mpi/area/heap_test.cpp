#include "support/area_suite.hpp"
#include "support/world.hpp"

#include <bit>
#include <optional>
#include <tuple>

namespace transom::test {
namespace {

class Heaps : public WithArea {
 protected:
  static WindowArea& area_with_heap() {
    static WindowArea made(MPI_COMM_WORLD,
                           {.heap_bytes = shared_area().rank() == 0 ? 1'000'000U : 8192U});
    return made;
  }

  WindowArea& home = area_with_heap();
  Heap& heap = home.heap();
  Engine engine{home};
};

TEST_F(Heaps, AllocateWithoutCommunicating) {
  const spy::Counts before = spy::counts();
  const void* first = nullptr;
  for (int round = 0; round <= rank + 1; ++round) {
    const auto odd = heap.allocate<char>(3);
    auto buffer = heap.allocate<int>(100, {.alignment = 1024});
    EXPECT_EQ(detail::address_of(buffer.data()) % 1024, 0U);
    EXPECT_EQ(std::ranges::count(buffer.span(), 0), 100);
    std::ranges::fill(buffer.span(), -1);
    if (round == 0) first = buffer.data();
    EXPECT_EQ(buffer.data(), first);
    EXPECT_EQ(heap.bytes_free(), heap.bytes_reserved() - 64U - 448U);
  }
  EXPECT_EQ(heap.bytes_free(), heap.bytes_reserved());
  EXPECT_EQ(heap.bytes_reserved(), rank == 0 ? 1'000'000U : 8192U);
  EXPECT_EQ(spy::counts().collectives + spy::counts().messages + spy::counts().one_sided,
            before.collectives + before.messages + before.one_sided);
}

/// The views of all handles have one buffer, so only its type tells one stream from the next.
TEST_F(Heaps, TakeStreamsOfSmallRequestsOfOneTypeAfterAnother) {
  constexpr std::size_t count = 16;
  const auto each_type = [](auto visit) {
    visit(char());
    visit(std::int64_t());
    visit(double());
    visit(std::int32_t());
  };
  const std::tuple blocks{heap.allocate<char>(count), heap.allocate<std::int64_t>(count),
                          heap.allocate<double>(count), heap.allocate<std::int32_t>(count)};
  const auto block_of_next = [&]<class T>(T) {
    auto handle = home.allocate<HeapHandle<T>>(1);
    engine.put_value(handle.on(previous), std::get<HeapBuffer<T>>(blocks).handle());
    engine.fence();
    return heap.view(handle.span()[0]);
  };
  const std::tuple there{block_of_next(char()), block_of_next(std::int64_t()),
                         block_of_next(double()), block_of_next(std::int32_t())};
  const auto element = [&]<class T>(T, std::size_t i) {
    return std::get<View<T>>(there).slice(i * 7 % count, 1);
  };

  each_type([&]<class T>(T type) {
    for (std::size_t i = 0; i < count; ++i) engine.put_value(element(type, i), T{3});
  });
  engine.fence();
  each_type([&]<class T>(T type) {
    if constexpr (sizeof(T) > 1) {
      for (std::size_t i = 0; i < count; ++i)
        engine.accumulate_value(element(type, i), T{4}, Op::sum);
    }
  });
  engine.fence();
  each_type([&]<class T>(T) {
    const T expected = sizeof(T) > 1 ? 7 : 3;
    EXPECT_EQ(std::ranges::count(std::get<HeapBuffer<T>>(blocks).span(), expected), 16);
  });
}

/// Each rank builds a list of its own length. The next rank walks it, and counts its visits there.
TEST_F(Heaps, HoldListsThatPeersFollow) {
  struct Node {
    int value;
    HeapHandle<Node> next;
    HeapHandle<int> visits;
  };
  static_assert(std::is_trivially_copyable_v<HeapHandle<Node>>);
  auto head = home.allocate<HeapHandle<Node>>(1);
  EXPECT_FALSE(head.span()[0]);
  auto visits = heap.allocate<int>(1);
  std::vector<HeapBuffer<Node>> nodes;
  for (int i = 0; i < 3 + rank; ++i) {
    nodes.push_back(heap.allocate<Node>(1));
    nodes.back().span()[0] = {i, head.span()[0], visits.handle()};
    head.span()[0] = nodes.back().handle();
  }
  engine.fence();

  std::array<HeapHandle<Node>, 1> first{};
  engine.get(first, head.on(next)).wait();
  EXPECT_EQ(first[0].rank(), next);
  std::vector<int> values;
  std::array<Node, 1> node{};
  for (HeapHandle<Node> at = first[0]; at; at = node[0].next) {
    engine.get(node, heap.view(at)).wait();
    engine.fetch_add(heap.view(node[0].visits), 1);
    values.insert(values.begin(), node[0].value);
  }
  engine.fence();
  EXPECT_EQ(values, counting(3 + static_cast<std::size_t>(next), 0));
  EXPECT_EQ(visits.span()[0], 3 + rank);
}

TEST_F(Heaps, KeepASourceUntilItsPutIsDone) {
  auto inbox = home.allocate<int>(100'000);
  if (rank == 0) {
    auto source = heap.allocate<int>(100'000);
    std::ranges::fill(source.span(), 6);
    engine.put(inbox.on(last), source);
    source = {};
    source = heap.allocate<int>(100'000);
  }
  engine.fence();
  EXPECT_EQ(std::ranges::count(inbox.span(), 6), rank == last ? 100'000 : 0);
}

TEST_F(Heaps, GetTheirSourcesBackWithoutAFlush) {
  auto inbox = home.allocate<char>(100'000);
  const Signal arrived = home.signal();
  const Signal read = home.signal();
  for (std::uint64_t turn = 1; turn <= 40; ++turn) {  // four times the heap
    if (rank == 0) {
      const auto source = heap.allocate<char>(inbox.size());
      engine.put(inbox.on(last), source, arrived);
    }
    if (rank == last) {
      engine.wait(arrived, turn);
      engine.notify(0, read);
    }
    if (rank == 0) engine.wait(read, turn);
  }
  engine.fence();
  EXPECT_EQ(heap.bytes_free(), heap.bytes_reserved());
}

TEST_F(Heaps, RefuseWhatDoesNotFit) {
  EXPECT_ERROR(OutOfMemory, heap.allocate<char>(1'000'001, {.name = "big"}), "heap of", "big",
               "heap_bytes");
  EXPECT_ERROR(OutOfMemory, area.heap().allocate<char>(1), "no heap", "heap_bytes");
  EXPECT_ERROR(InvalidArgument, heap.allocate<double>(SIZE_MAX / 2), "overflows");
  EXPECT_ERROR(InvalidArgument, heap.allocate<char>(1, {.alignment = 1U << 20U}), "a page at most");
  EXPECT_ERROR(OutOfMemory,
               WindowArea(MPI_COMM_WORLD, {.heap_bytes = rank == 0 ? SIZE_MAX / 4 : 0}),
               "cannot allocate");

  const auto buffer = heap.allocate<int>(4);
  EXPECT_ERROR(InvalidArgument, heap.view(HeapHandle<int>()), "null handle");
  EXPECT_ERROR(InvalidArgument, area.heap().view(buffer.handle()), "another area");
  auto torn = std::bit_cast<detail::HeapAddress>(buffer.handle());
  torn.count = 250'001;
  EXPECT_ERROR(InvalidArgument, heap.view(std::bit_cast<HeapHandle<int>>(torn)), "250001 elements");
  torn.rank = size;
  EXPECT_ERROR(InvalidArgument, heap.view(std::bit_cast<HeapHandle<int>>(torn)), "names rank");
}

TEST_F(Heaps, GiveNoHandleToAnotherAreasMemory) {
  Area& as_area = heap;
  Area own = std::exchange(as_area, HostArea());
  EXPECT_ERROR(InvalidState, heap.allocate<int>(1), "another area was assigned to this heap");
  as_area = std::move(own);
  const auto buffer = heap.allocate<int>(1);
  EXPECT_EQ(buffer.handle().rank(), rank);
}

TEST_F(Heaps, BuffersKeepTheirAreaAndNoLonger) {
  WindowArea(MPI_COMM_WORLD).close();
  const std::size_t before = spy::counts().windows_live;
  auto buffer = WindowArea(MPI_COMM_WORLD, {.heap_bytes = 100}).heap().allocate<int>(1);
  WindowArea(MPI_COMM_WORLD).close();
  EXPECT_EQ(buffer.span()[0], 0);
  buffer = {};
  WindowArea closed(MPI_COMM_WORLD, {.heap_bytes = 100});
  buffer = closed.heap().allocate<int>(1);
  closed.close();
  EXPECT_EQ(spy::counts().windows_live, before);
  EXPECT_EQ(++buffer.span()[0], 1);
  EXPECT_ERROR(InvalidState, closed.heap().allocate<int>(1), "close()");
}

TEST(PoolOverAHeap, KeepsItsAreaAndItsBuffersOutliveThat) {
  PoolArea orphan(WindowArea(MPI_COMM_WORLD, {.heap_bytes = 100'000}).heap());
  WindowArea area(MPI_COMM_WORLD, {.heap_bytes = 100'000});  // which frees what all have let go of
  EXPECT_EQ(orphan.allocate<int>(10).size(), 10U);

  PoolArea pool(area.heap());
  auto kept = pool.allocate<int>(10);
  static_cast<void>(pool.allocate<int>(10));
  kept.span()[9] = 5;
  area.close();
  EXPECT_ERROR(InvalidState, pool.allocate<int>(20'000), "close()");
  EXPECT_EQ(kept.span()[9], 5);
}

std::shared_ptr<Area> make_heap() {
  static const WindowArea area(MPI_COMM_WORLD, {.heap_bytes = 1U << 20U});
  return {std::shared_ptr<int>(), &area.heap()};
}

INSTANTIATE_TEST_SUITE_P(OfAWindowArea, AnyArea, ::testing::Values(AreaKind{"heap", make_heap}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace transom::test
