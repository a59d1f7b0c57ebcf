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

/// For building a WindowArea. What is not given comes from the environment.
struct WindowAreaOptions {
  /// The route to every other rank. If not given, `TRANSOM_ROUTE` decides, and by default each
  /// peer gets the fastest route there is. All ranks must choose alike.
  std::optional<Route> route{};

  /// Whether a thread serves other ranks while this one is outside the library. It needs
  /// `MPI_THREAD_MULTIPLE`. If not given, `TRANSOM_PROGRESS_THREAD` decides, and by default there
  /// is one only where the area had to fall back to messages.
  std::optional<bool> progress_thread{};

  /// What this rank reserves for `heap()`. Ranks may differ.
  std::size_t heap_bytes = 0;

  /// Where this rank's share of each window goes. By default, where the rank first touches it.
  std::optional<Placement> placement{};

  /// MPI makes the windows, so they cannot have explicit huge pages.
  Pages pages = Pages::ordinary;

  /// After this long a wait throws Timeout; 0 is never. If not given, `TRANSOM_TIMEOUT` decides,
  /// and by default a wait only says, after a minute, what it is for. Ranks may differ.
  std::optional<std::chrono::nanoseconds> timeout{};

  /// Whether engines look for faults in the program, and throw CheckError. If not given,
  /// `TRANSOM_CHECK` decides. All ranks must choose alike.
  std::optional<bool> check{};
};

/// For `WindowArea::expose`.
struct ExposeOptions {
  /// Shown in error messages. The buffer keeps its own copy.
  std::string_view name{};
};

/// What one rank holds of an area.
struct WindowAreaStatistics {
  std::size_t bytes_in_use = 0;    ///< In the buffers and signals that this rank has not dropped.
  std::size_t peak_bytes = 0;      ///< The most that `bytes_in_use` has been.
  std::size_t bytes_reserved = 0;  ///< In windows, whether in use or not.
  std::size_t windows = 0;         ///< The MPI windows that the area holds.
};

/// Memory that all ranks of a communicator can reach, carved out of a few large MPI windows.
///
/// A *collective* call is made by every rank, in the same order, by one thread at a time. If a
/// rank makes another one, or has entered `MPI_Finalize`, it throws PeerError.
///
/// The destructor is not collective, and buffers, signals and engines may outlive it. Once every
/// rank has let go of them all, the memory goes back to the system. The windows are freed by
/// `close()`, by the next area built on the same ranks after that, or inside `MPI_Finalize`.
///
/// Leave each `where` to its default: the checked mode names a buffer by it.
class TRANSOM_EXPORT WindowArea {
  using CallSite = detail::CallSite;

 public:
  /// Collective over `comm`, which it duplicates. Costs a few MPI collectives and two windows,
  /// or three across nodes.
  /// Throws on every rank if the options disagree, or the route or the memory cannot be had.
  explicit WindowArea(MPI_Comm comm, const WindowAreaOptions& options = {});

  WindowArea(WindowArea&&) noexcept = default;
  WindowArea& operator=(WindowArea&&) noexcept = default;
  WindowArea(const WindowArea&) = delete;
  WindowArea& operator=(const WindowArea&) = delete;
  ~WindowArea() = default;

  /// This process's rank in the communicator.
  [[nodiscard]] int rank() const;

  /// The number of ranks.
  [[nodiscard]] int size() const;

  /// The ranks on this node, ascending and with this one: those whose parts `span(rank)` gives.
  /// Valid until the area is closed.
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

  /// Makes memory of the application's a buffer that other ranks can reach. It takes a contiguous
  /// range or view, whose size may differ by rank. Collective.
  ///
  /// Other ranks cannot map the memory, so even on one node copies go through MPI. It must
  /// outlive the buffer, and may be exposed only once at a time. Dropping the buffer waits for the
  /// requests that are at work on the memory; any that come later fail at their origin.
  template <class Memory, Element T = typename decltype(view(std::declval<Memory>()))::element_type>
  [[nodiscard]] SharedBuffer<T> expose(Memory&& memory, const ExposeOptions& options = {},
                                       CallSite where = CallSite::here()) {
    return detail::Access::make<SharedBuffer<T>>(
        expose_view(detail::Access::descriptor(view(std::forward<Memory>(memory))),
                    detail::element_type_of<T>, options.name, where));
  }

  /// Where this rank allocates alone. Does not communicate.
  [[nodiscard]] Heap& heap() const;

  /// A counter on each rank, at 0. Collective.
  [[nodiscard]] Signal signal();

  /// `count` signals in one allocation. Collective, with the same count on all ranks.
  [[nodiscard]] Signals signals(std::size_t count);

  /// How copies reach the allocated buffers of `rank`. A rank always reaches itself by
  /// `Route::shared`.
  [[nodiscard]] Route route(int rank) const;

  /// Does not communicate, and may be called from any thread. Once closed, only the peak remains.
  [[nodiscard]] WindowAreaStatistics statistics() const;

  /// Gives the windows in which no rank has a buffer back to the system. Collective.
  void trim();

  /// Completes all requests and frees every window now. Collective, optional, and harmless to
  /// repeat. This rank's parts of its buffers stay until they are dropped. Any other use of the
  /// area's objects then throws InvalidState, and views of other ranks' parts are invalid.
  void close();

 private:
  friend detail::Access;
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
