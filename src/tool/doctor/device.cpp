#include "cuda/runtime/runtime.hpp"
#include "tool/doctor/checks.hpp"
#include "tool/doctor/test_data.hpp"

#include <transom/cuda.hpp>

namespace transom::doctor {
namespace {

/// Checks copies between another rank's device buffer and local memory from a `LocalArea`.
template <class LocalArea>
void check_device_copies(WindowArea& area) {
  TestData test_data(area.rank());
  DeviceWindowArea gpu(area);
  auto buffer = gpu.allocate<Word>(TestData::words);
  const Signal arrived = gpu.signal();
  std::uint64_t signals = 0;
  auto local = LocalArea().template allocate<Word>(TestData::words);
  std::vector<Word> on_host;
  const detail::gpu::Stream stream = detail::gpu::make_stream();
  StreamEngine dma(gpu, stream.get());
  const auto prepare = [&] {
    test_data.next_round();
    on_host = test_data.of(area.rank());
    dma.copy(local, on_host).wait();
  };
  const auto compare = [&](const auto& memory, int sender, const char* how) {
    std::ranges::fill(on_host, 0);
    dma.copy(on_host, memory).wait();
    test_data.compare(on_host, sender, how);
  };

  for (const Shift& shift : shifts(area.rank(), area.size())) {
    const auto verify = [&](const char* how) { compare(buffer, shift.from, how); };
    put_in_each_way(dma, buffer.on(shift.to), local.view(), arrived, signals, prepare, verify);
    dma.copy(local, buffer);
    dma.get(local, buffer.on(shift.to));
    compare(local, area.rank(), "a get");
    dma.fence();
  }
  gpu.close();
  test_data.throw_if_wrong();
}

}  // namespace

std::vector<std::string> list_gpus() {
  std::vector<std::string> names;
  for (int device = 0; device < detail::gpu::device_count(); ++device) {
    cudaDeviceProp properties{};
    TRANSOM_CUDA(cudaGetDeviceProperties, &properties, device);
    names.emplace_back(properties.name);
  }
  return names;
}

std::vector<CopyCheck> device_checks() {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) count = 0;
  MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (count == 0) return {};
  use_nearest_device(MPI_COMM_WORLD);
  return {{"device", check_device_copies<DeviceArea>},
          {"pinned", check_device_copies<PinnedArea>},
          {"managed", check_device_copies<ManagedArea>}};
}

}  // namespace transom::doctor
