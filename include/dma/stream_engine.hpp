#pragma once

#include <transom/area/detail/stream.hpp>
#include <transom/area/device_window_area.hpp>
#include <transom/area/signal.hpp>
#include <transom/dma/detail/operands.hpp>
#include <transom/dma/detail/transfer.hpp>
#include <transom/dma/device_channel.hpp>
#include <transom/dma/op.hpp>
#include <transom/dma/request.hpp>
#include <transom/export.hpp>
#include <transom/layout/device_view.hpp>

#include <cuda_runtime_api.h>

#include <cstdint>
#include <memory>
#include <utility>

namespace transom {

namespace detail::gpu {
class StreamEngineImpl;
}

/// Like Engine, but it enqueues its requests in a CUDA stream. A request reads its source after the
/// stream's earlier work, and later work on the stream may overwrite that source.
///
/// The remote side of a copy is a buffer of the device area, or of its WindowArea. The local side
/// may also be your own memory: pageable, pinned, managed, or a `device_view`. A list of indices
/// may be in device memory too. The kernel then checks it, and stops the GPU if an index is out of
/// range.
///
/// While the stream is capturing a CUDA graph, direct requests, signals by words, fences and plans
/// go into the graph. Any other call throws InvalidState, and leaves the capture valid.
///
/// On the direct path, a call waits for the GPU only if it says so; docs/cuda.md says what blocks
/// where. After a CUDA error, calls throw CudaError on this rank and PeerError on the others.
///
/// Only one thread at a time may use an engine, and its current device must be the area's.
class TRANSOM_EXPORT StreamEngine {
 public:
  /// Not collective. The stream must outlive the engine's last call. 0 means the default stream
  /// that your file is compiled for. Throws InvalidArgument for a stream of another device.
  StreamEngine(const DeviceWindowArea& area, cudaStream_t stream,
               detail::NullStream = detail::null_stream);

  StreamEngine(StreamEngine&& other) noexcept;
  StreamEngine& operator=(StreamEngine&& other) noexcept;

  /// Waits until the stream has passed the engine's last request. It does not wait for staged puts
  /// to arrive; the next fence on the device area completes them.
  ~StreamEngine();

  /// The engine's stream. If the constructor was given 0, this is the default stream that 0 meant.
  [[nodiscard]] cudaStream_t stream() const;

  /// Copies `from`, which is on this rank, into `to`, which is on any rank.
  template <detail::Operand To, detail::Operand From>
  Request put(To&& to, From&& from) {
    return submit(erase(detail::put_mode, std::forward<To>(to), std::forward<From>(from)));
  }

  /// A put, followed by a `notify` of the rank that owns `to`.
  template <detail::Operand To, detail::Operand From>
  Request put(To&& to, From&& from, const Signal& arrived) {
    return submit(
        erase(detail::put_mode, std::forward<To>(to), std::forward<From>(from), &arrived));
  }

  /// Puts `value` into `to`, which has one element. It copies the value during the call.
  template <detail::Operand To>
  Request put_value(To&& to, const detail::OperandElement<To>& value) {
    return submit(
        erase(detail::put_value_mode, std::forward<To>(to), detail::view_of_value(value)));
  }

  /// A `put_value`, followed by a `notify` of the rank that owns `to`.
  template <detail::Operand To>
  Request put_value(To&& to, const detail::OperandElement<To>& value, const Signal& arrived) {
    return submit(erase(detail::put_value_mode, std::forward<To>(to), detail::view_of_value(value),
                        &arrived));
  }

  /// Combines `from`, which is on this rank, into `to`, which is in a buffer of the device area on
  /// any rank. Each element's update is atomic with respect to all other accumulates.
  template <detail::Operand To, detail::Operand From>
  Request accumulate(To&& to, From&& from, Op op) {
    const auto mode = detail::accumulate_mode<detail::OperandElement<To>>("accumulate", false, op);
    return submit(erase(mode, std::forward<To>(to), std::forward<From>(from)));
  }

