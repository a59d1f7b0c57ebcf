// A planted bug for each rule that the simulator enforces, in plain CUDA, beside its cure.
#include "cuda/with_gpu.hpp"
#include "sim/sim.hpp"

#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <set>

namespace transom::test {
namespace {

using namespace detail::gpu;
using namespace std::chrono_literals;
using sim::Schedule;

constexpr std::size_t two_mib = 2U << 20U;

/// A device area for the tests of spins.
struct SpinningPair {
  ~SpinningPair() { area.close(); }

  WindowArea area{MPI_COMM_WORLD};
  DeviceWindowArea gpu{area};
  SharedBuffer<int> word = gpu.allocate<int>(1);
};

class Simulator : public ::testing::Test {
 protected:
  Simulator() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    sim::configure({.schedule = Schedule::late});
    const Hold loads_kernels;
  }

  ~Simulator() override {
    EXPECT_EQ(watch.take(), "");
    static_cast<void>(cudaGetLastError());
    sim::configure(usual_);
  }

  ::testing::AssertionResult caught(const std::string& part) {
    const std::string reports = watch.take();
    if (reports.find(part) != std::string::npos) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "the reports were: " << reports;
  }

  /// Rank 0's value, on both.
  template <class T>
  static T from_first(T value) {
    MPI_Bcast(&value, sizeof value, MPI_BYTE, 0, MPI_COMM_WORLD);
    return value;
  }

  static void barrier() { barrier_in_plain_mpi(); }

  int rank = 0;
  sim::Watch watch;
  const Stream first = make_stream();
  const Stream second = make_stream();
  Buffer<int> device = DeviceArea().allocate<int>(1);
  Buffer<int> pinned = PinnedArea().allocate<int>(1);

