// What the nccl route asks of NCCL, counted by the simulator, and what it does when NCCL fails.
#include "cuda/with_gpu.hpp"
#include "sim/sim.hpp"

namespace transom::test {
namespace {

class Nccl : public WithGpu {
 protected:
  /// In the second of two runs.
  template <class Work>
  std::size_t sends_of(Work work) {
    work();
    engine.synchronize();
    dma.fence();
    const std::size_t sends = sim::calls("ncclSend");
    const std::size_t mallocs = sim::calls("cudaMalloc");
    work();
    EXPECT_EQ(sim::calls("cudaMalloc"), mallocs);
    return sim::calls("ncclSend") - sends;
  }

  SharedBuffer<int> source = gpu.allocate<int>(1000);
  SharedBuffer<int> inbox = gpu.allocate<int>(1000);
};

TEST_F(Nccl, CarriesAllPutsToARankAtAFenceInOneMessage) {
  SKIP_UNLESS(size > 1);
  int first = rank;
  const std::size_t staged = gpu.statistics().staging_bytes;
  const std::size_t sends = sends_of([&] {
    fill(source, first += 100);
    const auto to = inbox.on(next);
    engine.put(to.slice(0, 3), source.view().slice(0, 3));
    for (const std::size_t column : {0U, 1U}) {
      const auto part = [&](auto all) {
        return all.slice(3, 996).shape(498, 2).box({0, column}, {498, 1});
      };
      engine.put(part(to), part(source.view()));
    }
    engine.put(to.slice(999, 1), source.view().slice(999, 1));
    fill(source, -1);
    engine.fence();
    expect_in_stream(inbox, first - rank + previous);
    engine.fence();
  });
  EXPECT_EQ(sends, 1U);
  EXPECT_EQ(gpu.statistics().staging_bytes, staged);
}

TEST_F(Nccl, CarriesAHaloInOneGroup) {
  SKIP_UNLESS(size > 1);
  const Grid<2> grid{{1, size}, {4, 4}, {1, 1}, {true, true}};
  Halo halo(engine, grid);
  auto u = gpu.allocate<double>(grid.cells());
  const std::size_t groups = sim::calls("ncclGroupEnd");
  EXPECT_EQ(sends_of([&] { halo.exchange(u); }), size == 2 ? 1U : 2U);
  EXPECT_EQ(sim::calls("ncclGroupEnd") - groups, 2U);
}

TEST_F(Nccl, CarriesAnEmptyFenceInOneGroup) {
  SKIP_UNLESS(size > 1);
  const std::size_t groups = sim::calls("ncclGroupEnd");
  engine.fence();
  EXPECT_EQ(sim::calls("ncclGroupEnd") - groups, 1U);
}

TEST_F(Nccl, LeavesAllElseToTheUsualRoutes) {
  auto on_host = area.allocate<int>(1000);
  auto large = gpu.allocate<int>(16 * staging_bytes / sizeof(int) + 1);
  auto large_inbox = gpu.allocate<int>(large.size());
  const Signal arrived = gpu.signal();
  const std::vector<int> values(1000, 7);
  fill(large, rank);
  const std::size_t sends = sends_of([&] {
    engine.put(inbox.on(next).slice(0, 500), source.view().slice(0, 500), arrived);
    engine.put(inbox.on(next).slice(500, 500), view(values).slice(0, 500));
    engine.put(on_host.on(next), source);
    engine.put(large_inbox.on(next), large);
    engine.fence();
  });
  EXPECT_EQ(sends, 0U);
  expect_in_stream(large_inbox, previous);
  EXPECT_NE(area.route(next), Route::nccl);
  engine.synchronize();  // as the stream reads `values`
}

TEST_F(Nccl, CompletesAHeldPutWithoutAFence) {
  const Signal arrived = gpu.signal();
  const std::vector<std::function<void(StreamEngine&, const Request&)>> ways{
      [](StreamEngine&, const Request& put) { put.wait(); },
      [](StreamEngine& own, const Request&) { own.flush(); },
      [](StreamEngine&, const Request& put) {
        while (!put.test()) std::this_thread::yield();
      },
      [](StreamEngine& own, const Request& put) {
        static_cast<void>(StreamEngine(std::move(own)));
        put.wait();
      },
      [&](StreamEngine& own, const Request&) {
        own.notify(next, arrived);
        own.wait(arrived, 1);
      }};
  int first = 0;
  for (const auto& complete : ways) {
    StreamEngine own(gpu, stream);
    fill(source, (first += 10) + rank);
    const Request put = own.put(inbox.on(next), source);
    fill(source, -1);
    put.wait_source();
    complete(own, put);
    dma.fence();
    EXPECT_EQ(read(inbox), counting(1000, first + previous));
    dma.fence();
  }
}

TEST_F(Nccl, SendsAHeldPutOnWithoutItsEnginesStream) {
  fill(source, rank);
  engine.synchronize();
  {
    Stream brief = make_stream();
    StreamEngine own(gpu, brief.get());
    own.put(inbox.on(next).slice(0, 500), source.view().slice(0, 500));
    TRANSOM_CUDA(cudaStreamSynchronize, brief.get());
    brief.reset();
  }
  engine.fence();
  SKIP_UNLESS(all_direct || any_thread_may_enter_mpi());
  std::optional<StreamEngine> of_worker;
  std::thread([&] {
    TRANSOM_CUDA(cudaSetDevice, gpu.device());
    of_worker.emplace(gpu, cudaStreamPerThread);
    of_worker->put(inbox.on(next).slice(500, 500), source.view().slice(500, 500));
  }).join();
  of_worker.reset();
  engine.fence();
  expect_in_stream(inbox, previous);
}

TEST_F(Nccl, KeepsARequestCompleteThoughLaterPutsAreNot) {
  const auto put_and_fence = [&] {
    const Request put = engine.put(inbox.on(next), source);
    engine.fence();
    return put;
  };
  const Request early = put_and_fence();
  engine.synchronize();
  Hold hold;
  hold.stop(stream);
  const Request late = put_and_fence();
  EXPECT_TRUE(early.test());
  EXPECT_FALSE(late.test());
  hold.release();
  late.wait();
}

TEST_F(Nccl, FreesTheNeighboursOfAHaloThatFails) {
  SKIP_UNLESS(size == 3);
  DeviceWindowArea doomed(area);
  StreamEngine own(doomed, stream);
  std::optional<Halo> halo(std::in_place, own, Grid<1>{{3}, {4}, {1}, {false}});
  auto u = doomed.allocate<int>(6);
  if (rank == 2) halo.reset();
  dma.fence();
  if (rank < 2) {
    EXPECT_ERROR(PeerError, (halo->exchange(u), own.synchronize()),
                 "rank 2 has destroyed its halo");
  }
  doomed.close();
}

TEST_F(Nccl, KeepsTheBufferOfAHeldPutFromBeingReused) {
  fill(source, 1);
  engine.put(inbox.on(next), source);
  inbox = {};
  auto successor = gpu.allocate<int>(1000);
  engine.fence();
  EXPECT_EQ(read(successor), std::vector(1000, 0));
}

TEST_F(Nccl, HoldsAFenceInThePerThreadStream) {
  StreamEngine own(gpu, cudaStreamPerThread);
  launch_fill(cudaStreamPerThread, source.data(), 1000, rank, 500);
  own.put(inbox.on(next), source);
  own.fence();
  own.get(source, inbox.on(previous));
  expect_in_stream(source, (previous + size - 1) % size, cudaStreamPerThread);
  own.fence();
  own.synchronize();
}

TEST_F(Nccl, RefusesTwoRanksOnOneGpuByName) {
  SKIP_UNLESS(size > 1 && one_node);
  TRANSOM_CUDA(cudaSetDevice, 0);
  EXPECT_ERROR(InvalidArgument, DeviceWindowArea(area), "nccl",
               "rank 0 shares its GPU with rank 1");
  TRANSOM_CUDA(cudaSetDevice, gpu.device());
}

TEST_F(Nccl, RefusesGatesByName) {
  SKIP_UNLESS(any_thread_may_enter_mpi());
  EXPECT_ERROR(InvalidArgument, DeviceWindowArea(area, {.ordering = Ordering::gates}), "nccl",
               "gates");
}

TEST_F(Nccl, ThatFailsToStartOnOneRankThrowsOnAllAndLeaksNothing) {
  const auto before = sim::leaks();
  for (const char* call : {"ncclGetUniqueId", "ncclCommInitRankConfig"}) {
    if (rank == 0) sim::fail_call(call, cudaErrorUnknown);
    EXPECT_ERROR(CudaError, DeviceWindowArea(area), "rank 0", call);
    EXPECT_EQ(sim::leaks(), before) << call;
  }
}

TEST_F(Nccl, ThatFailsInAFenceFailsTheAreaOnEveryRank) {
  SKIP_UNLESS(size > 1);
  for (const std::string call :
       {"ncclGroupStart", "ncclSend", "ncclRecv", "ncclAllReduce", "ncclGroupEnd", "network"}) {
    const auto before = sim::leaks();
    {
      DeviceWindowArea doomed(area);
      auto words = doomed.allocate<int>(2);
      StreamEngine own(doomed, stream);
      const auto work = [&] {
        own.put(words.on(next).slice(0, 1), words.view().slice(1, 1));
        own.fence();
        own.synchronize();
      };
      dma.fence();
      if (rank == last) {
        call == "network" ? sim::break_nccl_network(true) : sim::fail_call(call, cudaErrorUnknown);
        EXPECT_ERROR(CudaError, work(), call);
      } else {
        EXPECT_ERROR(PeerError, work(), "rank " + std::to_string(last), call);
      }
      doomed.close();
      sim::break_nccl_network(false);
    }
    EXPECT_EQ(sim::leaks(), before) << call;
  }
  engine.fence();
}

}  // namespace
}  // namespace transom::test
