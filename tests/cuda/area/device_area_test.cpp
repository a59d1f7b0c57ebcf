#include "cuda/with_gpu.hpp"

#include <optional>

namespace transom::test {
namespace {

using DeviceAreas = WithGpu;

TEST_F(DeviceAreas, GiveZeroedBuffersAlsoWhenReused) {
  for (int round = 0; round < 3; ++round) {
    auto buffer = gpu.allocate<int>(5000, {.alignment = 4096});
    EXPECT_EQ(detail::address_of(buffer.data()) % 4096, 0U);
    EXPECT_EQ(read(buffer), std::vector(5000, 0));
    fill(buffer, 1, 200);
  }
}

TEST_F(DeviceAreas, TakeCountsThatDifferByRank) {
  const auto count = [](int of) { return static_cast<std::size_t>(of) * 700'000; };
  auto buffer = gpu.allocate<int>(count(rank));
  EXPECT_EQ(buffer.on(next).size(), count(next));
  if (next != 0) engine.put_value(buffer.on(next).slice(count(next) - 1, 1), rank + 1);
  engine.fence();
  EXPECT_TRUE(rank == 0 || read(buffer).back() == rank);
}

TEST_F(DeviceAreas, CarveManyBuffersFromFewBlocks) {
  const DeviceWindowAreaStatistics before = gpu.statistics();
  std::vector<SharedBuffer<char>> buffers(60);
  for (auto& buffer : buffers) buffer = gpu.allocate<char>(500'000);
  EXPECT_EQ(gpu.statistics().bytes_in_use, before.bytes_in_use + 30'000'000);
  EXPECT_LE(gpu.statistics().blocks, before.blocks + 8);
  buffers.clear();
  gpu.trim();
  EXPECT_EQ(gpu.statistics().blocks, 1U);
}

TEST_F(DeviceAreas, LetGoOfAHostBufferOnceItsStreamIsDone) {
  const auto from = gpu.allocate<int>(4);
  const std::size_t before = area.statistics().bytes_in_use;
  auto to = area.allocate<int>(4);
  engine.get(to, from.on(rank));
  to = {};
  ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  area.trim();
  EXPECT_EQ(area.statistics().bytes_in_use, before);
}

TEST_F(DeviceAreas, MayDropAndRegrowWhileCopiesAreQueued) {
  std::size_t most_reserved = 0;
  for (int round = 0; round < 8; ++round) {
    const std::size_t count = 1000 + static_cast<std::size_t>(round % 4) * 200'000;
    auto source = gpu.allocate<int>(1000);
    auto target = gpu.allocate<int>(count);
    auto on_host = area.allocate<int>(1000);
    const Signal unheeded = gpu.signal();
    EXPECT_EQ(read(target), std::vector(count, 0));
    EXPECT_TRUE(is_zeroed(on_host));
    EXPECT_FALSE(engine.test(unheeded, 1));
    barrier();
    dma.fence();
    fill(source, 1, 500);
    engine.put(target.on(next).slice(count - 1000, 1000), source, unheeded);
    engine.put(on_host.on(next), source);
    most_reserved = std::max(most_reserved, gpu.statistics().bytes_reserved);
  }
  EXPECT_LE(most_reserved, 10U << 20U);
}

TEST_F(DeviceAreas, DoNotReuseAHostBufferUnderAQueuedCopy) {
  auto source = gpu.allocate<int>(1000);
  for (const bool has_left : {false, true}) {
    auto dropped = area.allocate<int>(1000);
    engine.put(dropped.on(next), source).wait();  // which pins its window
    fill(source, 1, 2000);
    const Request request = engine.put(dropped.on(next), source);
    if (has_left) engine.synchronize();
    dropped = {};
    auto successor = area.allocate<int>(1000);
    EXPECT_TRUE(!has_left || request.test());
    engine.fence();
    engine.synchronize();
    EXPECT_TRUE(is_zeroed(successor));
  }
}

TEST_F(DeviceAreas, FailToAllocateOnAllRanksAlike) {
  const std::size_t huge = rank == last ? std::size_t{1} << 44U : 3'000'000;
  EXPECT_ERROR(OutOfMemory, gpu.allocate<char>(huge), "on rank " + std::to_string(last), "is free");
  EXPECT_ERROR(InvalidArgument, gpu.allocate<char>(1, {.alignment = rank == 0 ? 3U : 4U}), "of 3");
  auto word = gpu.allocate<int>(1);
  engine.put_value(word.on(next), rank);
  engine.fence();
  EXPECT_EQ(read(word), std::vector{previous});
}

TEST_F(DeviceAreas, KeepTheHostOffTheirMemory) {
  auto buffer = gpu.allocate<int>(4, {.name = "forces"});
  auto on_host = area.allocate<int>(4);
  const Signal ready = gpu.signal();
  std::vector<int> values(4);
  const View<int> own = device_view(buffer.data(), 4);
  EXPECT_ERROR(InvalidArgument, buffer.span(), "device memory", "forces");
  EXPECT_ERROR(InvalidArgument, buffer.span(rank), "device memory");
  EXPECT_ERROR(InvalidState, buffer.window(), "device memory");
  EXPECT_ERROR(InvalidArgument, dma.put(buffer.on(next), values), "host engine", "forces");
  EXPECT_ERROR(InvalidArgument, dma.get(values, buffer.on(next)), "host engine");
  EXPECT_ERROR(InvalidArgument, dma.put(on_host.on(next), own), "host engine");
  EXPECT_ERROR(InvalidArgument, dma.get(own, on_host.on(next)), "host engine");
  EXPECT_ERROR(InvalidArgument, dma.put(own, values), "host engine");
  EXPECT_ERROR(InvalidArgument, dma.accumulate(on_host.on(next), own, Op::sum), "host engine");
  EXPECT_ERROR(InvalidArgument, dma.fetch_add(buffer.on(next).slice(0, 1), 1), "host engine");
  EXPECT_ERROR(InvalidArgument, dma.wait(ready, 1), "host engine");
  EXPECT_ERROR(InvalidArgument, dma.put(on_host.on(next), values, ready), "host engine");
  EXPECT_ERROR(InvalidArgument, area.expose(own), "a device's");
}

TEST_F(DeviceAreas, ExposeAnyPartsOfTheApplicationsMemory) {
  auto memory = DeviceArea().allocate<int>(1000);
  const auto count = [](int of) { return static_cast<std::size_t>(of == 1 ? 0 : 10 + of); };
  const std::size_t in_use = gpu.statistics().bytes_in_use;
  auto head = gpu.expose(device_view(memory.data() + 3, count(rank)), {.name = "head"});
  auto tail = gpu.expose(memory.view().slice(500, 500));
  EXPECT_EQ(gpu.statistics().bytes_in_use, in_use);
  EXPECT_EQ(head.on(next).size(), count(next));
  EXPECT_EQ(tail.data(), memory.data() + 500);
  fill(memory, 1000 * rank);
  engine.fence();
  engine.put(head.on(next), tail.view().slice(0, count(next)));
  engine.fence();
  std::vector<int> expected = counting(1000, 1000 * rank);
  std::ranges::copy(counting(count(rank), 1000 * previous + 500), expected.begin() + 3);
  EXPECT_EQ(read(memory), expected);
  if (gpu.is_direct(next))
    expect_in_stream(std::span(gpu.pointer(tail.on(next)), 500), 1000 * next + 500);
  engine.fence();
  head = {};
  tail = {};
  gpu.trim();
}

TEST_F(DeviceAreas, StageToExposedMemoryThatCannotBeMapped) {
  auto managed = ManagedArea().allocate<int>(1);
  const auto exposed = gpu.expose(managed);
  if (size > 1) {
    EXPECT_ERROR(InvalidArgument, gpu.pointer(exposed.on(next)), "does not map");
  }
  if (by_words && size > 1) {
    EXPECT_ERROR(InvalidArgument, engine.put_value(exposed.on(next), 1), "staged", "by events");
    return;
  }
  engine.put_value(exposed.on(next), rank + 1);
  engine.fence();
  EXPECT_EQ(read(managed), std::vector{previous + 1});
}

TEST_F(DeviceAreas, RefuseOnAllRanksToExposeWhatIsNotAnArrayOnTheirDevice) {
  auto memory = DeviceArea().allocate<int>(8);
  auto buffer = gpu.allocate<int>(8, {.name = "mine"});
  std::vector<int> on_host(8);
  const auto on_last = [&](View<int> wrong) {
    return gpu.expose(rank == last ? wrong : memory.view());
  };
  EXPECT_ERROR(InvalidArgument, on_last(on_host), "WindowArea::expose");
  EXPECT_ERROR(InvalidArgument, on_last(buffer), "own memory", "mine");
  EXPECT_ERROR(InvalidArgument, on_last(device_view(memory.data(), {4}, {2})), "gaps");
}

TEST_F(DeviceAreas, CheckTheirOptionsOnAllRanks) {
  EXPECT_ERROR(InvalidArgument, DeviceWindowArea(area, {.staging_bytes = 100'000}), "100000");
  {
    const ScopedVariable ordering("TRANSOM_ORDERING", "fences");
    EXPECT_ERROR(InvalidArgument, DeviceWindowArea(area), "TRANSOM_ORDERING", "events", "gates");
  }
  {
    const ScopedVariable signalling("TRANSOM_SIGNALLING", "flags");
    EXPECT_ERROR(InvalidArgument, DeviceWindowArea(area), "TRANSOM_SIGNALLING", "events", "words");
  }
  if (size > 1) {
    const Signalling own = rank == 0 ? Signalling::words : Signalling::events;
    EXPECT_ERROR(InvalidArgument, DeviceWindowArea(area, {.signalling = own}), "the signalling");
    EXPECT_ERROR(PeerError, gpu.signal(own), "a device signal by words");
    EXPECT_ERROR(InvalidArgument, DeviceWindowArea(area, {.staging_bytes = 1U << (20 + rank % 2)}),
                 "differ in staging_bytes");
  }
  if (!any_thread_may_enter_mpi()) {
    EXPECT_ERROR(InvalidArgument, DeviceWindowArea(area, {.ordering = Ordering::gates}),
                 "MPI_THREAD_MULTIPLE");
  } else if (sum_over_ranks(count_on_node()) > size) {
    const detail::gpu::DeviceScope all_on_one(0);
    EXPECT_ERROR(InvalidArgument, DeviceWindowArea(area, {.ordering = Ordering::gates}),
                 "shares its GPU");
  }
}

TEST_F(DeviceAreas, NameCollectivesThatDoNotMatch) {
  SKIP_UNLESS(size > 1 && !by_words);  // where the hosts do not meet in a fence
  EXPECT_ERROR(PeerError, rank == 0 ? engine.fence() : dma.fence(), "a stream fence");
  engine.fence();
}

TEST_F(DeviceAreas, NameBothTypesWhereRanksDisagree) {
  SKIP_UNLESS(size > 1);
  EXPECT_ERROR(InvalidArgument,
               rank == 0 ? gpu.allocate<int>(2).size() : gpu.allocate<float>(2).size(), "(int32_t)",
               "(float)");
  EXPECT_EQ(read(gpu.allocate<int>(2)), std::vector(2, 0));
}

TEST_F(DeviceAreas, CompleteTheirRequestsWhenClosed) {
  DeviceWindowArea second(area);
  auto buffer = second.allocate<int>(1000);
  auto landed = area.allocate<int>(1000);
  const Signal signal = second.signal();
  StreamEngine own(second, stream);
  fill(buffer, rank, 500);
  const Request request = own.put(landed.on(next), buffer, signal);
  EXPECT_ERROR(InvalidArgument, engine.put(buffer, landed), "another area");
  EXPECT_ERROR(InvalidArgument, engine.notify(0, signal), "another area");
  second.close();
  second.close();

  EXPECT_EQ(contents(landed), counting(1000, previous));
  EXPECT_TRUE(request.test());
  EXPECT_EQ(second.statistics().bytes_reserved, 0U);
  EXPECT_ERROR(InvalidState, buffer.data(), "closed");
  EXPECT_ERROR(InvalidState, own.notify(0, signal), "close()");
  EXPECT_ERROR(InvalidState, second.allocate<int>(1), "close()");
}

TEST_F(DeviceAreas, AreFreedOnceAllRanksHaveLetGo) {
  DeviceWindowArea(area).close();
  const std::size_t without = spy::counts().communicators_live;
  SharedBuffer<int> kept = DeviceWindowArea(area).allocate<int>(10);
  if (rank != 0) kept = {};
  DeviceWindowArea(area).close();
  EXPECT_EQ(spy::counts().communicators_live, without + 1);
  EXPECT_TRUE(rank != 0 || read(kept) == std::vector(10, 0));
  kept = {};
  DeviceWindowArea(area).close();
  EXPECT_EQ(spy::counts().communicators_live, without);
}

TEST_F(DeviceAreas, GoWithTheirHostArea) {
  WindowArea host(MPI_COMM_WORLD);
  DeviceWindowArea second(host);
  auto buffer = second.allocate<int>(100);
  StreamEngine own(second, stream);
  own.put_value(buffer.on(next).slice(0, 1), 1);
  host.close();
  EXPECT_ERROR(InvalidState, own.fence(), "close()");
}

}  // namespace
}  // namespace transom::test
