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
#include <string_view>
#include <type_traits>
#include <utility>

namespace transom {

namespace detail::gpu {
class DeviceAreaImpl;
}

/// How a copy that is staged through MPI is ordered with its stream.
enum class Ordering : std::uint8_t {
  events,  ///< The host waits for CUDA events, and calls MPI itself.
  gates    ///< A helper thread calls MPI and the stream waits for it, so the host can run ahead.
};

/// How a signal travels between the streams of one node.
enum class Signalling : std::uint8_t {
  events,  ///< By interprocess events. A wait blocks its host until the signal has been enqueued.
  words    ///< By words in device memory, for which a kernel spins. Graphs and kernels need these.
};

/// The options of a DeviceWindowArea. All ranks must agree on them, except on `gate_timeout`.
struct DeviceWindowAreaOptions {
  /// If not given, `TRANSOM_ORDERING` decides, and the default is `events`. Gates need
  /// `MPI_THREAD_MULTIPLE`, a separate GPU for each rank, and an MPI that is not CUDA-aware.
  std::optional<Ordering> ordering{};

  /// Whether to stage in device memory and pass device pointers to MPI, which must be CUDA-aware.
  bool cuda_aware_mpi = false;

  /// The largest size of a staging ring, which bounds what one engine has in flight to one rank. A
  /// chunk is an eighth of it. It must be a power of two from 64 KiB to 1 GiB.
  std::size_t staging_bytes = std::size_t{4} << 20U;

  /// With gates, if a staged chunk has not moved for this long, the area fails and all gates open.
  /// It must exceed the longest delay of any stream or peer. 0 means no timeout.
  std::chrono::nanoseconds gate_timeout{};

  /// The signalling of fences and plans, and the default for signals. If not given,
  /// `TRANSOM_SIGNALLING` decides, and the default is `events`. An area keeps to events unless all
  /// its ranks are direct to each other. By words, it refuses requests that it would have to stage.
  std::optional<Signalling> signalling{};
};

/// What one rank holds of a device area.
struct DeviceWindowAreaStatistics {
  std::size_t bytes_in_use = 0;    ///< The size of the buffers that this rank has not freed.
  std::size_t peak_bytes = 0;      ///< The peak of `bytes_in_use`.
  std::size_t bytes_reserved = 0;  ///< The device memory that the area holds, in use or not.
  std::size_t blocks = 0;          ///< The number of `cudaMalloc` blocks that hold it.
  std::size_t staging_bytes = 0;   ///< The memory for copies that are staged through MPI.
};

/// A device area: an allocator of GPU memory that all ranks of a WindowArea can reach with a
/// StreamEngine. Ranks on one node map each other's memory with CUDA IPC, and other copies are
/// staged through MPI. If the WindowArea asks for `Route::nccl`, fences and halos use NCCL.
///
/// Its collectives count as the WindowArea's, so all ranks must call those of both in one order.
/// The destructor is not collective. The area is freed by `close()`, with its WindowArea, or by the
/// next device area on that WindowArea after every rank has destroyed this one and its objects.
class TRANSOM_EXPORT DeviceWindowArea {
 public:
  /// Collective. Uses each rank's current device; see `use_nearest_device`. Every rank throws
  /// CudaError if any has no GPU, and InvalidArgument if the options differ or are not supported.
  explicit DeviceWindowArea(const WindowArea& area, const DeviceWindowAreaOptions& options = {});

  DeviceWindowArea(DeviceWindowArea&&) noexcept = default;
  DeviceWindowArea& operator=(DeviceWindowArea&&) noexcept = default;

  /// This process's rank in the WindowArea.
  [[nodiscard]] int rank() const;

  /// The number of ranks.
  [[nodiscard]] int size() const;

  /// CUDA's number for this rank's GPU.
  [[nodiscard]] int device() const;

  /// The ordering that the options or `TRANSOM_ORDERING` chose.
  [[nodiscard]] Ordering ordering() const;

