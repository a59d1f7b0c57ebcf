// Puts and signals from inside kernels, and the signals by words that they need.
#include "cuda/with_gpu.hpp"

namespace transom::test {
namespace {

static_assert(std::is_trivially_copyable_v<DeviceChannel<int>> && sizeof(DeviceChannel<int>) <= 80);

class StreamChannels : public WithGpu {
 protected:
  const Signal arrived = gpu.signal(Signalling::words);
};

TEST_F(StreamChannels, PassDataRoundARingWithinOneKernel) {
  SKIP_UNLESS(all_direct);
  constexpr int rounds = 12;
  for (const std::size_t count : {1000U, 37U}) {  // with wide words, and without
    auto inbox = gpu.allocate<int>(count);
    auto outbox = gpu.allocate<int>(count);
    const Signal is_free = gpu.signal(Signalling::words);
    fill(inbox, 1000 * rank);
    launch_relay(stream, engine.channel(inbox.on(next), arrived),
                 engine.channel(inbox.on(previous), is_free), inbox.data(), outbox.data(), rounds);
    EXPECT_EQ(read(inbox), counting(count, 1000 * ((rank + rounds * (size - 1)) % size) + rounds));
  }
}

TEST_F(StreamChannels, ShareTheirSignalWithEnginesAndAmongBlocks) {
  SKIP_UNLESS(all_direct);
  constexpr unsigned blocks = 50;
  auto source = gpu.allocate<int>(std::size_t{blocks} * 100);
  auto inbox = gpu.allocate<int>(source.size());
  const DeviceChannel<int> channel = engine.channel(inbox.on(next), arrived);
  EXPECT_EQ(channel.data(), gpu.pointer(inbox.on(next)));
  fill(source, rank, 500);
  launch_put(stream, blocks, channel, source.data(), 100);
  engine.wait_next(arrived, blocks);
  expect_in_stream(inbox, previous);
  engine.fence();
  fill(source, 7 + rank, 500);
  engine.put(inbox.on(next), source, arrived);
  launch_wait(stream, 3, channel, blocks + 1);
  expect_in_stream(inbox, 7 + previous);
  engine.synchronize();
  EXPECT_TRUE(engine.test(arrived, blocks + 1));
  EXPECT_FALSE(engine.test(arrived, blocks + 2));
}

TEST_F(StreamChannels, AreNotNeededForPlainStoresToAPeer) {
  SKIP_UNLESS(all_direct);
  auto inbox = gpu.allocate<int>(100);
  launch_fill(stream, gpu.pointer(inbox.on(next).slice(40, 60)), 60, rank, 500);
  engine.fence();
  expect_in_stream(std::span(inbox.data() + 40, 60), previous);
}

TEST_F(StreamChannels, HaveSignalsForWhichNoHostWaits) {
  SKIP_UNLESS(all_direct && size > 1);
  auto word = gpu.allocate<int>(1);
  const Hold loads_kernels;
  if (rank == last) {
    engine.wait_next(arrived);
    expect_in_stream(word, 5);
  }
  barrier_in_plain_mpi();
  if (rank == 0) engine.put_value(word.on(last), 5, arrived);
  engine.synchronize();
}

TEST_F(StreamChannels, AreRefusedWhereAKernelCannotReach) {
  auto inbox = gpu.allocate<int>(8, {.name = "inbox"});
  auto on_host = area.allocate<int>(8);
  const Signal by_events = gpu.signal(Signalling::events);
  EXPECT_ERROR(InvalidArgument, engine.channel(inbox.view(), by_events), "Signalling::words");
  EXPECT_ERROR(InvalidArgument, engine.channel(on_host.view(), arrived), "device area's buffers");
  EXPECT_ERROR(InvalidArgument, engine.channel(inbox.view().shape(2, 4).transpose(), arrived),
               "contiguous", "inbox");
  if (gpu.is_direct(next)) return;
  EXPECT_ERROR(InvalidArgument, engine.channel(inbox.on(next), arrived), "does not map", "inbox");
  EXPECT_ERROR(InvalidArgument, engine.notify(next, arrived), "by words", "staged");
  EXPECT_ERROR(InvalidArgument, engine.put(inbox.on(next), inbox, arrived), "by words", "staged");
}

}  // namespace
}  // namespace transom::test
