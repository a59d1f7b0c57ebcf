// What the library does when CUDA says no.
#include "cuda/transport/cuda_calls.hpp"

namespace transom::test {
namespace {

TEST_F(CudaCalls, ThatFindNoRoomForATemporaryLeaveTheEngineUsable) {
  auto buffer = gpu.allocate<int>(3'000'001);
  const auto shift = [&] {
    return engine.copy(buffer.view().slice(1, 3'000'000), buffer.view().slice(0, 3'000'000));
  };
  sim::fail_call("cudaMalloc", cudaErrorMemoryAllocation);
  EXPECT_ERROR(OutOfMemory, shift(), "sides overlap");
  engine.fence();
}

TEST_F(CudaCalls, ThatFailToShareMakeOnlyThosePairsStage) {
  SKIP_UNLESS(all_direct && size > 1);
  for (const char* call : {"cudaIpcGetMemHandle", "cudaIpcOpenMemHandle", "cudaIpcGetEventHandle",
                           "cudaIpcOpenEventHandle"}) {
    // The last rank opens rank 0's handles first, and all others need its own.
    if (rank == last) sim::fail_call(call, cudaErrorNotSupported);
    ::testing::internal::CaptureStderr();
    DeviceWindowArea second(area);
    const std::string warning = ::testing::internal::GetCapturedStderr();
    EXPECT_EQ(warning.find("--gpus-per-node") != std::string::npos, rank == last) << warning;
    const bool is_opening = std::string_view(call).starts_with("cudaIpcOpen");
    for (int other = 0; other < size; ++other) {
      const auto [low, high] = std::minmax(rank, other);
      EXPECT_EQ(second.is_direct(other), low == high || high != last || (is_opening && low != 0))
          << call << " " << other;
    }
    EXPECT_EQ(second.signalling(), Signalling::events);
    expect_ring_works(second);
    StreamEngine own(second, stream);
    Halo halo(own, Grid<1>{{size}, {2}, {1}, {true}});
    auto u = second.allocate<int>(4);
    for (int step = 0; step < 3; ++step) {
      fill(u, 10 * rank + step);
      halo.exchange(u);
      expect_in_stream(std::span(u.data(), 1), 10 * previous + 2 + step);
      expect_in_stream(std::span(u.data() + 3, 1), 10 * next + 1 + step);
    }
    second.close();
  }
}

TEST_F(CudaCalls, ThatFindNoAtomicsBetweenGpusStageOnlyAccumulates) {
  SKIP_UNLESS(all_direct && size > 1 && !by_words);
  const sim::Settings usual = sim::settings();
  sim::Settings over_pcie = usual;
  over_pcie.has_peer_atomics = false;
  sim::configure(over_pcie);
  DeviceWindowArea second(area);
  sim::configure(usual);
  StreamEngine own(second, stream);
  auto words = second.allocate<int>(2);
  const std::size_t staging = second.statistics().staging_bytes;
  own.put_value(words.on(next).slice(0, 1), 5);
  own.fence();
  EXPECT_EQ(second.statistics().staging_bytes, staging);
  barrier_in_plain_mpi();
  own.accumulate(words.on(next).slice(1, 1), words.view().slice(0, 1), Op::sum);
  own.fence();
  EXPECT_GT(second.statistics().staging_bytes, staging);
  EXPECT_EQ(read(words), (std::vector{5, 5}));
  second.close();
}

TEST_F(CudaCalls, ThatFailToShareALaterBlockStageOnlyLaterBuffers) {
  SKIP_UNLESS(all_direct && size > 1 && !by_words);
  DeviceWindowArea second(area);
  auto early = second.allocate<int>(500'000);
  if (rank == 0) sim::fail_call("cudaIpcOpenMemHandle", cudaErrorMapBufferObjectFailed);
  const auto late = second.allocate<int>(500'000);
  EXPECT_EQ(second.is_direct(next), rank != 0 && (rank != 1 || next != 0));
  expect_ring_works(second);
  StreamEngine own(second, stream);
  const std::size_t before = spy::counts().messages;
  barrier_in_plain_mpi();
  own.put_value(early.on(next).slice(0, 1), 1).wait();
  EXPECT_EQ(spy::counts().messages, before);
  barrier_in_plain_mpi();
  second.close();
}

TEST_F(CudaCalls, ThatFailWhileAnAreaIsBuiltThrowOnAllRanksAndLeakNothing) {
  DeviceWindowArea(area).close();
  const std::size_t before = sim::leaks().size();
  for (const char* call : {"cudaGetDeviceCount", "cudaEventCreateWithFlags",
                           "cudaFuncGetAttributes", "cudaStreamCreateWithFlags", "cudaMalloc"}) {
    if (rank == last) sim::fail_call(call, cudaErrorUnknown);
    EXPECT_ERROR(CudaError, DeviceWindowArea(area), call, "on rank " + std::to_string(last));
    EXPECT_EQ(sim::leaks().size(), before) << call;
  }
}

TEST_F(CudaCalls, ThatFailWithoutLosingTheGpuLeakNothing) {
  SKIP_UNLESS(!by_words);  // where the others' fences would stop their GPUs
  DeviceWindowArea(area).close();
  const std::size_t before = sim::leaks().size();
  DeviceWindowArea second(area);
  auto buffer = second.allocate<int>(2);
  StreamEngine own(second, stream);
  barrier_in_plain_mpi();
  if (rank == last) {
    sim::fail_call("cudaMemcpyAsync", cudaErrorInvalidValue);
    EXPECT_ERROR(CudaError, own.put(buffer.on(next).slice(0, 1), buffer.view().slice(1, 1)),
                 "cudaMemcpyAsync");
  }
  EXPECT_ERROR(Error, own.fence(), "cudaMemcpyAsync");
  second.close();
  EXPECT_EQ(sim::leaks().size(), before);
}

TEST_F(CudaCalls, ThatFailBeforeAHaloEndTheNeighboursWait) {
  SKIP_UNLESS(!by_words && size == 2);
  DeviceWindowArea doomed(area);
  StreamEngine own(doomed, stream);
  Halo halo(own, Grid<1>{{size}, {2}, {1}, {true}}, {.cell_bytes = 4});
  auto u = doomed.allocate<int>(4);
  if (rank == 0) {
    dawdle();
    sim::fail_call("cudaStreamIsCapturing", cudaErrorUnknown);
  }
  EXPECT_ERROR(Error, halo.exchange(u), "cudaStreamIsCapturing");
  doomed.close();
}

TEST_F(CudaCalls, ThatFindNoMemoryAfterAWaitForTheDeviceLeaveTheAreaUsable) {
  DeviceWindowArea own(area);
  for (const bool is_full : {true, false}) {
    auto buffer = own.allocate<int>(1000);
    EXPECT_EQ(read(buffer), std::vector(1000, 0));
    fill(buffer, 1);
    buffer = {};
    if (is_full) sim::fail_call("cudaMalloc", cudaErrorMemoryAllocation);
    own.trim();
    EXPECT_EQ(sim::queued_kernels(), 0U);
  }
  own.close();
}

TEST_F(CudaCalls, ThatFailAfterAHalosStartLeaveItsFieldsToTheStream) {
  SKIP_UNLESS(!by_words && !by_nccl);  // where the others would wait on their GPUs
  DeviceWindowArea doomed(area);
  StreamEngine own(doomed, stream);
  Halo halo(own, Grid<1>{{size}, {2}, {1}, {true}}, {.cell_bytes = 4});
  auto u = doomed.allocate<int>(4);
  halo.start(u);
  barrier_in_plain_mpi();
  if (rank == last) {
    sim::fail_call("cudaEventRecord", cudaErrorInvalidValue);
    EXPECT_ERROR(CudaError, own.copy(u.view().slice(0, 1), u.view().slice(3, 1)),
                 "cudaEventRecord");
  }
  EXPECT_ERROR(Error, own.fence(), "the device area has failed");
  EXPECT_ERROR(Error, halo.finish(), "the device area has failed");
  TRANSOM_CUDA(cudaStreamSynchronize, stream);
  EXPECT_EQ(sim::queued_kernels(), 0U);
  doomed.close();
}

TEST_F(CudaCalls, ThatFailLeaveNoQueuedKernelWithWildIndices) {
  DeviceWindowArea doomed(area);
  auto words = doomed.allocate<int>(80'001);
  const std::vector<int> indices(80'000, 0);  // too many to be copied at once
  StreamEngine own(doomed, stream);
  const auto gather = [&](std::size_t count) {
    own.copy(words.view().slice(1, count),
             words.view().slice(0, 1).select(std::span(indices).first(count)));
  };
  gather(70'000);  // which leaves the rest of its scratch memory as it came
  own.synchronize();
  Hold hold;
  hold.stop(stream);
  gather(80'000);
  dma.fence();
  sim::fail_call("cudaMemcpyAsync", cudaErrorUnknown);
  EXPECT_ERROR(Error, own.copy(words.view().slice(0, 1), words.view().slice(1, 1)), "failed");
  sim::fail_call("cudaMemcpyAsync", cudaErrorUnknown, SIZE_MAX);  // if another rank was first
  hold.release();
  doomed.close();
  EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
}

TEST_F(CudaCalls, ThatFailToPinAWindowLeaveItPageable) {
  WindowArea host(MPI_COMM_WORLD);
  DeviceWindowArea second(host);
  auto source = second.allocate<int>(100);
  auto inbox = host.allocate<int>(100);
  StreamEngine own(second, stream);
  sim::fail_call("cudaHostRegister", cudaErrorMemoryAllocation);
  fill(source, rank);
  ::testing::internal::CaptureStderr();
  own.put(inbox.on(next), source);
  own.fence();
  own.synchronize();
  const std::string warning = ::testing::internal::GetCapturedStderr();
  static bool is_first_time = true;
  const auto warnings =
      sum_over_ranks(warning.find("cannot be pinned") != std::string::npos ? 1 : 0);
  EXPECT_EQ(warnings > 0, std::exchange(is_first_time, false));
  sim::fail_call("cudaHostRegister", cudaErrorUnknown, SIZE_MAX);  // if this rank had none to pin
  EXPECT_EQ(contents(inbox), counting(100, previous));
  host.close();
}

TEST_F(CudaCalls, ThatFailToPinWhatSpinsWatchRefuseOnlyThose) {
  if (rank == last) sim::fail_call("cudaHostRegister", cudaErrorNotSupported);
  DeviceWindowArea second(area, {.signalling = Signalling::words});
  EXPECT_EQ(second.signalling(), Signalling::events);
  EXPECT_ERROR(CudaError, second.signal(Signalling::words), "cudaHostRegister");
  expect_ring_works(second);
  second.close();
}

}  // namespace
}  // namespace transom::test
