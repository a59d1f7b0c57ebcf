#pragma once

#include <transom/area/detail/stream.hpp>
#include <transom/area/device_window_area.hpp>
#include <transom/area/signal.hpp>
#include <transom/dma/detail/operands.hpp>
#include <transom/dma/detail/transfer.hpp>
#include <transom/dma/request.hpp>
#include <transom/export.hpp>
#include <transom/layout/device_view.hpp>

#include <cuda_runtime_api.h>

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

namespace transom {

namespace detail::gpu {
class StreamEngineImpl;
}

/// An Engine whose requests take their place in a CUDA stream: each reads its source after the work
/// enqueued before it, and work enqueued after it may overwrite that source.
///
/// The far side of a copy is a buffer of the device area, or of its WindowArea. The local side may
/// also be any memory of the application's: pageable, pinned, managed, or a `device_view`. The
/// indices of a selection are in host memory.
///
/// No call waits for the GPU on a direct route, except those that say so. The manual tabulates
/// what blocks where. After a CUDA error, calls throw CudaError here and PeerError on other ranks.
///
/// An engine belongs to one thread at a time, whose current device must be the area's.
class TRANSOM_EXPORT StreamEngine {
 public:
  /// Not collective. The stream must outlive the engine's last call; 0 is the default stream that
  /// the calling file is compiled for. Throws InvalidArgument if it is another device's.
  StreamEngine(const DeviceWindowArea& area, cudaStream_t stream,
               detail::NullStream = detail::null_stream);

  StreamEngine(StreamEngine&& other) noexcept;
  StreamEngine& operator=(StreamEngine&& other) noexcept;
  StreamEngine(const StreamEngine&) = delete;
  StreamEngine& operator=(const StreamEngine&) = delete;

  /// Waits until the stream has passed its last request. Staged puts may still be on their way: the
  /// next fence on the device area completes them.
  ~StreamEngine();

  /// The one that it was built with; for 0, the default stream that that stood for.
  [[nodiscard]] cudaStream_t stream() const;

  /// Copies `from`, which is here, into `to`, which is on any rank.
  template <detail::Operand To, detail::Operand From>
  Request put(To&& to, From&& from) {
    return submit(erase(detail::put_mode, std::forward<To>(to), std::forward<From>(from)));
  }

  /// A put, and then a `notify` of the rank that `to` is on.
  template <detail::Operand To, detail::Operand From>
  Request put(To&& to, From&& from, const Signal& arrived) {
    return submit(
        erase(detail::put_mode, std::forward<To>(to), std::forward<From>(from), &arrived));
  }

  /// Puts its own copy of `value`, as it is now, into `to`, which has one element.
  template <detail::Operand To>
  Request put_value(To&& to, const detail::OperandElement<To>& value) {
    return submit(
        erase(detail::put_value_mode, std::forward<To>(to), detail::view_of_value(value)));
  }

  /// The same, and then a `notify` of the rank that `to` is on.
  template <detail::Operand To>
  Request put_value(To&& to, const detail::OperandElement<To>& value, const Signal& arrived) {
    return submit(erase(detail::put_value_mode, std::forward<To>(to), detail::view_of_value(value),
                        &arrived));
  }

  /// Copies `from`, which is on any rank, into `to`, which is here. Work enqueued afterwards sees
  /// the data, so a staged get holds the host until its target has served it.
  template <detail::Operand To, detail::Operand From>
  Request get(To&& to, From&& from) {
    return submit(erase(detail::get_mode, std::forward<To>(to), std::forward<From>(from)));
  }

  /// Copies between two places on this rank.
  template <detail::Operand To, detail::Operand From>
  Request copy(To&& to, From&& from) {
    return copy_here(erase(detail::copy_mode, std::forward<To>(to), std::forward<From>(from)));
  }

  /// Adds 1 to `signal` on `rank`, after the stream's earlier work and this engine's earlier
  /// requests to that rank.
  void notify(int rank, const Signal& signal);

  /// Makes the stream's later work follow `count` signals. Holds the host until their senders have
  /// enqueued them; if they are staged by events, until they have arrived.
  void wait(const Signal& signal, std::uint64_t count);

  /// Does what `wait` does and returns true, if that would not hold the host. Makes progress.
  [[nodiscard]] bool test(const Signal& signal, std::uint64_t count);

  /// Makes the stream's later work follow every rank's earlier work and requests on its fencing
  /// engine. A collective of the area.
  void fence();

  /// Holds the host until all this engine's requests are complete, at their targets too.
  void flush();

  /// Sends off this engine's staged puts, for which it may wait for the stream, and serves peers.
  void progress();

  /// `progress()`, and holds the host until the stream is idle, serving peers meanwhile.
  void synchronize();

 private:
  friend detail::Access;

  [[nodiscard]] const detail::gpu::StreamEngineImpl& inside() const { return state(); }

  template <class To, class From>
  [[nodiscard]] static detail::Transfer erase(const detail::TransferMode& mode, To&& to,
                                              From&& from, const Signal* signal = nullptr) {
    return detail::make_transfer(mode, detail::operand(std::forward<To>(to)),
                                 detail::operand(std::forward<From>(from)), signal);
  }

  Request submit(const detail::Transfer& transfer);
  Request copy_here(const detail::Transfer& transfer);
  [[nodiscard]] detail::gpu::StreamEngineImpl& state() const;

  std::unique_ptr<detail::gpu::StreamEngineImpl> state_;
};

}  // namespace transom
