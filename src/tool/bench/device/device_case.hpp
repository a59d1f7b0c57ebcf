#pragma once

#include "cuda/runtime/runtime.hpp"
#include "tool/bench/harness/payload.hpp"

#include <transom/cuda.hpp>

#include <vector>

namespace transom::bench {

inline constexpr const char* without_cuda_aware =
    "an MPI that is not CUDA-aware would crash; ask with --cuda-aware";

[[nodiscard]] DeviceWindowAreaOptions area_options(const Options& options);

/// The base of the device cases. It holds a device area, a stream and the baselines' staging
/// buffers. Its constructor and destructor are collective.
class DeviceCase : public Case {
 public:
  ~DeviceCase() override { gpu_.close(); }

  [[nodiscard]] std::string skip_reason(Variant variant) const override;

 protected:
  /// `words` is the length of the baselines' messages.
  DeviceCase(Fixture& fixture, std::size_t words);

  /// The baselines' transfers, which are staged in pinned memory unless MPI is CUDA-aware. They
  /// follow the stream's earlier work, and its later work follows a `receive`.
  void send(Variant variant, const Word* from);
  void receive(Variant variant, Word* to);

  /// Times `repeats` round trips, until the stream is idle. The first rank sends first.
  template <class Send, class Wait>
  Seconds time_round_trips(Variant variant, std::size_t repeats, Send send_one, Wait wait_for_one) {
    return timed([&] {
      for (std::size_t i = 0; i < repeats; ++i) {
        if (fixture_.is_first()) send_one();
        wait_for_one();
        if (!fixture_.is_first()) send_one();
      }
      variant == Variant::transom ? dma_.synchronize() : synchronize_stream();
    });
  }

  void copy(Word* to, const Word* from) const;
  void synchronize_stream() const { TRANSOM_CUDA(cudaStreamSynchronize, stream()); }

  /// These two block until the copy is complete.
  void upload(SharedBuffer<Word>& to, std::span<const Word> values);
  [[nodiscard]] std::vector<Word> download(const SharedBuffer<Word>& from);

  [[nodiscard]] cudaStream_t stream() const noexcept { return stream_.get(); }

  const std::size_t words_;
  DeviceWindowArea gpu_;
  detail::gpu::Stream stream_ = detail::gpu::make_stream();
  StreamEngine dma_{gpu_, stream()};
  Buffer<Word> outgoing_;

 private:
  // With two buffers, a receive need not wait for the previous message's copy to the device.
  std::array<Buffer<Word>, 2> incoming_;
  std::array<detail::gpu::Event, 2> emptied_{detail::gpu::make_event(), detail::gpu::make_event()};
  std::size_t received_ = 0;
};

Pattern device_ping_pong_pattern();
Pattern device_bandwidth_pattern();
Pattern device_face_pattern();
Pattern device_strided_pattern();
Pattern device_fence_pattern();

}  // namespace transom::bench
