// Capturing graphs, replaying them, and the objects that they keep alive.
#include "sim/api.hpp"

#include <optional>

namespace transom::sim {
namespace {

cudaStreamCaptureStatus status_of(const CUstream_st& stream) {
  return stream.capture == nullptr        ? cudaStreamCaptureStatusNone
         : stream.capture->is_invalidated ? cudaStreamCaptureStatusInvalidated
                                          : cudaStreamCaptureStatusActive;
}

/// Whether the nodes that the origin ends with depend on all others.
bool is_joined(const CUgraph_st& graph) {
  CUgraph_st::Nodes reached = graph.origin->frontier;
  for (std::size_t node = graph.nodes.size(); node-- > 0;) {
    if (!reached.contains(node)) return false;
    reached.insert(graph.nodes[node].dependencies.begin(), graph.nodes[node].dependencies.end());
  }
  return true;
}

/// One launch of a graph. The nodes of its branches are enqueued as late as their dependents allow,
/// so on one queue they run after all that the origin could do without them.
class Replay {
 public:
  Replay(Machine& machine, const CUgraphExec_st& executable, CUstream_st& stream)
      : machine_(machine),
        executable_(executable),
        stream_(stream),
        start_(machine.enqueue(stream, {.name = "a graph's start", .after = {executable.latest}})),
        ends_(executable.graph->nodes.size()) {}

  /// A launch that has not ended keeps what the graph retains.
  Point enqueue() {
    const auto& graph = executable_.graph;
    for (std::size_t node = 0; node < ends_.size(); ++node) {
      if (graph->nodes[node].is_on_origin) end_of(node);
    }
    Operation end{"a graph's end", [graph](Bus& /*bus*/) {}};
    for (std::size_t node = 0; node < ends_.size(); ++node) end.after.push_back(end_of(node));
    return machine_.enqueue(stream_, std::move(end));
  }

 private:
  Point end_of(std::size_t index) {  // NOLINT(misc-no-recursion)
    if (ends_[index]) return *ends_[index];
    const CUgraph_st::Node& node = executable_.graph->nodes[index];
    Operation operation = node.operation;
    operation.after.push_back(start_);
    for (const std::size_t earlier : node.dependencies) operation.after.push_back(end_of(earlier));
    CUstream_st& into = node.is_on_origin ? stream_ : *executable_.branches;
    return ends_[index].emplace(machine_.enqueue(into, std::move(operation)));
  }

  Machine& machine_;
  const CUgraphExec_st& executable_;
  CUstream_st& stream_;
  Point start_;
  std::vector<std::optional<Point>> ends_;
};

}  // namespace
}  // namespace transom::sim

using namespace transom::sim;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  SIMULATE({
    CUstream_st& from = machine.stream(stream);
    if (from.capture != nullptr) machine.forbid("a capture was begun twice");
    from.capture = new CUgraph_st{.origin = &from, .id = ++machine.captures, .mode = mode};
    ++machine.graphs;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  SIMULATE({
    const CUstream_st& origin = machine.stream(stream);
    *graph = origin.capture;
    if (*graph == nullptr || (*graph)->origin != &origin)
      machine.forbid("a capture was ended that had not been begun in that stream");
    const cudaError_t code = (*graph)->is_invalidated ? cudaErrorStreamCaptureInvalidated
                             : is_joined(**graph)     ? cudaSuccess
                                                      : cudaErrorStreamCaptureUnjoined;
    for (CUstream_st& one : machine.streams) {
      if (one.capture != *graph) continue;
      one.capture = nullptr;
      one.frontier.clear();
    }
    if (code == cudaSuccess) return;
    delete std::exchange(*graph, nullptr);
    --machine.graphs;
    throw Failure{code};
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
    *made = new CUgraphExec_st{std::make_shared<CUgraph_st>(*graph), &machine.new_stream(false)};
    ++machine.graphs;
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  SIMULATE({
    executable->branches->is_destroyed = true;
    delete executable;
    --machine.graphs;
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  SIMULATE(
      { executable->latest = Replay(machine, *executable, machine.stream(stream)).enqueue(); });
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
