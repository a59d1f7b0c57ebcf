// Devices, errors and kernels.
#include "cuda/stream/kernel/strided_copy.hpp"
#include "sim/api.hpp"
#include "sim/kernels.hpp"

#include <cstdio>

namespace transom::sim {
namespace {

using detail::gpu::StridedCopy;

void check_device(int device) {
  if (device < 0 || device >= Machine::devices) throw Failure{cudaErrorInvalidDevice};
}

/// Backwards, as threads have no order.
template <class Word>
void run_threads(const StridedCopy& copy, std::uint64_t threads, Bus& bus) {
  for (std::uint64_t thread = std::min(threads, copy.words + 1); thread-- > 0;) {
    detail::gpu::copy_share<Word>(copy, thread, threads, bus);
  }
}

using Runner = void (*)(const StridedCopy&, std::uint64_t, Bus&);

/// The library's kernels, by the same per-thread code that nvcc compiles.
Runner runner_of(Machine& machine, const void* kernel) {
  constexpr std::array<Runner, 5> runners{run_threads<std::uint8_t>, run_threads<std::uint16_t>,
                                          run_threads<std::uint32_t>, run_threads<std::uint64_t>,
                                          run_threads<detail::gpu::WideWord>};
  for (std::size_t i = 0; i < runners.size(); ++i) {
    if (kernel == detail::gpu::strided_copy_kernel(std::size_t{1} << i)) return runners.at(i);
  }
  machine.forbid("an unknown kernel", cudaErrorInvalidDeviceFunction);
}

/// CUDA loads a kernel when it is first needed.
void load(Machine& machine, const void* kernel) {
  if (machine.loaded_kernels.emplace(Machine::device, kernel).second) machine.wait_for_device();
}

void launch(Machine& machine, const void* kernel, dim3 grid, dim3 block, cudaStream_t stream,
            std::function<void(Bus&)> run) {
  if (grid.x == 0 || block.x == 0 || block.x > 1024 || grid.y * grid.z * block.y * block.z != 1) {
    machine.forbid("a launch of a shape that is invalid, or not flat",
                   cudaErrorInvalidConfiguration);
  }
  CUstream_st& into = machine.stream(stream);
  if (into.device != Machine::device) machine.forbid("a launch into another device's stream");
  load(machine, kernel);
  machine.enqueue(into, {"a kernel", std::move(run)});
}

}  // namespace

void enqueue_kernel(const void* kernel, dim3 grid, dim3 block, cudaStream_t stream,
                    const std::function<std::function<void()>(Bus&)>& bind) {
  Machine::instance().call("<<<>>>", [&](Machine& machine) {
    launch(machine, kernel, grid, block, stream, [=](Bus& bus) {
      const std::function<void()> thread = bind(bus);
      gridDim = grid;
      blockDim = block;
      for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) {
        for (threadIdx.x = 0; threadIdx.x < block.x; ++threadIdx.x) thread();
      }
    });
  });
}

}  // namespace transom::sim

using namespace transom::sim;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  SIMULATE_ALWAYS({ *count = Machine::devices; });
}

cudaError_t cudaGetDevice(int* device) {
  *device = Machine::device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  SIMULATE_ALWAYS({
    check_device(device);
    Machine::device = device;
    ++machine.context_uses.at(static_cast<std::size_t>(device));
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  SIMULATE_ALWAYS({
    check_device(device);
    *properties = {};
    std::snprintf(properties->name, sizeof properties->name, "a simulator, not a GPU");
    const std::array identity{host_id(), static_cast<std::size_t>(device)};
    std::memcpy(properties->uuid.bytes, identity.data(), sizeof identity);
  });
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int device) {
  SIMULATE_ALWAYS(
      { std::snprintf(text, static_cast<std::size_t>(length), "0000:%02x:00.0", 0xa0 + device); });
}

cudaError_t cudaGetLastError() { return std::exchange(Machine::last_error, cudaSuccess); }

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  SIMULATE({
    static_cast<void>(runner_of(machine, kernel));
    load(machine, kernel);
    *attributes = {};
  });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             std::size_t /*shared_bytes*/, cudaStream_t stream) {
  SIMULATE({
    const Runner run = runner_of(machine, kernel);
    const StridedCopy copy = *static_cast<const StridedCopy*>(arguments[0]);
    launch(machine, kernel, grid, block, stream,
           [=](Bus& bus) { run(copy, std::uint64_t{grid.x} * block.x, bus); });
  });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
