// Allocation, IPC of memory, and copies. Whatever may wait for the device on a GPU does so here.
#include "sim/api.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace transom::sim {
namespace {

constexpr std::size_t least_alignment = 256;
constexpr int poison = 0xa5;

/// No better aligned than CUDA promises.
std::byte* device_addresses(std::size_t bytes) {
  return reserve_addresses(bytes + least_alignment) + least_alignment;
}

std::size_t used_on(const Machine& machine, int device) {
  std::size_t bytes = 0;
  for (const Region& region : machine.regions.all()) {
    if (region.kind == Region::device && region.gpu == device) bytes += region.bytes;
  }
  return bytes;
}

void* allocate(Machine& machine, Region::Kind kind, std::size_t bytes) {
  machine.require_safety("an allocation");
  machine.wait_for_device();
  const std::size_t used = kind == Region::device ? used_on(machine, Machine::device) : 0;
  if (bytes > Machine::device_bytes - used) throw Failure{cudaErrorMemoryAllocation};
  if (bytes == 0) return nullptr;
  const int file = make_file(bytes);
  std::byte* const alias = map_file(file, bytes);
  std::memset(alias, poison, std::min<std::size_t>(bytes, 16U << 20U));
  std::byte* const base = kind == Region::device ? device_addresses(bytes) : alias;
  Control::Export& shared = machine.new_export();
  machine.regions.add(
      {kind, number_of(base), bytes, alias, Machine::device, file, &shared, shared.generation});
  return base;
}

Region take_back(Machine& machine, const void* base, std::initializer_list<Region::Kind> kinds) {
  machine.require_safety("a free");
  machine.wait_for_device();
  const auto region = machine.regions.find(number_of(base));
  if (!region || region->base != number_of(base) || std::ranges::count(kinds, region->kind) == 0) {
    machine.forbid("memory was freed twice, or by the wrong call");
  }
  if (region->kind == Region::device && region->shared->importers > 0) {
    machine.forbid("device memory was freed before its importers had closed it");
  }
  machine.regions.remove(region->base);
  if (region->kind != Region::registered) munmap(region->alias, region->bytes);
  if (region->file >= 0) {
    close(region->file);
    machine.retire(*region->shared);
  }
  return *region;
}

/// Whether the range is the host's. One that CUDA knows must lie within one allocation.
bool check_range(Machine& machine, const void* address, std::size_t bytes, bool& is_pageable) {
  const auto region = machine.regions.find(number_of(address), bytes);
  if (region && !region->holds(number_of(address), bytes)) {
    machine.forbid("a copy overruns its allocation");
  }
  if (!region) {
    // Device memory that has been freed still cannot be read.
    std::array<int, 2> pipe_ends{};
    if (pipe(pipe_ends.data()) != 0) std::abort();
    const bool is_readable = write(pipe_ends[1], address, 1) == 1;
    for (const int end : pipe_ends) close(end);
    if (!is_readable) machine.forbid("a copy names memory that is freed, or was never allocated");
  }
  is_pageable = !region;
  return !region || region->is_host();
}

void copy(Machine& machine, void* to, const void* from, std::size_t bytes, CUstream_st& stream) {
  if (bytes == 0) return;
  std::array<bool, 2> is_pageable{};
  const bool to_host = check_range(machine, to, bytes, is_pageable[0]);
  const bool from_host = check_range(machine, from, bytes, is_pageable[1]);
  if (number_of(to) < number_of(from) + bytes && number_of(from) < number_of(to) + bytes) {
    machine.forbid("the ends of a copy overlap");
  }
  if (stream.capture != nullptr && (is_pageable[0] || is_pageable[1]))
    machine.spoil(*stream.capture, "a copy of pageable memory");
  if (to_host && !from_host) machine.note_read(from);
  const Point end = machine.enqueue(
      stream, {"a copy", [=](Bus& bus) {
                 std::memcpy(is_pageable[0] ? to : bus.reach(number_of(to), bytes),
                             is_pageable[1] ? from : bus.reach(number_of(from), bytes), bytes);
               }});
  if (is_pageable[0] || is_pageable[1] || (to_host && from_host)) machine.wait(end);
}

}  // namespace

std::byte* Bus::reach(std::uintptr_t address, std::size_t bytes, std::size_t alignment) {
  if (address % alignment != 0) throw Fault{"a misaligned access"};
  for (const Region& region : seen_) {
    if (region.holds(address, bytes)) return region.alias + (address - region.base);
  }
  const auto region = regions_.find(address);
  if (!region || !region->holds(address, bytes)) throw Fault{"an access outside every allocation"};
  if (region->shared != nullptr && region->shared->generation != region->generation) {
    throw Fault{"an access to memory that its exporter has freed"};
  }
  seen_.push_back(*region);
  return region->alias + (address - region->base);
}

}  // namespace transom::sim

