/// \file
/// What the tests of `transom::cuda` have in common, on a GPU and on the simulator alike.
#pragma once

#include "cuda/kernels.hpp"
#include "cuda/runtime/runtime.hpp"
#include "cuda/transport/staging/stream_mem_ops.hpp"
#include "mpi/area/area_impl.hpp"
#include "support/world.hpp"
#include "tool/bench/device/graph.hpp"

#include <transom/cuda.hpp>

namespace transom::test {

using bench::Graph;
using detail::gpu::make_stream;
using detail::gpu::Stream;

/// Copies by plain CUDA, and waits for that stream.
template <class T>
void copy_now(T* to, const T* from, std::size_t count, cudaStream_t stream) {
  TRANSOM_CUDA(cudaMemcpyAsync, to, from, count * sizeof(T), cudaMemcpyDefault, stream);
  TRANSOM_CUDA(cudaStreamSynchronize, stream);
}

/// Stops a stream until it is released or destroyed. Nothing may allocate meanwhile.
class Hold {
 public:
  /// It first runs each kernel once, as loading one may wait for the whole device.
  Hold() {
    int* const unused = reinterpret_cast<int*>(word_.data());
    launch_fill(nullptr, unused, 0, 0);
    launch_increment(nullptr, unused, unused, 0);
    launch_check(nullptr, unused, 0, 0, unused);
    TRANSOM_CUDA(cudaStreamSynchronize, nullptr);
    *word_.data() = 0;
  }

  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() { release(); }

  void stop(cudaStream_t stream) { gates_.wait(stream, word(), 1); }
  void release() { word() = 1; }
  [[nodiscard]] bool is_released() { return word() == 1; }

 private:
  std::atomic<std::uint64_t>& word() {
    return *reinterpret_cast<std::atomic<std::uint64_t>*>(word_.data());
  }

  Buffer<std::uint64_t> word_ = PinnedArea().allocate<std::uint64_t>(1);
  detail::gpu::StreamMemOps gates_;
};

/// A device area by the ordering that `TRANSOM_ORDERING` names, and an engine on a new stream.
class WithGpu : public WithArea {
 protected:
  static DeviceWindowArea& shared_gpu() {
    static DeviceWindowArea shared = [] {
      use_nearest_device(MPI_COMM_WORLD);
      return DeviceWindowArea(shared_area(), {.cuda_aware_mpi = is_set("TEST_CUDA_AWARE_MPI"),
                                              .staging_bytes = staging_bytes});
    }();
    return shared;
  }

  ~WithGpu() override {
    EXPECT_EQ(read(wrong_), std::vector{0}) << "elements were wrong when kernels read them";
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  }

  /// What a buffer holds once the stream is idle.
  template <class Memory>
  std::vector<typename Memory::value_type> read(const Memory& memory) {
    engine.synchronize();
    std::vector<typename Memory::value_type> values(memory.size());
    copy_now(values.data(), memory.data(), values.size(), stream);
    return values;
  }

  template <class Memory>
  void fill(Memory& memory, int first, unsigned pause = 0) {
    launch_fill(stream, memory.data(), memory.size(), first, pause);
  }

  /// Fails the test unless the memory holds what `fill` gives, at this place in a stream.
  template <class Memory>
  void expect_in_stream(const Memory& memory, int first, cudaStream_t on) {
    launch_check(on, memory.data(), memory.size(), first, wrong_.data());
  }

  template <class Memory>
  void expect_in_stream(const Memory& memory, int first) {
    expect_in_stream(memory, first, stream);
  }

  /// Small, so that modest copies go round the rings.
  static constexpr std::size_t staging_bytes = std::size_t{128} << 10U;

  DeviceWindowArea& gpu = shared_gpu();
  const bool by_gates = gpu.ordering() == Ordering::gates;
  const bool all_direct = sum_over_ranks(gpu.is_direct(next) ? 0 : 1) == 0;
  const bool by_words = gpu.signalling() == Signalling::words;
  const bool by_nccl = detail::Access::inside(area)->context("").requested_route() == Route::nccl;
  const bool may_capture = all_direct && !by_nccl;
  const Stream own_stream = make_stream();
  cudaStream_t stream = own_stream.get();
  StreamEngine engine{gpu, stream};

 private:
  SharedBuffer<int> wrong_ = gpu.allocate<int>(1);
};

}  // namespace transom::test
