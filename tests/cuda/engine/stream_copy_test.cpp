// What a stream engine moves.
#include "cuda/with_gpu.hpp"
#include "support/random_views.hpp"

#include <cstring>
#include <map>

namespace transom::test {
namespace {

class StreamCopies : public WithGpu {
 protected:
  template <class T>
  struct Memory {
    const char* name;
    View<T> view;
  };

  template <class T>
  static std::vector<T> pattern(std::size_t count, std::size_t seed) {
    static std::map<std::pair<std::size_t, std::size_t>, std::vector<T>> made;
    const auto [known, is_new] = made.try_emplace({count, seed}, count);
    if (is_new) {
      Random random(static_cast<unsigned>(seed));
      for (std::byte& byte : std::as_writable_bytes(std::span(known->second))) {
        byte = static_cast<std::byte>(random());
      }
    }
    return known->second;
  }

  /// One copy of a random layout each way, on all ranks alike, against plain loops.
  template <class T>
  void expect_copies(Random& random, View<T> local, const SharedBuffer<T>& remote, int distance) {
    const std::size_t capacity = remote.size();
    const Triple extents = random_extents(random, 60);
    const RandomBox remote_box(random, extents, capacity);
    const RandomBox local_box(random, extents, capacity);
    if (!remote_box.fits() || !local_box.fits()) return;
    const std::size_t layout = below(random, 4);
    std::vector<std::size_t> far_positions = remote_box.positions();
    std::vector<std::size_t> local_positions = local_box.positions();
    if (layout == 0)
      local_positions = far_positions = counting<std::size_t>(far_positions.size(), 3);
    if (layout == 1) std::ranges::shuffle(local_positions, random);
    if (far_positions.size() + 3 > capacity) return;

    const auto with_sides = [&](int peer, auto copy) {
      const std::size_t count = far_positions.size();
      if (layout == 0) return copy(remote.on(peer).slice(3, count), local.slice(3, count));
      if (layout == 1) return copy(remote_box.of(remote.on(peer)), local.select(local_positions));
      return copy(remote_box.of(remote.on(peer)), local_box.of(local));
    };
    const auto of = [&](int owner, std::size_t which) {
      return pattern<T>(capacity, static_cast<std::size_t>(owner % size) * 2 + which);
    };
    T* const own_remote = remote.on(rank).data();
    std::vector<T> found(capacity);

    copy_now(local.data(), of(rank, 0).data(), capacity, stream);
    copy_now(own_remote, of(rank, 1).data(), capacity, stream);
    engine.fence();
    with_sides((rank + distance) % size, [&](auto there, auto here) { engine.get(here, there); });
    engine.fence();
    engine.synchronize();
    std::vector<T> expected = of(rank, 0);
    copy_plainly(expected, local_positions, of(rank + distance, 1), far_positions);
    copy_now(found.data(), local.data(), capacity, stream);
    EXPECT_TRUE(found == expected) << "get, layout " << layout;

    copy_now(local.data(), of(rank, 0).data(), capacity, stream);
    with_sides((rank + distance) % size, [&](auto there, auto here) { engine.put(there, here); });
    engine.fence();
    engine.synchronize();
    expected = of(rank, 1);
    copy_plainly(expected, far_positions, of(rank + size - distance, 0), local_positions);
    copy_now(found.data(), own_remote, capacity, stream);
    EXPECT_TRUE(found == expected) << "put, layout " << layout;
  }

