// Devices, errors and kernels.
#include "sim/api.hpp"
#include "sim/library_kernels.hpp"

#include <cstdio>

namespace transom::sim {
namespace {

void check_device(int device) {
  if (device < 0 || device >= Machine::devices) throw Failure{cudaErrorInvalidDevice};
}

/// CUDA loads a kernel when it is first needed.
void load(Machine& machine, const void* kernel) {
  if (machine.loaded_kernels.emplace(Machine::device, kernel).second) machine.wait_for_device();
}

void launch(Machine& machine, const void* kernel, dim3 grid, dim3 block, cudaStream_t stream,
            const BindKernel& bind) {
  if (grid.x == 0 || block.x == 0 || block.x > 1024 || grid.y * grid.z * block.y * block.z != 1) {
    machine.forbid("a launch of a shape that is invalid, or not flat",
                   cudaErrorInvalidConfiguration);
  }
  CUstream_st& into = machine.stream(stream);
  if (into.device != Machine::device) machine.forbid("a launch into another device's stream");
  load(machine, kernel);
  // Each replay of a graph gets a copy of this, which has not begun.
  auto resume = [=, run = std::shared_ptr<Grid>()](Bus& bus) mutable {
    if (!run) run = std::make_shared<Grid>(grid.x, block.x, bind(bus));
    return run->resume(bus);
  };
  machine.enqueue(into, {.name = "a kernel", .resume = std::move(resume)});
}

}  // namespace

void enqueue_kernel(const void* kernel, dim3 grid, dim3 block, cudaStream_t stream,
                    const BindKernel& bind) {
  Machine::instance().call(
      "<<<>>>", [&](Machine& machine) { launch(machine, kernel, grid, block, stream, bind); });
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

cudaError_t cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr /*attribute*/, int from,
                                      int to) {
  SIMULATE_ALWAYS({
    if (from == to) throw Failure{cudaErrorInvalidDevice};
    *value = machine.settings.has_peer_atomics ? 1 : 0;
  });
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int device) {
  SIMULATE_ALWAYS(
      { std::snprintf(text, static_cast<std::size_t>(length), "0000:%02x:00.0", 0xa0 + device); });
}

cudaError_t cudaGetLastError() { return std::exchange(Machine::last_error, cudaSuccess); }

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  SIMULATE({
    load(machine, kernel);
    *attributes = {};
  });
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             std::size_t /*shared_bytes*/, cudaStream_t stream) {
  SIMULATE({
    std::function<void()> thread = library_kernel(kernel, arguments[0]);
    if (!thread) machine.forbid("an unknown kernel", cudaErrorInvalidDeviceFunction);
    launch(machine, kernel, grid, block, stream,
           [thread = std::move(thread)](Bus& /*bus*/) { return std::function(thread); });
  });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
