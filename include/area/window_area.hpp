#pragma once

#include <transom/area/buffer_options.hpp>
#include <transom/area/detail/call_site.hpp>
#include <transom/area/heap.hpp>
#include <transom/area/placement.hpp>
#include <transom/area/route.hpp>
#include <transom/area/shared_buffer.hpp>
#include <transom/area/signal.hpp>
#include <transom/export.hpp>
#include <transom/layout/detail/element_type.hpp>
#include <transom/layout/element.hpp>

#include <mpi.h>

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

namespace transom {

/// The options of a WindowArea.
struct WindowAreaOptions {
  /// The route to every other rank. If not given, `TRANSOM_ROUTE` decides, and by default Transom
  /// chooses for each peer and each operation. All ranks must agree.
  std::optional<Route> route{};

  /// Whether a progress thread processes other ranks' requests while this rank computes. It needs
  /// `MPI_THREAD_MULTIPLE`. If not given, `TRANSOM_PROGRESS_THREAD` decides, and by default the
  /// thread starts only if the area had to fall back to messages.
  std::optional<bool> progress_thread{};

  /// The bytes that this rank reserves for `heap()`. Ranks may differ.
  std::size_t heap_bytes = 0;

  /// The NUMA nodes for this rank's part of each window. By default, first touch decides.
  std::optional<Placement> placement{};

  /// The size of the pages. MPI allocates the windows, so they cannot have explicit huge pages.
  Pages pages = Pages::ordinary;

  /// A wait that lasts longer throws Timeout; 0 means no timeout. If not given, `TRANSOM_TIMEOUT`
  /// decides, and by default a wait only prints a warning after a minute. Ranks may differ.
  std::optional<std::chrono::nanoseconds> timeout{};

  /// Whether the checked mode is on, in which engines throw CheckError for bugs in your program. If
  /// not given, `TRANSOM_CHECK` decides. All ranks must agree.
  std::optional<bool> check{};
};

/// The options of `WindowArea::expose`.
struct ExposeOptions {
  /// A name for error messages. The buffer keeps its own copy.
  std::string_view name{};
};

/// What one rank holds of an area.
struct WindowAreaStatistics {
  std::size_t bytes_in_use = 0;    ///< The size of the buffers and signals not yet freed.
  std::size_t peak_bytes = 0;      ///< The peak of `bytes_in_use`.
  std::size_t bytes_reserved = 0;  ///< The memory in windows, in use or not.
  std::size_t windows = 0;         ///< The number of MPI windows that the area holds.
};

/// Allocates memory that all ranks of a communicator can reach, from a few large MPI windows.
///
/// Every rank must make the *collective* calls in the same order, on one thread at a time. Such a
/// call throws PeerError if another rank is in a different collective, or in `MPI_Finalize`.
///
/// The destructor is not collective, and buffers, signals and engines may outlive it. The memory
/// goes back to the system once every rank has destroyed them all. The windows are freed by the
/// next area created on the same ranks after that, by `close()`, or inside `MPI_Finalize`.
///
/// Leave each `where` at its default. The checked mode uses it to say which buffer it means.
class TRANSOM_EXPORT WindowArea {
  using CallSite = detail::CallSite;

 public:
  /// Collective over `comm`, which it duplicates. Costs a few MPI collectives and two windows, or
  /// up to four across nodes. All ranks throw if options differ, or the route or memory is
  /// unavailable.
  explicit WindowArea(MPI_Comm comm, const WindowAreaOptions& options = {});

  WindowArea(WindowArea&&) noexcept = default;
  WindowArea& operator=(WindowArea&&) noexcept = default;

  /// This process's rank in the communicator.
  [[nodiscard]] int rank() const;

  /// The number of ranks.
  [[nodiscard]] int size() const;

  /// A communicator of the area's ranks, in their order, for your own MPI calls. Transom sends
  /// nothing on it. It is a duplicate of the one that you gave, which areas on the same ranks
  /// share. It is valid until the area is closed or its last object is destroyed. Do not free it.
  [[nodiscard]] MPI_Comm comm() const;

  /// The ranks on this node, ascending and including this one. `span(rank)` gives their parts of a
  /// buffer. The list is valid until the area is closed.
  [[nodiscard]] std::span<const int> node_ranks() const;

  /// Allocates `count` zeroed elements on this rank, ready for puts. Other ranks may ask for other
  /// counts, or none. Collective; calls MPI only across nodes, or when the area has to grow.
  /// If the ranks' types differ, or any request is invalid or does not fit, every rank throws
  /// InvalidArgument or OutOfMemory, and the area stays usable.
  template <Element T>
  [[nodiscard]] SharedBuffer<T> allocate(std::size_t count, const BufferOptions& options = {},
                                         CallSite where = CallSite::here()) {
    static_assert(!std::is_const_v<T>, "nothing could ever be written to a buffer of const");
    return detail::Access::make<SharedBuffer<T>>(
        allocate(count, detail::element_type_of<T>, options, where));
  }

  /// Makes your own array a buffer that other ranks can reach. `memory` is a contiguous range or
  /// view, whose size may differ by rank. Collective.
  ///
  /// Other ranks cannot map the array, so copies go through MPI even on one node. The array must
  /// outlive the buffer, and may be exposed only once at a time. Freeing the buffer waits for the
  /// requests that are accessing the array, and a request that comes later fails at its origin.
  template <class Memory, Element T = detail::ViewedElement<Memory>>
  [[nodiscard]] SharedBuffer<T> expose(Memory&& memory, const ExposeOptions& options = {},
                                       CallSite where = CallSite::here()) {
    return detail::Access::make<SharedBuffer<T>>(
        expose_view(detail::Access::descriptor(view(std::forward<Memory>(memory))),
                    detail::element_type_of<T>, options.name, where));
  }

  /// The heap, from which this rank allocates without a collective. Does not communicate.
  [[nodiscard]] Heap& heap() const;

  /// Allocates a signal, which starts at 0 on each rank. Collective.
  [[nodiscard]] Signal signal();

  /// Allocates `count` signals at once. Collective, with the same count on all ranks.
  [[nodiscard]] Signals signals(std::size_t count);

  /// How copies reach the allocated buffers of `rank`. A rank always reaches itself by
  /// `Route::shared`. Unless it was asked for, `Route::rma` also sends messages where those are
  /// faster.
  [[nodiscard]] Route route(int rank) const;

  /// This rank's figures. Does not communicate, and any thread may call it. Once the area is
  /// closed, only the peak remains.
  [[nodiscard]] WindowAreaStatistics statistics() const;

  /// Frees the windows in which no rank has a buffer. Collective.
  void trim();

  /// Completes all requests and frees every window now. Collective, optional, and harmless to
  /// repeat. This rank's part of each buffer stays valid until you free the buffer. Any other use
  /// of the area's objects throws InvalidState, and views of other ranks' parts are invalid.
  void close();

 private:
  friend detail::Access;
  friend detail::Untyped;
  [[nodiscard]] const std::shared_ptr<detail::AreaImpl>& inside() const;
  [[nodiscard]] std::shared_ptr<const detail::Allocation> allocate(std::size_t count,
                                                                   const detail::ElementType& type,
                                                                   const BufferOptions& options,
                                                                   CallSite where);
  [[nodiscard]] std::shared_ptr<const detail::Allocation> expose_view(
      const detail::ViewDescriptor& memory, const detail::ElementType& type, std::string_view name,
      CallSite where);

  std::shared_ptr<detail::AreaImpl> state_;
};

}  // namespace transom
