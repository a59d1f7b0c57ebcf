#include "core/numa/topology.hpp"
#include "cuda/runtime/nearest_device.hpp"
#include "cuda/with_gpu.hpp"
#include "support/area_suite.hpp"
#include "support/random_views.hpp"

#include <memory>

namespace transom::test {
namespace {

class LocalAreas : public WithGpu {
 protected:
  template <class Visit>
  void for_each_area(Visit visit) {
    visit(DeviceArea(), true);
    visit(PinnedArea(), false);
    visit(ManagedArea(), false);
    visit(DevicePoolArea(stream), true);
  }
};

TEST_F(LocalAreas, GiveAlignedBuffersThatKernelsCanUse) {
  for_each_area([&](Area&& local, bool on_device) {
    for (const std::size_t alignment : {1U, 512U, 1U << 20U}) {
      Buffer<int> buffer = local.allocate<int>(1000, {.alignment = alignment});
      EXPECT_EQ(detail::address_of(buffer.data()) % std::max<std::size_t>(alignment, 64), 0U);
      fill(buffer, 7);
      EXPECT_EQ(read(buffer), counting(1000, 7));
      if (on_device) {
        EXPECT_ERROR(InvalidArgument, buffer.span(), "device memory");
      } else {
        EXPECT_EQ(buffer.span()[999], 1006);
      }
    }
  });
}

TEST_F(LocalAreas, NameTheDeviceThatFallsShort) {
  EXPECT_ERROR(OutOfMemory, DeviceArea().allocate<char>(std::size_t{1} << 44U), "on device",
               "is free");
  EXPECT_ERROR(CudaError, DeviceArea(99), "no device 99");
}

std::shared_ptr<Area> make_pool_on_device() {
  DeviceArea device;
  return std::make_shared<PoolArea>(device);
}

INSTANTIATE_TEST_SUITE_P(
    OfCuda, AnyArea,
    ::testing::Values(AreaKind{"device", kind_of<DeviceArea>("").make, true},
                      kind_of<PinnedArea>("pinned"),
                      AreaKind{"managed", kind_of<ManagedArea>("").make, false, true},
                      AreaKind{"stream_pool", kind_of<DevicePoolArea>("", nullptr).make, true},
                      AreaKind{"pool", make_pool_on_device, true}),
    ::testing::PrintToStringParamName());

TEST_F(LocalAreas, PoolReusesABlockOnItsStreamWithoutWaiting) {
  DevicePoolArea pool(stream);
  auto result = gpu.allocate<int>(1000);
  static_cast<void>(pool.allocate<int>(1000));
  Hold hold;
  hold.stop(stream);
  const std::size_t reserved = pool.bytes_reserved();
  for (int i = 0; i < 50; ++i) {
    auto scratch = pool.allocate<int>(100'000);
    launch_fill(stream, scratch.data(), 1000, i);
    launch_increment(stream, result.data(), scratch.data(), 1000);
    expect_in_stream(result, i + 1);
  }
  EXPECT_EQ(pool.bytes_reserved(), reserved);
  hold.release();
}

TEST_F(LocalAreas, PoolKeepsABlockFromOtherStreamsUntilItsWorkIsDone) {
  const std::array streams{make_stream(), make_stream(), make_stream()};
  DevicePoolArea pool(streams[0].get());
  std::vector<Area> on_stream;
  on_stream.reserve(streams.size());
  for (const Stream& one : streams) on_stream.push_back(pool.on(one.get()));

  Random random(static_cast<unsigned>(rank));
  for (int i = 0; i < 300; ++i) {
    const std::size_t which = below(random, streams.size());
    auto buffer = on_stream[which].allocate<int>(1 + below(random, 4) * 20'000);
    launch_fill(streams.at(which).get(), buffer.data(), buffer.size(), i, i % 50 == 0 ? 500 : 0);
    expect_in_stream(buffer, i, streams.at(which).get());
  }
  EXPECT_LE(pool.bytes_reserved(), 16U << 20U);
  pool.trim();
  EXPECT_EQ(pool.bytes_reserved(), 0U);
}

TEST_F(LocalAreas, PoolDoesNotHandOutWhatAStoppedStreamHasDropped) {
  const Stream other = make_stream();
  DevicePoolArea pool(stream);
  Area on_other = pool.on(other.get());
  auto first = pool.allocate<int>(1000);
  const int* const address = first.data();
  Hold hold;
  hold.stop(stream);
  first = {};
  const auto second = on_other.allocate<int>(1000);
  EXPECT_NE(second.data(), address);
  hold.release();
}

TEST_F(LocalAreas, PoolFollowsTheDefaultStreamOfTheThreadThatAllocated) {
  cudaStream_t per_thread = cudaStreamPerThread;  // NOLINT(performance-no-int-to-ptr)
  DevicePoolArea pool(per_thread);
  auto first = pool.allocate<int>(1000);
  launch_fill(per_thread, first.data(), 1000, 1, 2000);
  Buffer<int> second;
  std::thread([&] {
    first = {};
    second = pool.allocate<int>(1000);
    TRANSOM_CUDA(cudaSetDevice, gpu.device());
    launch_fill(per_thread, second.data(), 1000, 2);
    TRANSOM_CUDA(cudaStreamSynchronize, per_thread);
  }).join();
  TRANSOM_CUDA(cudaStreamSynchronize, per_thread);
  EXPECT_EQ(read(second), counting(1000, 2));
}

TEST(NearestDevice, SharesOutANodesGpusByDistance) {
  using detail::gpu::DeviceInfo;
  using Choices = std::vector<std::size_t>;
  const std::vector<DeviceInfo> left{{10, 0}, {11, 2}};
  const std::vector<DeviceInfo> right{{10, 2}, {11, 0}};
  const auto choices = [](const std::vector<std::vector<DeviceInfo>>& ranks) {
    return detail::gpu::share_out(ranks);
  };
  EXPECT_EQ(choices({right}), Choices{1});
  EXPECT_EQ(choices({left, left, right, right}), (Choices{0, 0, 1, 1}));
  EXPECT_EQ(choices({left, left}), (Choices{0, 1}));
  EXPECT_EQ(choices({{{10, 0}}, {{11, 0}}, {{10, 0}}}), (Choices{0, 0, 0}));
  EXPECT_EQ(choices({{{10, 0}}, {{10, 0}, {11, 0}}}), (Choices{0, 1}));
}

TEST(NearestDevice, IsMeasuredInTheTopology) {
  const ScopedVariable file("HWLOC_XMLFILE", TWO_SOCKETS_XML);
  const detail::Topology topology(detail::Topology::WithDevices{});
  const detail::Processors second_socket({0b10});
  EXPECT_EQ(topology.distance(second_socket, "0000:a1:00.0"), 0U);
  EXPECT_EQ(topology.distance(second_socket, "0000:a0:00.0"), 1U);
  EXPECT_EQ(topology.distance(second_socket, "0000:ff:00.0"), 0U);
}

}  // namespace
}  // namespace transom::test