using namespace transom::sim;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  SIMULATE({ *memory = allocate(machine, Region::device, bytes); });
}

cudaError_t cudaMallocManaged(void** memory, std::size_t bytes, unsigned /*flags*/) {
  SIMULATE({ *memory = allocate(machine, Region::managed, bytes); });
}

cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  SIMULATE({ *memory = allocate(machine, Region::pinned, bytes); });
}

cudaError_t cudaFree(void* memory) {
  SIMULATE({
    if (memory != nullptr) take_back(machine, memory, {Region::device, Region::managed});
  });
}

cudaError_t cudaFreeHost(void* memory) {
  SIMULATE({ take_back(machine, memory, {Region::pinned}); });
}

cudaError_t cudaHostRegister(void* memory, std::size_t bytes, unsigned /*flags*/) {
  SIMULATE({
    machine.wait_for_device();
    if (machine.regions.find(number_of(memory), bytes)) {
      throw Failure{cudaErrorHostMemoryAlreadyRegistered};
    }
    machine.regions.add(
        {Region::registered, number_of(memory), bytes, static_cast<std::byte*>(memory)});
  });
}

cudaError_t cudaHostUnregister(void* memory) {
  SIMULATE({ take_back(machine, memory, {Region::registered}); });
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  SIMULATE({
    *total = Machine::device_bytes;
    *free = *total - used_on(machine, Machine::device);
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* found, const void* address) {
  SIMULATE({
    *found = {};
    const auto region = machine.regions.find(number_of(address));
    if (!region) return;
    found->type = region->is_host()                 ? cudaMemoryTypeHost
                  : region->kind == Region::managed ? cudaMemoryTypeManaged
                                                    : cudaMemoryTypeDevice;
    found->device = region->gpu;
    found->devicePointer = const_cast<void*>(address);
  });
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* memory) {
  SIMULATE({
    const auto region = machine.regions.find(number_of(memory));
    if (!region || region->kind != Region::device) throw Failure{cudaErrorInvalidValue};
    // A GPU accepts this, and hands out the base.
    if (region->base != number_of(memory))
      machine.forbid("only the base of a block may be exported");
    IpcHandle ipc = machine.ipc_handle_for(*region->shared);
    ipc.memory_file = region->file;
    ipc.bytes = region->bytes;
    write_handle(*handle, ipc);
  });
}

cudaError_t cudaIpcOpenMemHandle(void** memory, cudaIpcMemHandle_t handle, unsigned /*flags*/) {
  SIMULATE({
    const IpcHandle ipc = read_handle(handle);
    Control::Export& shared = machine.open(ipc).exports.at(ipc.index);
    ++shared.importers;
    *memory = device_addresses(ipc.bytes);
    machine.regions.add({Region::imported, number_of(*memory), ipc.bytes,
                         map_peer_file(ipc.process, ipc.memory_file, ipc.bytes), ipc.device, -1,
                         &shared, ipc.generation});
  });
}

cudaError_t cudaIpcCloseMemHandle(void* memory) {
  // A process whose context has failed no longer holds anything open.
  const auto region = Machine::instance().regions.find(number_of(memory));
  const cudaError_t code = Machine::instance().call(
      __func__, [&](Machine& machine) { take_back(machine, memory, {Region::imported}); });
  if (region && region->kind == Region::imported) --region->shared->importers;
  return code;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  SIMULATE({ copy(machine, to, from, bytes, machine.stream(stream)); });
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* given, cudaStream_t stream) {
  SIMULATE({
    const auto copy_rows = [box = *given](Bus& bus) {
      const auto row = [&](const cudaPitchedPtr& side, std::size_t y, std::size_t z) {
        return bus.reach(number_of(side.ptr) + (z * side.ysize + y) * side.pitch, box.extent.width);
      };
      for (std::size_t z = 0; z < box.extent.depth; ++z) {
        for (std::size_t y = 0; y < box.extent.height; ++y)
          std::memcpy(row(box.dstPtr, y, z), row(box.srcPtr, y, z), box.extent.width);
      }
    };
    machine.enqueue(machine.stream(stream), {"a copy", copy_rows});
  });
}

cudaError_t cudaMemsetAsync(void* memory, int value, std::size_t bytes, cudaStream_t stream) {
  SIMULATE({
    if (bool is_pageable = false; check_range(machine, memory, bytes, is_pageable)) {
      machine.forbid("a memset names host memory");
    }
    machine.enqueue(machine.stream(stream), {"a memset", [=](Bus& bus) {
                                               std::memset(bus.reach(number_of(memory), bytes),
                                                           value, bytes);
                                             }});
  });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
