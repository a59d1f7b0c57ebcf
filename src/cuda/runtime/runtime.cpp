#include "cuda/runtime/runtime.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "cuda/runtime/capture.hpp"

#include <transom/error.hpp>

#include <atomic>
#include <string>

namespace transom::detail::gpu {
namespace {

std::atomic<int> maybe_hung = 0;

std::string describe(cudaError_t code, const char* call) {
  static_cast<void>(cudaGetLastError());
  return concat(call, " failed: ", cudaGetErrorString(code), " (", cudaGetErrorName(code), ")");
}

bool is_done(cudaError_t code, const char* call) {
  if (code == cudaErrorNotReady) return false;
  check(code, call);
  return true;
}

template <class Handle>
void release_on(int device, cudaError_t (*release)(Handle), Handle handle,
                const char* call) noexcept {
  try {
    const DeviceScope scope(device);
    warn_if_failed(release(handle), call);
  } catch (const CudaError&) {
    static_cast<void>(release(handle));  // fails only if the runtime has been unloaded
  }
}

void check_allocation(cudaError_t code, const char* call, std::size_t bytes, const char* kind) {
  if (code != cudaErrorMemoryAllocation) return check(code, call);
  throw OutOfMemory(
      concat("cannot allocate ", bytes_text(bytes), " of ", kind, ": ", describe(code, call)));
}

}  // namespace

void throw_cuda_error(cudaError_t code, const char* call) { throw CudaError(describe(code, call)); }

void warn_if_failed(cudaError_t code, const char* call) noexcept {
  static std::atomic<bool> has_warned = false;
  if (code == cudaSuccess || code == cudaErrorCudartUnloading) return;
  const std::string text = describe(code, call);
  if (!has_warned.exchange(true)) warn(text);
}

void mark_maybe_hung() noexcept { ++maybe_hung; }

void unmark_maybe_hung() noexcept { --maybe_hung; }

bool may_device_be_stuck() noexcept { return maybe_hung != 0; }

void Release::operator()(cudaEvent_t event) const noexcept {
  // This call waits for any other thread that is stuck in freeing memory.
  if (maybe_hung == 0) release_on(device, cudaEventDestroy, event, "cudaEventDestroy");
}

void Release::operator()(cudaStream_t stream) const noexcept {
  release_on(device, cudaStreamDestroy, stream, "cudaStreamDestroy");
}

void ReleaseMemory::operator()(std::byte* memory) const noexcept {
  if (maybe_hung == 0) release_on<void*>(device, free, memory, call);
}

Memory memory_owner(cudaError_t (*free)(void*), const char* call) {
  return {nullptr, {free, call, current_device()}};
}

Event make_event(unsigned flags) {
  const Release release{current_device()};
  cudaEvent_t event = nullptr;
  TRANSOM_CUDA(cudaEventCreateWithFlags, &event, flags | cudaEventDisableTiming);
  return {event, release};
}

Stream make_stream() {
  const Release release{current_device()};
  cudaStream_t stream = nullptr;
  TRANSOM_CUDA(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
  return {stream, release};
}

Stream make_urgent_stream() {
  const Release release{current_device()};
  int lowest = 0;
  int highest = 0;
  TRANSOM_CUDA(cudaDeviceGetStreamPriorityRange, &lowest, &highest);
  cudaStream_t stream = nullptr;
  TRANSOM_CUDA(cudaStreamCreateWithPriority, &stream, cudaStreamNonBlocking, highest);
  return {stream, release};
}

Memory allocate_device(std::size_t bytes) {
  Memory owner = memory_owner(cudaFree, "cudaFree");
  void* memory = nullptr;
  const cudaError_t code = cudaMalloc(&memory, bytes);
  if (code == cudaErrorMemoryAllocation) {
    static_cast<void>(cudaGetLastError());
    std::size_t free = 0;
    std::size_t total = 0;
    TRANSOM_CUDA(cudaMemGetInfo, &free, &total);
    throw OutOfMemory(concat("cannot allocate ", bytes_text(bytes), " on device ", current_device(),
                             ": ", bytes_text(free), " of its ", bytes_text(total), " is free"));
  }
  check(code, "cudaMalloc");
  owner.reset(static_cast<std::byte*>(memory));
  return owner;
}

Memory allocate_pinned(std::size_t bytes) {
  Memory owner = memory_owner(cudaFreeHost, "cudaFreeHost");
  void* memory = nullptr;
  check_allocation(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable | cudaHostAllocMapped),
                   "cudaHostAlloc", bytes, "pinned memory");
  owner.reset(static_cast<std::byte*>(memory));
  return owner;
}

Memory allocate_managed(std::size_t bytes) {
  Memory owner = memory_owner(cudaFree, "cudaFree");
  void* memory = nullptr;
  check_allocation(cudaMallocManaged(&memory, bytes, cudaMemAttachGlobal), "cudaMallocManaged",
                   bytes, "managed memory");
  owner.reset(static_cast<std::byte*>(memory));
  return owner;
}

Memory register_host_memory(std::span<std::byte> memory) {
  Memory registration = memory_owner(cudaHostUnregister, "cudaHostUnregister");
  TRANSOM_CUDA(cudaHostRegister, memory.data(), memory.size(),
               cudaHostRegisterPortable | cudaHostRegisterMapped);
  registration.reset(memory.data());
  return registration;
}

Slabs device_slabs() {
  const auto allocate = [](std::size_t bytes) -> Slabs::Memory { return allocate_device(bytes); };
  return Slabs({allocate, 256, 2 * mib, 2 * mib});  // `cudaMalloc` promises no better alignment
}

bool has_happened(cudaEvent_t event) { return is_done(cudaEventQuery(event), "cudaEventQuery"); }

bool is_idle(cudaStream_t stream) { return is_done(cudaStreamQuery(stream), "cudaStreamQuery"); }

int device_count() {
  int count = 0;
  const cudaError_t code = cudaGetDeviceCount(&count);
  if (code == cudaSuccess && count > 0) return count;
  throw CudaError(
      concat("there is no GPU to use, as ",
             describe(code == cudaSuccess ? cudaErrorNoDevice : code, "cudaGetDeviceCount"),
             ". Check the driver, with nvidia-smi, and CUDA_VISIBLE_DEVICES"));
}

int current_device() {
  int device = 0;
  const cudaError_t code = cudaGetDevice(&device);
  if (code != cudaSuccess) static_cast<void>(device_count());
  check(code, "cudaGetDevice");
  return device;
}

cudaStream_t spelled_out(cudaStream_t stream, NullStream null) noexcept {
  if (stream != nullptr) return stream;
  return null == NullStream::legacy ? cudaStreamLegacy : cudaStreamPerThread;
}

/// Before CUDA 12.8, only a failure to record an event shows that a stream is of another device.
void require_stream_of(int device, cudaStream_t stream, const char* operation) {
  const DeviceScope scope(device);
  require_no_capture(stream, operation);
  const cudaError_t code = cudaEventRecord(make_event().get(), stream);
  if (code != cudaErrorInvalidResourceHandle) return check(code, "cudaEventRecord");
  static_cast<void>(cudaGetLastError());
  throw InvalidArgument(concat(operation, " needs a stream of device ", device,
                               ", but was given one of the wrong device"));
}

}  // namespace transom::detail::gpu
