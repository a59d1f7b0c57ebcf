// Each of NCCL's rules in the simulator, against a planted bug. They run on two ranks.
#include "cuda/with_gpu.hpp"
#include "sim/sim.hpp"

#include <nccl.h>

namespace transom::test {
namespace {

using ::testing::IsSubstring;

class NcclSimulator : public WithArea {
 protected:
  NcclSimulator() { sim::configure({.patience = std::chrono::milliseconds(500)}); }
  ~NcclSimulator() override {
    barrier_in_plain_mpi();
    ncclCommAbort(comm);
    sim::configure({});
    EXPECT_EQ(watch.take(), "");
  }

  ncclResult_t connect(int device) {
    TRANSOM_CUDA(cudaSetDevice, device);
    stream_ = make_stream();
    memory_ = DeviceArea().allocate<int>(4);
    ncclUniqueId id{};
    if (rank == 0) ncclGetUniqueId(&id);
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclCommInitRankConfig(&comm, size, id, rank, &config);
    return complete();
  }

  ncclResult_t complete() {
    ncclResult_t state = ncclInProgress;
    while (state == ncclInProgress) ncclCommGetAsyncError(comm, &state);
    return state;
  }

  ncclResult_t send(std::size_t at, std::size_t count = 1) {
    return ncclSend(memory_.data() + at, count * sizeof(int), ncclUint8, next, comm, stream());
  }
  ncclResult_t receive(std::size_t at, std::size_t count = 1) {
    return ncclRecv(memory_.data() + at, count * sizeof(int), ncclUint8, next, comm, stream());
  }

  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }

  sim::Watch watch;
  ncclComm_t comm = nullptr;
  Stream stream_;
  Buffer<int> memory_;
};

TEST_F(NcclSimulator, MatchesAGroupInOrder) {
  ASSERT_EQ(connect(rank), ncclSuccess);
  launch_fill(stream(), memory_.data(), 2, 10 * rank);
  ncclGroupStart();
  send(1), send(0), receive(2), receive(3);
  ncclGroupEnd();
  EXPECT_EQ(complete(), ncclSuccess);
  sim::configure({});
  std::vector<int> got(2);
  copy_now(got.data(), memory_.data() + 2, 2, stream());
  EXPECT_EQ(got, (std::vector{10 * next + 1, 10 * next}));
}

TEST_F(NcclSimulator, DeadlocksOnSendsThatAreNotGroupedWithTheirReceives) {
  ASSERT_EQ(connect(rank), ncclSuccess);
  send(0), complete(), receive(1), complete();
  static_cast<void>(cudaStreamSynchronize(stream()));
  EXPECT_PRED_FORMAT2(IsSubstring, "deadlock", watch.take());
}

TEST_F(NcclSimulator, FindsSizesThatDiffer) {
  ASSERT_EQ(connect(rank), ncclSuccess);
  rank == 0 ? send(0, 2) : receive(0, 3);
  while (complete() == ncclSuccess && rank == 1) std::this_thread::yield();
  if (rank == 1) {
    EXPECT_PRED_FORMAT2(IsSubstring, "12 bytes met a send of 8", watch.take());
  }
}

TEST_F(NcclSimulator, RefusesTwoRanksOnOneGpu) { EXPECT_EQ(connect(0), ncclInvalidUsage); }

TEST_F(NcclSimulator, RefusesCallsOutOfTurn) {
  ASSERT_EQ(connect(rank), ncclSuccess);
  EXPECT_EQ(send(3, 2), ncclInvalidUsage);
  EXPECT_PRED_FORMAT2(IsSubstring, "memory", watch.take());
  EXPECT_EQ(ncclCommDestroy(comm), ncclInvalidUsage);
  EXPECT_PRED_FORMAT2(IsSubstring, "before it was finalized", watch.take());
  EXPECT_EQ(send(0), ncclInProgress);
  EXPECT_EQ(receive(1), ncclInvalidUsage);
  EXPECT_PRED_FORMAT2(IsSubstring, "in progress", watch.take());
  EXPECT_EQ(std::ranges::count(sim::leaks(), "a communicator"), 1);
}

}  // namespace
}  // namespace transom::test
