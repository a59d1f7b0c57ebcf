#pragma once

#include <transom/area/buffer_options.hpp>
#include <transom/area/shared_buffer.hpp>
#include <transom/area/signal.hpp>
#include <transom/area/window_area.hpp>
#include <transom/export.hpp>
#include <transom/layout/detail/element_type.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>

namespace transom {

namespace detail::gpu {
class DeviceAreaImpl;
}

/// How a copy that is staged through MPI is ordered with its stream.
enum class Ordering : std::uint8_t {
  events,  ///< The host waits for CUDA events, and calls MPI itself.
  gates    ///< The stream waits for a thread that calls MPI, and the host never waits for the GPU.
};

/// For building a DeviceWindowArea. All ranks must choose alike.
struct DeviceWindowAreaOptions {
  /// If not given, `TRANSOM_ORDERING` decides, and by default it is by events. Gates need
  /// `MPI_THREAD_MULTIPLE`, a GPU for each rank, and an MPI that is not CUDA-aware.
  std::optional<Ordering> ordering{};

  /// Whether to stage in device memory, and give MPI device pointers. It needs a CUDA-aware MPI.
  bool cuda_aware_mpi = false;

  /// The most that one engine has on its way to one rank, in chunks of an eighth of it. A power of
  /// two, from 64 KiB to 1 GiB.
  std::size_t staging_bytes = std::size_t{4} << 20U;

  /// With gates: if a staged chunk has not moved for this long, the area fails and all gates open.
  /// It must exceed the longest that a stream or a peer lags; 0 is never. Ranks may differ.
  std::chrono::nanoseconds gate_timeout{};
};

/// What one rank holds of a device area.
struct DeviceWindowAreaStatistics {
  std::size_t bytes_in_use = 0;    ///< In the buffers that this rank has not dropped.
  std::size_t peak_bytes = 0;      ///< The most that `bytes_in_use` has been.
  std::size_t bytes_reserved = 0;  ///< Of the device, whether in use or not.
  std::size_t blocks = 0;          ///< How many `cudaMalloc` blocks that is.
  std::size_t staging_bytes = 0;   ///< For copies that go through MPI.
};

/// GPU memory that all ranks of a WindowArea can reach with a StreamEngine, carved out of a few
/// large blocks. Ranks on one node map each other's by CUDA IPC, and the rest stage through MPI. If
/// the WindowArea asks for `Route::nccl`, fences and halos go by NCCL.
///
/// Its collective calls count as the WindowArea's, and keep one order with them. As there, the
/// destructor is not collective. It is freed by `close()`, with the WindowArea, or, once every rank
/// has let go of everything, by the next device area built on that one.
class TRANSOM_EXPORT DeviceWindowArea {
 public:
  /// Collective. On each rank's current device; see `use_nearest_device`. Throws on every rank if
  /// any has no GPU (CudaError), or the options disagree or cannot be had (InvalidArgument).
  explicit DeviceWindowArea(const WindowArea& area, const DeviceWindowAreaOptions& options = {});

  DeviceWindowArea(DeviceWindowArea&&) noexcept = default;
  DeviceWindowArea& operator=(DeviceWindowArea&&) noexcept = default;
  DeviceWindowArea(const DeviceWindowArea&) = delete;
  DeviceWindowArea& operator=(const DeviceWindowArea&) = delete;
  ~DeviceWindowArea() = default;

  /// The WindowArea's.
  [[nodiscard]] int rank() const;

  /// The number of ranks.
  [[nodiscard]] int size() const;

  /// CUDA's number for this rank's GPU.
  [[nodiscard]] int device() const;

  /// What the options, or `TRANSOM_ORDERING`, came to.
  [[nodiscard]] Ordering ordering() const;

  /// As WindowArea's: collective, zeroed, and ready for puts. The buffer's `span()` throws. It may
  /// wait for the whole device, so a buffer can be dropped while work on it is still queued.
  template <Element T>
  [[nodiscard]] SharedBuffer<T> allocate(std::size_t count, const BufferOptions& options = {}) {
    static_assert(!std::is_const_v<T>, "nothing could ever be written to a buffer of const");
    return detail::Access::make<SharedBuffer<T>>(
        allocate(count, detail::element_type_of<T>, options));
  }

  /// As WindowArea's, for stream engines only.
  [[nodiscard]] Signal signal();

  /// `count` of those in one allocation.
  [[nodiscard]] Signals signals(std::size_t count);

  /// Whether copies go straight into the buffers that `rank` allocates from now on. Otherwise they
  /// are staged.
  [[nodiscard]] bool is_direct(int rank) const;

  /// Does not communicate. Once closed, only the peak remains.
  [[nodiscard]] DeviceWindowAreaStatistics statistics() const;

  /// Gives the blocks that hold no buffer back to the device. Collective.
  void trim();

  /// Completes all requests and frees everything now. Collective, optional, and harmless to repeat.
  void close();

 private:
  friend detail::Access;

  struct Parts {
    std::shared_ptr<detail::AreaImpl> host;
    std::shared_ptr<detail::gpu::DeviceAreaImpl> state;
  };

  [[nodiscard]] const Parts& inside() const;
  [[nodiscard]] std::shared_ptr<const detail::Allocation> allocate(std::size_t count,
                                                                   const detail::ElementType& type,
                                                                   const BufferOptions& options);

  Parts parts_;
};

}  // namespace transom
