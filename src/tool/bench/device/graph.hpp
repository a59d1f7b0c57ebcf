#pragma once

#include "cuda/runtime/runtime.hpp"

#include <memory>

namespace transom::bench {

/// An executable CUDA graph of the work that a function enqueues.
class Graph {
 public:
  template <class Work>
  Graph(cudaStream_t stream, Work work) : stream_(stream) {
    TRANSOM_CUDA(cudaStreamBeginCapture, stream, cudaStreamCaptureModeGlobal);
    cudaGraph_t graph = nullptr;
    try {
      work();
    } catch (...) {
      if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
      throw;
    }
    TRANSOM_CUDA(cudaStreamEndCapture, stream, &graph);
    const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> owner(graph, cudaGraphDestroy);
    TRANSOM_CUDA(cudaGraphGetNodes, graph, nullptr, &nodes_);
    cudaGraphExec_t executable = nullptr;
    TRANSOM_CUDA(cudaGraphInstantiate, &executable, graph, cudaGraphInstantiateFlagUseNodePriority);
    executable_.reset(executable);
  }

  void launch(int times = 1) const {
    for (int i = 0; i < times; ++i) TRANSOM_CUDA(cudaGraphLaunch, executable_.get(), stream_);
  }

  [[nodiscard]] std::size_t nodes() const noexcept { return nodes_; }

 private:
  cudaStream_t stream_;
  std::unique_ptr<CUgraphExec_st, decltype(&cudaGraphExecDestroy)> executable_{
      nullptr, cudaGraphExecDestroy};
  std::size_t nodes_ = 0;
};

}  // namespace transom::bench
