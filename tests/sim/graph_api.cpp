// Capturing graphs, replaying them, and the objects that they keep alive.
#include "sim/api.hpp"

namespace transom::sim {
namespace {

cudaStreamCaptureStatus status_of(const CUstream_st& stream) {
  return stream.capture == nullptr        ? cudaStreamCaptureStatusNone
         : stream.capture->is_invalidated ? cudaStreamCaptureStatusInvalidated
                                          : cudaStreamCaptureStatusActive;
}

}  // namespace
}  // namespace transom::sim

using namespace transom::sim;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  SIMULATE({
    CUstream_st& from = machine.stream(stream);
    if (from.capture != nullptr) machine.forbid("a capture was begun twice");
    from.capture = new CUgraph_st{.mode = mode};
    ++machine.graphs;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  SIMULATE({
    *graph = std::exchange(machine.stream(stream).capture, nullptr);
    if (*graph == nullptr) machine.forbid("a capture was ended that had not been begun");
    if (!(*graph)->is_invalidated) return;
    delete std::exchange(*graph, nullptr);
    --machine.graphs;
    throw Failure{cudaErrorStreamCaptureInvalidated};
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  SIMULATE({ *status = status_of(machine.stream(stream)); });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* /*id*/, cudaGraph_t* graph,
                                     const cudaGraphNode_t** /*dependencies*/,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData** /*edges*/,
#endif
                                     std::size_t* /*count*/) {
  SIMULATE({
    *status = status_of(machine.stream(stream));
    *graph = machine.stream(stream).capture;
  });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* /*nodes*/, std::size_t* count) {
  SIMULATE({ *count = graph->nodes.size(); });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  SIMULATE({
    delete graph;
    --machine.graphs;
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* made, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  SIMULATE({
    *made = new CUgraphExec_st{std::make_shared<CUgraph_st>(*graph)};
    ++machine.graphs;
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  SIMULATE({
    delete executable;
    --machine.graphs;
  });
}

/// A launch that has not ended keeps what the graph retains.
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  SIMULATE({
    CUstream_st& into = machine.stream(stream);
    machine.enqueue(into, {.name = "a graph's start", .after = {executable->latest}});
    for (const Operation& node : executable->graph->nodes) machine.enqueue(into, node);
    executable->latest =
        machine.enqueue(into, {"a graph's end", [graph = executable->graph](Bus& /*bus*/) {}});
  });
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t* made, void* object, cudaHostFn_t destroy,
                                 unsigned references, unsigned /*flags*/) {
  SIMULATE({
    if (references != 1) machine.forbid("only one reference to a user object is simulated");
    *made = new CUuserObject_st{{object, destroy}};
  });
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned /*count*/) {
  SIMULATE_ALWAYS({ delete object; });
}

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object,
                                      unsigned /*count*/, unsigned flags) {
  SIMULATE({
    graph->retained.push_back(object->owned);
    if (flags == cudaGraphUserObjectMove) delete object;
  });
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