  template <class T>
  void expect_all_pairings(int tries) {
    constexpr std::size_t capacity = 4000;
    std::vector<T> pageable(capacity);
    std::vector<T> to_expose(capacity);
    auto pinned = PinnedArea().allocate<T>(capacity);
    auto managed = ManagedArea().allocate<T>(capacity);
    auto own_device = DeviceArea().allocate<T>(capacity);
    auto to_expose_on_device = DeviceArea().allocate<T>(capacity);
    auto near_device = gpu.allocate<T>(capacity);
    auto near_host = area.allocate<T>(capacity);
    const std::array<Memory<T>, 6> locals{
        {{"pageable", pageable},
         {"pinned", pinned},
         {"managed", managed},
         {"device_view", device_view(own_device.data(), capacity)},
         {"device buffer", near_device},
         {"host buffer", near_host}}};
    std::array remotes{gpu.allocate<T>(capacity), area.allocate<T>(capacity),
                       gpu.expose(to_expose_on_device), area.expose(to_expose)};

    static Random random(1);  // so that each repeat has other layouts
    for (const auto& local : locals) {
      for (std::size_t remote = 0; remote < remotes.size() - (by_words ? 1 : 0); ++remote) {
        for (int i = 0; i < tries; ++i) {
          SCOPED_TRACE(std::string(local.name) + " and remote buffer " + std::to_string(remote));
          expect_copies(random, local.view, remotes.at(remote), below(random, 3) == 0 ? 0 : 1);
        }
      }
    }
    engine.fence();
    remotes = {};
    gpu.trim();  // so that the others unmap the exposed memory
  }
};

TEST_F(StreamCopies, AreServedInsidePlainMpi) {
  SKIP_UNLESS(size > 1 && detail::progress_hook::is_available());
  auto source = gpu.allocate<int>(50'000);
  auto inbox = gpu.allocate<int>(source.size());
  fill(source, 7);
  engine.synchronize();
  if (rank == 0) {
    engine.put(inbox.on(last), source);
    engine.flush();
  }
  barrier_in_plain_mpi();
  if (rank == last) {
    EXPECT_TRUE(read(inbox) == counting(inbox.size(), 7));
  }
}

TEST_F(StreamCopies, WorkForEveryPairingOfMemories) { expect_all_pairings<int>(3); }

TEST_F(StreamCopies, WorkForElementsOfEveryWidth) {
  expect_all_pairings<std::array<char, 3>>(1);
  expect_all_pairings<std::array<std::int64_t, 2>>(1);
}

TEST_F(StreamCopies, MayBeLargerThanTheStaging) {
  constexpr std::size_t rows = 300;
  constexpr std::size_t columns = 501;
  auto source = gpu.allocate<int>(rows * columns);
  auto target = gpu.allocate<int>(rows * columns);
  std::vector<int> fetched(rows * columns);
  const Signal arrived = gpu.signal();
  fill(source, rank);
  engine.put(target.on(next).shape(columns, rows).transpose(), source.view().shape(rows, columns),
             arrived);
  engine.wait(arrived, 1);
  engine.fence();
  engine.get(view(fetched).shape(rows, columns), target.on(next).shape(columns, rows).transpose());
  engine.fence();
  const std::vector<int> landed = read(target);
  EXPECT_TRUE(fetched == counting(rows * columns, rank));
  EXPECT_EQ(landed[7 * rows + 5], previous + static_cast<int>(5 * columns + 7));
  EXPECT_LE(gpu.statistics().staging_bytes, 4 * ranks * 4 * staging_bytes);
}

TEST_F(StreamCopies, BounceLargePageableMemoryInPieces) {
  const auto values = counting(2'500'000, 5);
  std::vector<int> back(values.size());
  auto buffer = DeviceArea().allocate<int>(values.size());
  engine.copy(buffer, values);
  engine.copy(back, buffer).wait();
  EXPECT_TRUE(back == values);
}

TEST_F(StreamCopies, MayOverlapAndGatherOnBothSides) {
  auto buffer = gpu.allocate<int>(9);
  fill(buffer, 0);
  engine.copy(buffer.view().shape(3, 3), buffer.view().shape(3, 3).transpose());
  EXPECT_EQ(read(buffer), (std::vector{0, 3, 6, 1, 4, 7, 2, 5, 8}));
  engine.copy(buffer.view().slice(1, 8), buffer.view().slice(0, 8));
  EXPECT_EQ(read(buffer), (std::vector{0, 0, 3, 6, 1, 4, 7, 2, 5}));

  auto other = gpu.allocate<int>(4);
  auto pinned_indices = PinnedArea().allocate<int>(2);
  std::ranges::copy(std::array{3, 0}, pinned_indices.data());
  const std::array<std::uint64_t, 2> indices{8, 2};
  engine.copy(other.view().select(pinned_indices), buffer.view().select(indices));
  EXPECT_EQ(read(other), (std::vector{3, 0, 0, 5}));
  engine.copy(other, device_view(buffer.data() + 8, {4}, {-2}));
  EXPECT_EQ(read(other), (std::vector{5, 7, 1, 3}));
}

TEST_F(StreamCopies, OfAValueKeepTheirOwnCopy) {
  auto buffer = gpu.allocate<int>(600);  // more requests than may be unanswered
  for (int i = 0; i < 600; ++i) {
    engine.put_value(buffer.on(next).slice(static_cast<std::size_t>(i), 1), i + rank);
  }
  engine.fence();
  EXPECT_EQ(read(buffer), counting(600, previous));
}

TEST_F(StreamCopies, ThatDoNotFitAreRefusedAndLeaveTheEngineUsable) {
  auto buffer = gpu.allocate<int>(10, {.name = "inbox"});
  auto device_indices = gpu.allocate<int>(10);
  const Signal host_signal = area.signal();
  const Signal signal = gpu.signal();
  std::vector<int> values(11, 1);
  const auto fitting = view(values).slice(0, 10);
  const std::array outside{11};
  EXPECT_ERROR(InvalidArgument, engine.put(buffer.on(next), values), "11 elements", "inbox");
  EXPECT_ERROR(InvalidArgument,
               engine.put(buffer.on(next).slice(0, 1), view(values).select(outside)), "index 11");
  EXPECT_ERROR(InvalidArgument,
               engine.put(buffer.on(next), fitting.select(std::span(device_indices.data(), 10))),
               "pageable memory by indices in device memory");
  EXPECT_ERROR(InvalidArgument, engine.put(buffer.on(next), device_view(values.data(), 10)),
               "not all in device memory");
  EXPECT_ERROR(InvalidArgument, engine.put(buffer.on(next), fitting, host_signal), "host signal");
  EXPECT_ERROR(InvalidArgument, engine.wait(host_signal, 1), "host signal");
  EXPECT_ERROR(InvalidArgument, engine.notify(size, signal), "names rank");
  if (size > 1) {
    EXPECT_ERROR(InvalidArgument, engine.put(fitting, buffer.on(next)), "source on this rank");
    const std::array<int, 10> picks{};
    EXPECT_ERROR(InvalidArgument, engine.put(buffer.on(next).select(picks), fitting),
                 "on a stream selects only from this rank's");
    EXPECT_ERROR(InvalidArgument, engine.copy(buffer.on(next), fitting),
                 "destination on this rank");
  }
  engine.put(buffer.on(next).slice(0, 0), fitting.slice(0, 0), signal);
  engine.wait(signal, 1);
  EXPECT_EQ(read(buffer), std::vector(10, 0));
}

TEST_F(StreamCopies, TakeIndicesInDeviceMemory) {
  constexpr std::size_t count = 50'000;  // several chunks, if it is staged
  auto source = gpu.allocate<int>(count + 2);
  auto inbox = gpu.allocate<int>(count);
  auto narrow = gpu.allocate<int>(count);
  auto wide = DeviceArea().allocate<std::uint64_t>(3);
  const std::array<std::uint64_t, 3> scattered{5, 0, 2};
  engine.copy(wide, scattered);
  fill(source, rank);
  fill(narrow, 2);  // so the host never sees these
  engine.put(inbox.on(next), source.view().select(narrow));
  engine.fence();
  expect_in_stream(inbox, previous + 2);
  engine.get(source.view().select(std::span(wide.data(), 3)), inbox.on(next).slice(7, 3));
  engine.copy(source.view().slice(1, 1), source.view().select(std::span(narrow.data() + 3, 1)));
  engine.fence();
  const std::vector<int> got = read(source);
  EXPECT_EQ(std::vector(got.begin(), got.begin() + 6),
            (std::vector{rank + 10, rank + 9, rank + 11, rank + 3, rank + 4, rank + 9}));
}

TEST_F(StreamCopies, AreRefusedOnTheWrongDevice) {
  const int devices = detail::gpu::device_count();
  SKIP_UNLESS(sum_over_ranks(devices > 1 ? 1 : 0) == size);
  const int other = (gpu.device() + 1) % devices;
  auto buffer = gpu.allocate<int>(10);
  auto foreign = DeviceArea(other).allocate<int>(10);
  EXPECT_ERROR(InvalidArgument, engine.put(buffer.on(next), foreign), "wrong device");
  Stream foreign_stream;
  {
    const detail::gpu::DeviceScope scope(other);
    foreign_stream = make_stream();
    EXPECT_ERROR(InvalidState, engine.put(buffer.on(next), buffer), "wrong device");
  }
  EXPECT_ERROR(InvalidArgument, StreamEngine(gpu, foreign_stream.get()), "wrong device");
  EXPECT_ERROR(InvalidArgument, DevicePoolArea(foreign_stream.get()), "wrong device");
}

}  // namespace
}  // namespace transom::test
