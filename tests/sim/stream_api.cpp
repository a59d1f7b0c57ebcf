// Streams, events, callbacks and gates.
#include "sim/api.hpp"

#include <cuda.h>

#include <algorithm>
#include <string_view>
#include <tuple>

namespace transom::sim {
namespace {

/// An event is what its latest record was at the time of the call.
Point snapshot(Machine& machine, cudaEvent_t event) {
  if (!machine.events.contains(event)) machine.forbid("an event was used after it was destroyed");
  if (event->shared->generation != event->generation) {
    machine.forbid("an event was used after its exporter had destroyed it");
  }
  return Point::unpack(event->owner, event->shared->point);
}

/// The same for the host.
Point observe(Machine& machine, cudaEvent_t event) {
  const Point point = snapshot(machine, event);
  if (event->capture != 0)
    machine.forbid("the host asked for a captured event", cudaErrorCapturedEvent);
  return point;
}

Point end_of_enqueued(Machine& machine, cudaStream_t handle) {
  const CUstream_st& stream = machine.stream(handle);
  if (stream.capture != nullptr) machine.spoil(*stream.capture, "a wait for its stream");
  return machine.end_of(stream);
}

/// A wait for a captured event draws its stream into that capture.
void join_capture(Machine& machine, CUstream_st& stream, const CUevent_st& event) {
  const auto origin = std::ranges::find_if(machine.streams, [&](const CUstream_st& one) {
    return one.capture != nullptr && one.capture->id == event.capture;
  });
  if (origin == machine.streams.end())
    machine.forbid("a wait for an event of a capture that has ended", cudaErrorCapturedEvent);
  if (stream.capture != nullptr && stream.capture != origin->capture)
    machine.spoil(*stream.capture, "an event of another graph", cudaErrorStreamCaptureMerge);
  stream.capture = origin->capture;
  stream.frontier.insert(event.frontier.begin(), event.frontier.end());
}

void require_reached(Machine& machine, const Point& point) {
  if (!machine.query(point)) throw Failure{cudaErrorNotReady};
}

std::atomic<std::uint64_t>& word_at(Machine& machine, CUdeviceptr address) {
  try {
    return Bus(machine.regions).at<std::atomic<std::uint64_t>>(address);
  } catch (const Fault&) {
    machine.forbid("a gate's word is not in memory that the device reaches");
  }
}

CUresult wait_value(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned /*flags*/) {
  return static_cast<CUresult>(
      Machine::instance().call("cuStreamWaitValue64", [&](Machine& machine) {
        const auto is_open = [word = &word_at(machine, address), value] {
          return static_cast<std::int64_t>(*word - value) >= 0;
        };
        machine.enqueue(machine.stream(stream), {.name = "a gate", .is_open = is_open});
      }));
}

CUresult write_value(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned /*flags*/) {
  return static_cast<CUresult>(
      Machine::instance().call("cuStreamWriteValue64", [&](Machine& machine) {
        static_cast<void>(word_at(machine, address));
        const auto write = [=](Bus& bus) { bus.at<std::atomic<std::uint64_t>>(address) = value; };
        machine.demand_soon(machine.enqueue(machine.stream(stream), {"a write", write}));
      }));
}

CUresult explain(CUresult code, const char** text) {
  *text = cudaGetErrorString(static_cast<cudaError_t>(code));
  return CUDA_SUCCESS;
}

// A context is its device's number, plus one.
thread_local std::array<int, 16> devices_below;
thread_local std::size_t pushed_contexts = 0;

CUresult get_device(CUdevice* device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }

CUresult retain_context(CUcontext* context, CUdevice device) {
  *context =
      reinterpret_cast<CUcontext>(std::intptr_t{device} + 1);  // NOLINT(performance-no-int-to-ptr)
  return CUDA_SUCCESS;
}

CUresult push_context(CUcontext context) {
  devices_below.at(pushed_contexts++) =
      std::exchange(Machine::device, static_cast<int>(number_of(context)) - 1);
  return CUDA_SUCCESS;
}

CUresult pop_context(CUcontext* /*context*/) {
  Machine::device = devices_below.at(--pushed_contexts);
  return CUDA_SUCCESS;
}

CUresult get_address_range(CUdeviceptr* base, std::size_t* /*bytes*/, CUdeviceptr address) {
  const auto region = Machine::instance().regions.find(address);
  return region ? (*base = region->base, CUDA_SUCCESS) : CUDA_ERROR_NOT_FOUND;
}

void* driver_function(std::string_view name) {
  if (name == "cuDeviceGet") return reinterpret_cast<void*>(get_device);
  if (name == "cuDevicePrimaryCtxRetain") return reinterpret_cast<void*>(retain_context);
  if (name == "cuCtxPushCurrent") return reinterpret_cast<void*>(push_context);
  if (name == "cuCtxPopCurrent") return reinterpret_cast<void*>(pop_context);
  if (name == "cuMemGetAddressRange") return reinterpret_cast<void*>(get_address_range);
  if (name == "cuStreamWaitValue64") return reinterpret_cast<void*>(wait_value);
  if (name == "cuStreamWriteValue64") return reinterpret_cast<void*>(write_value);
  return name == "cuGetErrorString" ? reinterpret_cast<void*>(explain) : nullptr;
}

}  // namespace
}  // namespace transom::sim