  /// An accumulate, followed by a `notify` of the rank that owns `to`.
  template <detail::Operand To, detail::Operand From>
  Request accumulate(To&& to, From&& from, Op op, const Signal& arrived) {
    const auto mode = detail::accumulate_mode<detail::OperandElement<To>>("accumulate", false, op);
    return submit(erase(mode, std::forward<To>(to), std::forward<From>(from), &arrived));
  }

  /// Copies `from`, which is on any rank, into `to`, which is on this rank. Later work on the
  /// stream sees the data, so a staged get blocks the host until its target has processed it.
  template <detail::Operand To, detail::Operand From>
  Request get(To&& to, From&& from) {
    return submit(erase(detail::get_mode, std::forward<To>(to), std::forward<From>(from)));
  }

  /// Copies `from` into `to`, which are both on this rank.
  template <detail::Operand To, detail::Operand From>
  Request copy(To&& to, From&& from) {
    return copy_locally(erase(detail::copy_mode, std::forward<To>(to), std::forward<From>(from)));
  }

  /// Adds 1 to `signal` on `rank`, after the stream's earlier work and this engine's earlier
  /// requests to that rank.
  void notify(int rank, const Signal& signal);

  /// Makes the stream's later work wait until the signal has reached `count`. A signal by words
  /// does not block the host. One by events does, until its senders have enqueued it, or until it
  /// has arrived if it is staged with events.
  void wait(const Signal& signal, std::uint64_t count);

  /// The same for `count` more than the highest count that this rank has waited for so far. Unlike
  /// `wait`, it means something new in each replay of a graph.
  void wait_next(const Signal& signal, std::uint64_t count = 1);

  /// Does the same as `wait`, and returns true, if that needs no further call of any sender's and,
  /// for a signal by words, if it has arrived. Makes progress.
  [[nodiscard]] bool test(const Signal& signal, std::uint64_t count);

  /// Makes the stream's later work wait for the earlier work and requests of the engine that each
  /// rank calls this on. A collective of the area.
  void fence();

  /// A handle with which kernels put into `to`, raise `signal` on the rank that owns it, and wait
  /// for `signal` on this rank. Does not communicate, and enqueues nothing. Throws InvalidArgument
  /// unless `to` is a contiguous part of a device buffer on a direct rank, and the signal is by
  /// words.
  template <Element T, std::size_t N>
  [[nodiscard]] DeviceChannel<T> channel(const View<T, N>& to, const Signal& signal) {
    DeviceChannel<T> made;
    made.data_ = detail::to_pointer<T>(
        open_channel(detail::Access::descriptor(to), signal, made.sender_, made.own_));
    made.size_ = to.size();
    return made;
  }

  /// Blocks the host until all this engine's requests are complete, at their targets too.
  void flush();

  /// Sends this engine's staged puts, which may wait for the stream, and processes peers' requests.
  void progress();

  /// Calls `progress()`, and then processes peers' requests until the stream is idle.
  void synchronize();

 private:
  friend detail::Access;
  friend detail::Untyped;

  [[nodiscard]] const detail::gpu::StreamEngineImpl& inside() const { return state(); }

  template <class To, class From>
  [[nodiscard]] static detail::Transfer erase(const detail::TransferMode& mode, To&& to,
                                              From&& from, const Signal* signal = nullptr) {
    return detail::make_transfer(mode, detail::operand(std::forward<To>(to)),
                                 detail::operand(std::forward<From>(from)), signal);
  }

  Request submit(const detail::Transfer& transfer);
  Request copy_locally(const detail::Transfer& transfer);
  [[nodiscard]] std::uintptr_t open_channel(const detail::ViewDescriptor& to, const Signal& signal,
                                            detail::gpu::SignalSender& sender,
                                            detail::gpu::SignalReceiver& receiver);
  Request record();
  void precede(cudaStream_t follower);
  [[nodiscard]] detail::gpu::StreamEngineImpl& state() const;

  std::unique_ptr<detail::gpu::StreamEngineImpl> state_;
};

}  // namespace transom
