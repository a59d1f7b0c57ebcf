#pragma once

#include <transom/area/detail/allocation.hpp>
#include <transom/area/detail/local_access.hpp>
#include <transom/layout/element.hpp>
#include <transom/layout/view.hpp>
#include <transom/mpi_family.h>

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

namespace transom {

/// An array with a part on every rank of an area, which all those ranks can reach. `data()`,
/// `span()` and `view()` give this rank's part.
///
/// A buffer keeps its area alive. Freeing it is not collective, and any thread may do so, even
/// after `MPI_Finalize`. The memory is reused once every rank has freed the buffer. Once the area
/// is closed, this rank's part of a host buffer stays at its address, and calls that need more than
/// that throw InvalidState.
template <Element T>
class SharedBuffer : public detail::LocalAccess<SharedBuffer<T>, T> {
 public:
  /// An empty buffer. Assigning `{}` to a buffer frees it.
  SharedBuffer() = default;
  SharedBuffer(SharedBuffer&&) noexcept = default;
  SharedBuffer& operator=(SharedBuffer&&) noexcept = default;

  /// The number of elements in this rank's part.
  [[nodiscard]] std::size_t size() const noexcept {
    return allocation_ ? allocation_->own.count : 0;
  }

  using detail::LocalAccess<SharedBuffer, T>::span;

  /// The part of any rank, this one included, as a view for an engine. Does not communicate. Throws
  /// InvalidArgument if the area has no such rank.
  [[nodiscard]] View<T> on(int rank) const& {
    const detail::GlobalPtr ptr = allocation().ptr(rank);
    return detail::flat_view<T>(ptr, allocation_->part(rank).count);
  }

  /// The part of a rank on this node, for plain loads and stores; order them with a fence or a
  /// signal. Throws InvalidArgument if that rank is on another node, for exposed or device memory,
  /// and for memory that GASNet does not map.
  [[nodiscard]] std::span<T> span(int rank) const& {
    T* const first = detail::to_pointer<T>(allocation().mapped(rank));
    return {first, allocation_->part(rank).count};
  }

  /// The window that holds this buffer, for plain MPI calls. Its ranks are the area's, its
  /// displacement unit is one byte, and it returns errors. It is already in a lock-all epoch, so
  /// complete your own calls with a flush, and never lock, fence or free it. Throws InvalidState
  /// for exposed or device memory, and if the area spans nodes and has no window across them.
  [[nodiscard]] MPI_Win window() const { return allocation().native_window(); }

  /// Where the part of `rank` begins in `window()`.
  [[nodiscard]] MPI_Aint displacement(int rank) const { return allocation().displacement(rank); }

  // The result would outlive a temporary buffer.
  void span(int) const&& = delete;
  void on(int) const&& = delete;

 private:
  friend detail::Access;
  friend detail::LocalAccess<SharedBuffer, T>;
  explicit SharedBuffer(std::shared_ptr<const detail::Allocation> allocation) noexcept
      : allocation_(std::move(allocation)) {}

  [[nodiscard]] const detail::Allocation& allocation() const {
    if (!allocation_) detail::throw_empty("buffer");
    return *allocation_;
  }

  [[nodiscard]] View<T> own() const {
    return allocation_ ? on(allocation_->area_info().rank) : View<T>();
  }

  std::shared_ptr<const detail::Allocation> allocation_;
};

}  // namespace transom