  /// The signalling of fences and plans that are not captured into a graph.
  [[nodiscard]] Signalling signalling() const;

  /// Like `WindowArea::allocate`: collective, and zeroed. The buffer's `span()` throws. The call
  /// may wait for the whole device, which lets you free a buffer while work on it is still queued.
  template <Element T>
  [[nodiscard]] SharedBuffer<T> allocate(std::size_t count, const BufferOptions& options = {}) {
    static_assert(!std::is_const_v<T>, "nothing could ever be written to a buffer of const");
    return detail::Access::make<SharedBuffer<T>>(
        allocate(count, detail::element_type_of<T>, options));
  }

  /// Makes your own device memory a buffer that other ranks can reach. `memory` is a contiguous
  /// `device_view` or a Buffer, whose size may differ by rank. Collective.
  ///
  /// The ranks of the node map memory from `cudaMalloc`, and copies to any other kind are staged.
  /// They unmap it in the area's first collective after all ranks have freed the buffer, and CUDA
  /// asks that you free the memory only then.
  template <class Memory, Element T = detail::ViewedElement<Memory>>
  [[nodiscard]] SharedBuffer<T> expose(Memory&& memory, const ExposeOptions& options = {}) {
    return detail::Access::make<SharedBuffer<T>>(
        expose_view(detail::Access::descriptor(view(std::forward<Memory>(memory))),
                    detail::element_type_of<T>, options.name));
  }

  /// Allocates a signal that only stream engines and their channels can use. Collective, with the
  /// same `signalling` on all ranks; the default is the area's. Words reach only direct ranks.
  [[nodiscard]] Signal signal(std::optional<Signalling> signalling = {});

  /// Allocates `count` such signals at once. Collective.
  [[nodiscard]] Signals signals(std::size_t count, std::optional<Signalling> signalling = {});

  /// The address at which this rank's kernels reach the first element of a view of a device buffer,
  /// on any rank. Order their accesses with a fence or a signal. Does not communicate. Throws
  /// InvalidArgument if copies to that view are staged.
  template <Element T, std::size_t N>
  [[nodiscard]] T* pointer(const View<T, N>& view) const {
    return detail::to_pointer<T>(mapped_address(detail::Access::inside(view)));
  }

  /// Whether copies to the buffers that `rank` allocates from now on are direct, and not staged.
  [[nodiscard]] bool is_direct(int rank) const;

  /// Whether CUDA graphs can hold this area's fences, plans and requests to all ranks. That needs
  /// all ranks to be direct to each other, and no `nccl` route. The answer is the same on all
  /// ranks.
  [[nodiscard]] bool can_capture() const;

  /// This rank's figures. Does not communicate. Once the area is closed, only the peak remains.
  [[nodiscard]] DeviceWindowAreaStatistics statistics() const;

  /// Returns the blocks that hold no buffer to the device. Collective.
  void trim();

  /// Completes all requests and frees everything now. Collective, optional, and harmless to repeat.
  void close();

 private:
  friend detail::Access;
  friend detail::Untyped;

  struct Parts {
    std::shared_ptr<detail::AreaImpl> host;
    std::shared_ptr<detail::gpu::DeviceAreaImpl> state;
  };

  [[nodiscard]] const Parts& inside() const;
  [[nodiscard]] std::shared_ptr<const detail::Allocation> allocate(std::size_t count,
                                                                   const detail::ElementType& type,
                                                                   const BufferOptions& options);
  [[nodiscard]] std::shared_ptr<const detail::Allocation> expose_view(
      const detail::ViewDescriptor& memory, const detail::ElementType& type, std::string_view name);
  [[nodiscard]] std::uintptr_t mapped_address(const detail::GlobalPtr& ptr) const;

  /// Keeps this rank's part of a buffer at its address, even once the area is closed.
  [[nodiscard]] std::shared_ptr<const void> retain(const detail::Allocation& buffer) const;

  Parts parts_;
};

}  // namespace transom