 private:
  const sim::Settings usual_ = sim::settings();
};

TEST_F(Simulator, CatchesAHostAccessAndADevicePointerInASystemCall) {
  static sigjmp_buf escape;
  struct sigaction on_fault {};
  struct sigaction usual {};
  on_fault.sa_handler = [](int) { siglongjmp(escape, 1); };
  sigaction(SIGSEGV, &on_fault, &usual);
  const auto faults = [](const volatile int* address) {
    if (sigsetjmp(escape, 1) != 0) return true;
    static_cast<void>(*address + 0);
    return false;
  };
  EXPECT_TRUE(faults(device.data()));
  EXPECT_FALSE(faults(pinned.data()));
  sigaction(SIGSEGV, &usual, nullptr);

  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  EXPECT_EQ(write(ends[1], device.data(), 4), -1);
  EXPECT_EQ(write(ends[1], pinned.data(), 4), 4);
  for (const int end : ends) close(end);
}

TEST_F(Simulator, CatchesAnOverrunAndAUseAfterFree) {
  EXPECT_NE(cudaMemcpyAsync(device.data(), pinned.data(), 5, cudaMemcpyDefault, first.get()),
            cudaSuccess);
  EXPECT_TRUE(caught("overruns"));
  int* const freed = device.data();
  device = {};
  EXPECT_NE(cudaMemcpyAsync(freed, pinned.data(), 4, cudaMemcpyDefault, first.get()), cudaSuccess);
  EXPECT_TRUE(caught("freed"));
}

TEST_F(Simulator, CatchesAMissingDependency) {
  const auto reads_what_was_filled = [&](Schedule schedule, unsigned seed, bool waits) {
    sim::configure({.schedule = schedule, .seed = seed});
    const int value = static_cast<int>(seed) + (waits ? 100 : 200);
    const Event filled = make_event();
    launch_fill(first.get(), device.data(), 1, value);
    cudaEventRecord(filled.get(), first.get());
    if (waits) cudaStreamWaitEvent(second.get(), filled.get(), 0);
    copy_now(pinned.data(), device.data(), 1, second.get());
    cudaDeviceSynchronize();
    return *pinned.data() == value;
  };
  EXPECT_TRUE(reads_what_was_filled(Schedule::eager, 50, false));
  EXPECT_FALSE(reads_what_was_filled(Schedule::late, 51, false));
  std::set<bool> outcomes;
  for (unsigned seed = 0; seed < 40; ++seed) {
    outcomes.insert(reads_what_was_filled(Schedule::random, seed, false));
    EXPECT_TRUE(reads_what_was_filled(Schedule::random, seed, true));
  }
  EXPECT_EQ(outcomes.size(), 2U);
}

TEST_F(Simulator, CatchesStagingThatIsReusedEarly) {
  for (const bool waits : {false, true}) {
    *pinned.data() = 1;
    cudaMemcpyAsync(device.data(), pinned.data(), 4, cudaMemcpyDefault, first.get());
    if (waits) cudaStreamSynchronize(first.get());
    *pinned.data() = 2;
    copy_now(pinned.data(), device.data(), 1, first.get());
    EXPECT_EQ(*pinned.data(), waits ? 1 : 2);
  }
}

TEST_F(Simulator, CatchesAGateThatIsOpenedByLaterWork) {
  auto memory = PinnedArea().allocate<std::uint64_t>(1);
  auto& word = *std::construct_at(reinterpret_cast<std::atomic<std::uint64_t>*>(memory.data()));
  const StreamMemOps gates;
  for (const bool one_queue : {false, true}) {
    sim::configure({.schedule = Schedule::late, .one_queue = one_queue, .patience = 300ms});
    word = UINT64_MAX;  // which is before 1, cyclically
    gates.wait(first.get(), word, 1);
    EXPECT_EQ(cudaStreamQuery(first.get()), cudaErrorNotReady);
    gates.write(second.get(), word, 1);
    EXPECT_EQ(cudaStreamSynchronize(first.get()) == cudaSuccess, !one_queue);
  }
  EXPECT_TRUE(caught("is at a gate, which is shut"));
  word = 1;
}

TEST_F(Simulator, CatchesACallbackThatCallsCuda) {
  cudaLaunchHostFunc(
      first.get(), [](void*) { cudaDeviceSynchronize(); }, nullptr);
  cudaStreamSynchronize(first.get());
  EXPECT_TRUE(caught("a callback called cudaDeviceSynchronize"));
}

TEST_F(Simulator, CatchesHiddenSynchronization) {
  const auto waits = [&](auto call) {
    *pinned.data() = 0;
    launch_fill(first.get(), pinned.data(), 1, 1);
    const std::size_t before = sim::host_waits();
    call();
    const bool has_waited = sim::host_waits() > before;
    EXPECT_EQ(*pinned.data() == 1, has_waited);
    cudaDeviceSynchronize();
    return has_waited;
  };
  auto other = PinnedArea().allocate<int>(2);
  const auto copies = [&](int* to, const int* from) {
    return [=, this] { cudaMemcpyAsync(to, from, 4, cudaMemcpyDefault, first.get()); };
  };
  int pageable = 0;
  EXPECT_FALSE(waits(copies(device.data(), other.data())));
  EXPECT_TRUE(waits(copies(device.data(), &pageable)));
  EXPECT_TRUE(waits(copies(other.data() + 1, other.data())));
  EXPECT_TRUE(waits([&] { device = {}; }));
  EXPECT_TRUE(waits([&] { cudaHostRegister(&pageable, 4, 0); }));
  cudaHostUnregister(&pageable);
}

TEST_F(Simulator, CatchesAWaitBeforeItsRecordAndAnEarlyRecordAcrossProcesses) {
  Event event = make_event(cudaEventInterprocess);
  cudaIpcEventHandle_t handle{};
  cudaIpcGetEventHandle(&handle, event.get());
  handle = from_first(handle);
  if (cudaEvent_t opened = nullptr; rank == 1) {
    cudaIpcOpenEventHandle(&opened, handle);
    event.reset(opened);
  }
  // Whether rank 1's wait has made rank 0's first stream run.
  const auto is_ordered = [&](bool waits_early, bool records_again) {
    *pinned.data() = 0;
    barrier();
    if (rank == 1 && waits_early) cudaStreamWaitEvent(first.get(), event.get(), 0);
    barrier();
    if (rank == 0) {
      launch_fill(first.get(), pinned.data(), 1, 1);
      cudaEventRecord(event.get(), first.get());
      if (records_again) cudaEventRecord(event.get(), second.get());
    }
    barrier();
    if (rank == 1 && !waits_early) cudaStreamWaitEvent(first.get(), event.get(), 0);
    if (rank == 1) cudaStreamSynchronize(first.get());
    barrier();
    const bool has_run = from_first(*pinned.data()) == 1;
    cudaDeviceSynchronize();
    return has_run;
  };
  EXPECT_TRUE(is_ordered(false, false));
  EXPECT_FALSE(is_ordered(true, false));
  EXPECT_FALSE(is_ordered(false, true));
  if (rank == 1) event.reset();
  barrier();
}

TEST_F(Simulator, CatchesLostOffsetsStaleHandlesAndAFreeBeforeClose) {
  Memory block = allocate_device(two_mib);
  cudaIpcMemHandle_t handle{};
  void* mapped = nullptr;
  EXPECT_NE(cudaIpcGetMemHandle(&handle, block.get() + 256), cudaSuccess);
  EXPECT_TRUE(caught("only the base"));
  EXPECT_NE(cudaIpcGetMemHandle(&handle, pinned.data()), cudaSuccess);
  cudaIpcGetMemHandle(&handle, block.get());
  handle = from_first(handle);
  EXPECT_EQ(cudaIpcOpenMemHandle(&mapped, handle, 1) == cudaSuccess, rank == 1);
  EXPECT_TRUE(rank == 1 || caught("its own handle"));
  barrier();
  if (rank == 0) {
    EXPECT_NE(cudaFree(block.get()), cudaSuccess);
    EXPECT_TRUE(caught("before its importers"));
  }
  barrier();
  if (rank == 1) cudaIpcCloseMemHandle(mapped);
  barrier();
  block.reset();
  barrier();
  EXPECT_NE(cudaIpcOpenMemHandle(&mapped, handle, 1), cudaSuccess);
  EXPECT_TRUE(caught(rank == 1 ? "stale" : "its own handle"));
}

TEST_F(Simulator, CatchesCallsThatSpoilACapture) {
  const Event outside = make_event();
  cudaEventRecord(outside.get(), second.get());
  const auto survives = [&](auto call) {
    cudaStreamBeginCapture(first.get(), cudaStreamCaptureModeGlobal);
    call();
    cudaGraph_t graph = nullptr;
    return cudaStreamEndCapture(first.get(), &graph) == cudaSuccess &&
           cudaGraphDestroy(graph) == cudaSuccess;
  };
  void* memory = nullptr;
  EXPECT_FALSE(survives([&] { cudaMalloc(&memory, 1); }));
  EXPECT_TRUE(caught("an allocation spoilt"));
  EXPECT_FALSE(survives([&] { cudaStreamWaitEvent(first.get(), outside.get(), 0); }));
  EXPECT_TRUE(caught("an outside event spoilt"));

  const DeviceScope relaxed(0);
  EXPECT_TRUE(survives([] { static_cast<void>(allocate_device(1)); }));
  EXPECT_FALSE(survives(cudaDeviceSynchronize));
  EXPECT_FALSE(survives([&] { cudaStreamQuery(first.get()); }));
  EXPECT_TRUE(caught("a wait for its stream spoilt"));
  EXPECT_TRUE(survives([&] { cudaEventRecord(outside.get(), first.get()); }));
  EXPECT_EQ(cudaEventQuery(outside.get()), cudaErrorCapturedEvent);
  EXPECT_TRUE(caught("a captured event"));
}

TEST_F(Simulator, CatchesABranchOfAGraphThatIsJoinedLateOrNever) {
  const Event link = make_event();
  const auto order = [&](const Stream& leader, const Stream& follower) {
    cudaEventRecord(link.get(), leader.get());
    cudaStreamWaitEvent(follower.get(), link.get(), 0);
  };
  const auto fork = [&] {
    launch_fill(first.get(), device.data(), 1, 1);
    order(first, second);
    launch_fill(second.get(), device.data(), 1, 2);
  };
  EXPECT_ERROR(CudaError, Graph(first.get(), fork), "cudaStreamEndCapture");
  for (const bool is_late : {true, false}) {
    const Graph graph(first.get(), [&] {
      fork();
      if (!is_late) order(second, first);
      launch_increment(first.get(), pinned.data(), device.data(), 1);
      if (is_late) order(second, first);
    });
    sim::configure({.schedule = Schedule::late, .one_queue = true});
    graph.launch();
    cudaStreamSynchronize(first.get());
    EXPECT_EQ(*pinned.data(), is_late ? 2 : 3);
  }
}

TEST_F(Simulator, CatchesAGraphThatWaitsForAFrozenCount) {
  SpinningPair pair;
  sim::configure({.schedule = Schedule::late});
  for (const bool is_relative : {false, true}) {
    const Signal signal = pair.gpu.signal(Signalling::words);
    StreamEngine sender(pair.gpu, first.get());
    StreamEngine waiter(pair.gpu, second.get());
    const Graph graph(second.get(), [&] {
      is_relative ? waiter.wait_next(signal)
                  : launch_wait(second.get(), 1, waiter.channel(pair.word.view(), signal), 1);
    });
    for (const int value : {1, 2}) {
      // A spin hurries the other rank's streams too, so its last one must be over and forgotten.
      barrier();
      cudaDeviceSynchronize();
      launch_fill(first.get(), device.data(), 1, value);
      sender.notify(rank, signal);
      graph.launch();
      copy_now(pinned.data(), device.data(), 1, second.get());
      EXPECT_EQ(*pinned.data(), is_relative ? value : 1);
      if (value == 1) sender.synchronize();
    }
    cudaDeviceSynchronize();
  }
}

TEST_F(Simulator, CatchesASpinThatIsEndedByLaterWork) {
  SpinningPair pair;
  const Signal signal = pair.gpu.signal(Signalling::words);
  StreamEngine waiter(pair.gpu, first.get());
  StreamEngine sender(pair.gpu, second.get());
  for (const bool one_queue : {false, true}) {
    sim::configure({.schedule = Schedule::late, .one_queue = one_queue, .patience = 300ms});
    waiter.wait_next(signal);
    sender.notify(rank, signal);
    EXPECT_EQ(cudaStreamSynchronize(first.get()) == cudaSuccess, !one_queue);
  }
  EXPECT_TRUE(caught("is at a kernel, which spins"));
  sim::configure({.schedule = Schedule::late});
}

TEST_F(Simulator, CatchesASpinForABlockThatIsNotResident) {
  SpinningPair pair;
  StreamEngine engine(pair.gpu, first.get());
  for (const unsigned blocks : {4U, 5U}) {
    const Signal signal = pair.gpu.signal(Signalling::words);
    StreamEngine rescuer(pair.gpu, second.get());
    launch_wait(first.get(), blocks, engine.channel(pair.word.view(), signal), 1, 0);
    sim::configure({.schedule = Schedule::late, .patience = 300ms});
    EXPECT_EQ(cudaStreamSynchronize(first.get()) == cudaSuccess, blocks == 4);
    sim::configure({.schedule = Schedule::late});
    rescuer.notify(rank, signal);
  }
  EXPECT_TRUE(caught("is at a kernel, which spins"));
}

TEST_F(Simulator, CatchesLeaksAndInjectsErrors) {
  const std::size_t before = sim::leaks().size();
  sim::fail_call("cudaEventCreateWithFlags", cudaErrorUnknown, 1);
  const Event event = make_event();
  EXPECT_ERROR(CudaError, make_event(), "cudaErrorUnknown");
  EXPECT_EQ(sim::leaks().size(), before + 1);
  EXPECT_EQ(sim::leaks().front(), "an event");
}

// The last, as nothing works afterwards.
TEST_F(Simulator, CatchesAFaultWhenItRunsAndKeepsTheError) {
  int* const freed = device.data();
  device = {};
  launch_fill(first.get(), freed, 1, 0);
  EXPECT_EQ(watch.take(), "");
  EXPECT_EQ(cudaStreamSynchronize(first.get()), cudaErrorIllegalAddress);
  EXPECT_TRUE(caught("a kernel faulted"));
  EXPECT_EQ(cudaStreamQuery(second.get()), cudaErrorIllegalAddress);
}

}  // namespace
}  // namespace transom::test