using namespace transom::sim;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  SIMULATE({ *stream = &machine.new_stream(flags != cudaStreamNonBlocking); });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* lowest, int* highest) {
  SIMULATE({ std::tie(*lowest, *highest) = std::pair(0, -5); });
}

/// A priority promises no order, so the schedules ignore it.
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  SIMULATE({
    CUstream_st& doomed = machine.stream(stream);
    if (doomed.capture != nullptr) machine.spoil(*doomed.capture, "destroying one of its streams");
    doomed.is_destroyed = true;
  });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  SIMULATE({ require_reached(machine, end_of_enqueued(machine, stream)); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  SIMULATE({
    machine.require_safety("a synchronization");
    machine.wait(end_of_enqueued(machine, stream));
  });
}

cudaError_t cudaDeviceSynchronize() {
  SIMULATE({
    for (const CUstream_st& one : machine.streams) {
      if (one.capture == nullptr) continue;
      one.capture->is_invalidated = true;  // even in the relaxed mode, and no caller can foresee it
      throw Failure{cudaErrorStreamCaptureUnsupported};
    }
    machine.wait_for_device();
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, Machine::capture_mode);
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t callback, void* data) {
  SIMULATE({
    machine.enqueue(machine.stream(stream), {"a callback", [=](Bus&) { callback(data); }});
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  SIMULATE({
    Control::Export& shared = machine.new_export();
    *event = new CUevent_st{machine.control, &shared, shared.generation, Machine::device, flags};
    machine.events.insert(*event);
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  SIMULATE({
    static_cast<void>(snapshot(machine, event));
    if (event->owner == machine.control) machine.retire(*event->shared);
    machine.events.erase(event);
    delete event;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  SIMULATE({
    static_cast<void>(snapshot(machine, event));
    if (event->owner != machine.control) machine.forbid("an importer recorded an event");
    CUstream_st& into = machine.stream(stream);
    if (into.device != event->device) throw Failure{cudaErrorInvalidResourceHandle};
    event->capture = into.capture != nullptr ? into.capture->id : 0;
    event->frontier = into.frontier;
    if (event->capture != 0) return;
    event->shared->point = machine.enqueue(into, {"a record"}).packed();
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  SIMULATE({ require_reached(machine, observe(machine, event)); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  SIMULATE({ machine.wait(observe(machine, event)); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  SIMULATE({
    CUstream_st& into = machine.stream(stream);
    const Point point = snapshot(machine, event);
    if (event->capture != 0) return join_capture(machine, into, *event);
    if (into.capture != nullptr)
      machine.spoil(*into.capture, "a wait for an outside event", cudaErrorStreamCaptureIsolation);
    machine.enqueue(into, {.name = "a wait for an event", .after = {point}});
  });
}

cudaError_t cudaIpcGetEventHandle(cudaIpcEventHandle_t* handle, cudaEvent_t event) {
  SIMULATE({
    if (event->flags != (cudaEventInterprocess | cudaEventDisableTiming)) {
      machine.forbid("only an interprocess event without timing may be exported");
    }
    write_handle(*handle, machine.ipc_handle_for(*event->shared));
  });
}

cudaError_t cudaIpcOpenEventHandle(cudaEvent_t* event, cudaIpcEventHandle_t handle) {
  SIMULATE({
    const IpcHandle ipc = read_handle(handle);
    Control& owner = machine.open(ipc);
    *event = new CUevent_st{&owner, &owner.exports.at(ipc.index), ipc.generation, ipc.device, 0};
    machine.events.insert(*event);
  });
}

#if CUDART_VERSION >= 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/,
#else
cudaError_t cudaGetDriverEntryPoint(const char* name, void** function,
#endif
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*status*/) {
  SIMULATE_ALWAYS({ *function = driver_function(name); });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
