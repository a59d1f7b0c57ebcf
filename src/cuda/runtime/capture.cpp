#include "cuda/runtime/capture.hpp"

#include "core/util/text.hpp"

#include <transom/error.hpp>

namespace transom::detail::gpu {

cudaGraph_t graph_of(cudaStream_t stream, const char* operation) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  const cudaError_t code = cudaStreamIsCapturing(stream, &status);
  if (code == cudaErrorStreamCaptureImplicit) {
    static_cast<void>(cudaGetLastError());
    throw InvalidState(concat(operation, " is on the legacy default stream, which takes no work ",
                              "while a blocking stream is capturing a CUDA graph"));
  }
  check(code, "cudaStreamIsCapturing");
  if (status == cudaStreamCaptureStatusNone) return nullptr;
  if (status == cudaStreamCaptureStatusInvalidated)
    refuse_capture(operation, "an earlier CUDA call has invalidated the capture. End it");
  cudaGraph_t graph = nullptr;
  TRANSOM_CUDA(cudaStreamGetCaptureInfo, stream, &status, nullptr, &graph);
  return graph;
}

bool is_in_capture(cudaStream_t stream, cudaGraph_t graph) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  cudaGraph_t found = nullptr;
  TRANSOM_CUDA(cudaStreamGetCaptureInfo, stream, &status, nullptr, &found);
  if (graph == nullptr) return status == cudaStreamCaptureStatusNone;
  return status == cudaStreamCaptureStatusActive && found == graph;
}

void refuse_capture(const char* operation, std::string_view why) {
  throw InvalidState(concat(operation, " cannot be part of the CUDA graph that its stream is ",
                            "capturing, as ", why));
}

void require_no_capture(cudaStream_t stream, const char* operation) {
  if (graph_of(stream, operation) != nullptr) refuse_capture(operation, needs_the_host);
}

void DeviceWaiter::wait() {
  byte_ ? TRANSOM_CUDA(cudaFree, byte_.release())
        : check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  try {
    byte_ = allocate_device(1);
  } catch (const OutOfMemory&) {  // another thread or process has just taken the byte
  }
}

void retain(cudaGraph_t graph, std::shared_ptr<const void> owned) {
  using Owner = std::shared_ptr<const void>;
  auto owner = std::make_unique<Owner>(std::move(owned));
  cudaUserObject_t object = nullptr;
  TRANSOM_CUDA(
      cudaUserObjectCreate, &object, owner.get(),
      [](void* given) { delete static_cast<Owner*>(given); }, 1, cudaUserObjectNoDestructorSync);
  static_cast<void>(owner.release());
  const cudaError_t code = cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove);
  if (code != cudaSuccess) static_cast<void>(cudaUserObjectRelease(object));
  check(code, "cudaGraphRetainUserObject");
}

}  // namespace transom::detail::gpu
