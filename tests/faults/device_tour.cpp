#include "faults/injector.hpp"
#include "faults/tour.hpp"
#include "mpi/transport/factory.hpp"
#include "sim/sim.hpp"
#include "tool/bench/device/graph.hpp"

#include <transom/cuda.hpp>

namespace transom::test {
namespace {

constexpr std::size_t cells = 10'000;

/// The test's own, so that neither call can fail.
struct OwnStream {
  OwnStream() { cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking); }
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;
  ~OwnStream() { cudaStreamDestroy(stream); }

  cudaStream_t stream = nullptr;
};

void copy(std::optional<Route> route, Ordering ordering) {
  WindowArea area(MPI_COMM_WORLD, {.route = route, .progress_thread = false});
  const int peer = 1 - area.rank();
  const std::vector<int> own = count_from(area.rank(), cells);
  std::vector<int> got(cells);
  const std::vector<int> order = count_from(0, cells);
  const OwnStream work;
  DeviceWindowArea gpu(area, {.ordering = ordering, .staging_bytes = std::size_t{64} << 10U});
  auto source = gpu.allocate<int>(cells);
  auto inbox = gpu.allocate<int>(cells);
  const auto on_host = area.allocate<int>(cells);
  const Signal arrived = gpu.signal();
  StreamEngine dma(gpu, work.stream);

  dma.copy(source, own);
  dma.put(inbox.on(peer), source.view().select(order), arrived);
  dma.wait(arrived, 1);
  StreamEngine(gpu, nullptr).wait(arrived, 1);
  dma.put(on_host.on(peer).shape(100, 100).transpose(), inbox.view().shape(100, 100).transpose());
  dma.put_value(source.on(area.rank()).slice(0, 1), area.rank());
  dma.copy(source.view().slice(1, 8), source.view().slice(1, 8));
  dma.fence();
  dma.get(got, source.on(peer)).wait();
  dma.synchronize();
  require_counting(got, peer);
  require_counting(on_host.span(), area.rank());

  dma.put(inbox.on(peer).step(2), source.view().step(2));
  dma.fence();
  Halo halo(dma, Grid<1>{{2}, {cells - 2}, {1}, {true}});
  halo.exchange(source);  // which sizes the buffers
  halo.exchange(source);
  dma.copy(got, source);
  dma.flush();
  require(got.back() == peer + 1, "a wrong ghost");
  source = {};
  source = gpu.allocate<int>(cells);
  try {
    require(gpu.allocate<int>(std::size_t{1} << 40U).size() == 0, "4 TiB were granted");
  } catch (const OutOfMemory&) {
  }
  gpu.trim();
  if (route) gpu.close();
}

/// From the first spin on, another rank's failure may rightly stop this one's GPU.
std::optional<sim::Watch>& traps() {
  static auto* const watch = new std::optional<sim::Watch>;
  return *watch;
}

/// It outlives every area, as the other rank may have it mapped.
int*& exposable() {
  static int* memory = nullptr;
  return memory;
}

void replay() {
  traps().emplace();
  cudaMalloc(reinterpret_cast<void**>(&exposable()), sizeof(int));
  WindowArea area(MPI_COMM_WORLD, {.progress_thread = false});
  const int peer = 1 - area.rank();
  const OwnStream work;
  DeviceWindowArea gpu(area, {.signalling = Signalling::words});
  static_cast<void>(gpu.expose(device_view(exposable(), 1)));
  auto ghosted = gpu.allocate<int>(3);
  const Signal arrived = gpu.signal();
  StreamEngine dma(gpu, work.stream);
  Halo halo(dma, Grid<1>{{2}, {1}, {1}, {true}});
  if (!gpu.can_capture()) return;
  bench::Graph(work.stream, [&] {
    dma.put_value(ghosted.on(peer).slice(1, 1), 7, arrived);
    dma.wait_next(arrived);
    dma.fence();
    halo.exchange(ghosted);
  }).launch();
  dma.fence();
  std::vector<int> got(3);
  dma.copy(got, ghosted).wait();
  require(got == std::vector(3, 7) && dma.test(arrived, 1), "a wrong ghost from a graph");
}

void use_local_areas() {
  const OwnStream work;
  DevicePoolArea pool(work.stream);
  DeviceArea device(3);
  PinnedArea pinned;
  ManagedArea managed;
  Area elsewhere = pool.on(nullptr);
  for (Area* area : std::array<Area*, 6>{&device, &pinned, &managed, &pool, &elsewhere, &pool}) {
    require(area->allocate<int>(cells).size() == cells, "a wrong size");
  }
  static_cast<void>(elsewhere.allocate<int>(cells));
  pool.trim();
}

}  // namespace

void tour_devices() {
  faults::enter_phase("direct");
  // The driver's functions are called through pointers, so each counts as one site.
  for (const char* name : {"cuCtxPushCurrent", "cuDeviceGet", "cuDevicePrimaryCtxRetain",
                           "cuStreamWaitValue64", "cuStreamWriteValue64"}) {
    if (faults::intercept(name, name)) sim::fail_call(name, cudaErrorUnknown);
  }
  use_nearest_device(MPI_COMM_WORLD);
  copy({}, Ordering::events);
  faults::enter_phase("events");
  copy(Route::message, Ordering::events);
  faults::enter_phase("gates");
  copy(Route::message, Ordering::gates);
  if (std::ranges::count(detail::built_routes(), Route::nccl) != 0) {
    faults::enter_phase("nccl");
    for (const char* name :
         {"ncclGetUniqueId", "ncclCommInitRankConfig", "ncclCommGetAsyncError", "ncclGroupStart",
          "ncclSend", "ncclRecv", "ncclAllReduce", "ncclGroupEnd", "ncclCommFinalize"}) {
      if (faults::intercept(name, name)) sim::fail_call(name, cudaErrorUnknown);
    }
    copy(Route::nccl, Ordering::events);
  }
  faults::enter_phase("device-areas");
  use_local_areas();
  faults::enter_phase("words");
  replay();
}

void require_no_device_leaks(bool is_excused) {
  cudaFree(exposable());
  const std::string reports = traps() ? traps()->take() : "";
  require(reports.empty() || reports == "a kernel faulted: a trap\n", reports.c_str());
  if (!is_excused && reports.empty()) {
    for (const std::string& leak : sim::leaks()) require(false, leak.c_str());
  }
  sim::forgive_leaks();
}

}  // namespace transom::test
