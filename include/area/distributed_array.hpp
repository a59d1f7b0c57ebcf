#pragma once

#include <transom/area/detail/distribution.hpp>
#include <transom/area/shared_buffer.hpp>
#include <transom/area/window_area.hpp>
#include <transom/layout/box.hpp>
#include <transom/layout/view.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string_view>

namespace transom {

/// The options of a DistributedArray.
template <std::size_t N>
struct DistributedArrayOptions {
  /// The number of blocks along each axis, whose product is the area's size. The library chooses
  /// those that are 0, as `MPI_Dims_create` does. All ranks must agree.
  std::array<int, N> ranks{};

  /// A name for error messages. The array keeps its own copy.
  std::string_view name{};
};

/// A box or a selection of a DistributedArray, on whichever ranks have its cells. It is the far
/// side of an Engine's `put`, `get` or `accumulate`. It owns nothing, and is valid as long as its
/// array.
template <Element T>
class DistributedPart {
 public:
  using element_type = T;  ///< The type of its cells.

  /// The number of its cells.
  [[nodiscard]] std::size_t size() const noexcept { return descriptor_.size(); }

 private:
  friend detail::Access;
  explicit DistributedPart(const detail::PartDescriptor& part) noexcept : descriptor_(part) {}
  [[nodiscard]] const detail::PartDescriptor& inside() const noexcept { return descriptor_; }

  detail::PartDescriptor descriptor_;
};

/// One array with `N` axes over all ranks of an area, each of which has one block of it.
///
/// Along an axis of n cells and p blocks, the first n mod p blocks have one cell more than the
/// others, and blocks may be empty. Ranks are numbered as in a Grid, with the last axis varying
/// fastest. Its memory is a SharedBuffer, and lives and is freed as one does.
template <Element T, std::size_t N = 1>
class DistributedArray {
  static_assert(N >= 1 && N <= detail::max_dimensions, "an array has 1 to 8 dimensions");
  using CallSite = detail::CallSite;
  using PerAxis = detail::PerAxis<N>;

 public:
  using element_type = T;  ///< The type of its cells.

  /// An array that holds nothing. Assigning `{}` to an array frees it.
  DistributedArray() = default;

  /// Allocates a zeroed array, as in `DistributedArray<double, 2>(area, {rows, cols})`. Collective.
  /// If the ranks' arguments differ or are invalid, or the array does not fit, every rank throws
  /// InvalidArgument or OutOfMemory.
  DistributedArray(WindowArea& area, const PerAxis& extents,
                   DistributedArrayOptions<N> options = {}, CallSite where = CallSite::here())
      : distribution_(area, extents.values, options.ranks),
        blocks_(area.allocate<T>(distribution_.largest_block(), named(options.name), where)),
        rank_(area.rank()) {}

  /// The number of cells in the whole array.
  [[nodiscard]] std::size_t size() const noexcept { return Box<N>{{}, extents()}.size(); }

  /// The number of cells along each axis.
  [[nodiscard]] std::array<std::size_t, N> extents() const noexcept {
    std::array<std::size_t, N> cells{};
    for (std::size_t axis = 0; axis < N; ++axis) cells[axis] = distribution_.axes[axis].cells();
    return cells;
  }

  /// The number of blocks along each axis.
  [[nodiscard]] std::array<int, N> ranks() const noexcept {
    std::array<int, N> blocks{};
    for (std::size_t axis = 0; axis < N; ++axis) {
      blocks[axis] = static_cast<int>(distribution_.axes[axis].blocks());
    }
    return blocks;
  }

  /// The cells that `rank` has. Throws InvalidArgument if the area has no such rank.
  [[nodiscard]] Box<N> block(int rank) const {
    static_cast<void>(blocks_.on(rank));
    Box<N> box;
    distribution_.block(rank, box.start, box.extent);
    return box;
  }

  /// The rank that has a cell. Throws InvalidArgument if the array has no such cell.
  [[nodiscard]] int owner(const PerAxis& position) const { return locate("owner", position).rank; }

  /// This rank's block, with its extents.
  [[nodiscard]] View<T, N> local() const& {
    const Box<N> own = block(rank_);
    return blocks_.on(rank_).slice(0, own.size()).shape(own.extent);
  }

  /// This rank's block in row-major order, for loads and stores.
  [[nodiscard]] std::span<T> span() const& {
    const View<T, N> own = local();
    return {own.data(), own.size()};
  }

  /// One cell, as a view for `put_value`, `accumulate_value` or an atomic. Throws InvalidArgument
  /// if the array has no such cell.
  [[nodiscard]] View<T> at(const PerAxis& position) const& {
    const auto [rank, index] = locate("at", position);
    return blocks_.on(rank).slice(index, 1);
  }

  /// The cells of a box, as in `box({i, j}, {rows, cols})`. Throws InvalidArgument unless it is
  /// within the array.
  [[nodiscard]] DistributedPart<T> box(const PerAxis& start, const PerAxis& extent) const& {
    require_within("box", start.values, extent.values);
    detail::PartDescriptor part{distribution_, own(), {}, N, {}, {}};
    std::ranges::copy(start.values, part.start.begin());
    std::ranges::copy(extent.values, part.extents.begin());
    return detail::Access::make<DistributedPart<T>>(part);
  }

  /// The same, given a Box.
  [[nodiscard]] DistributedPart<T> box(const Box<N>& cells) const& {
    return box(cells.start, cells.extent);
  }

  /// The cells at a list of row-major indices into the whole array, in that order. `indices` is a
  /// contiguous range of 4- or 8-byte integers. It is not copied, and each request checks it.
  template <detail::IndexArray R>
  [[nodiscard]] DistributedPart<T> select(R&& indices) const& {
    const auto count = static_cast<std::size_t>(std::ranges::size(indices));
    return detail::Access::make<DistributedPart<T>>(
        detail::PartDescriptor{distribution_, own(), detail::index_list(indices), 1, {}, {count}});
  }

  // The result would outlive a temporary array.
  void local() const&& = delete;
  void span() const&& = delete;
  void at(const PerAxis&) const&& = delete;
  void box(const PerAxis&, const PerAxis&) const&& = delete;
  void box(const Box<N>&) const&& = delete;
  template <class R>
  void select(R&&) const&& = delete;

 private:
  /// nvcc mistranslates a designated initializer in a template.
  [[nodiscard]] static BufferOptions named(std::string_view name) noexcept {
    BufferOptions options;
    options.name = name;
    return options;
  }

  [[nodiscard]] detail::GlobalPtr own() const { return detail::Access::inside(blocks_.on(rank_)); }

  void require_within(const char* operation, const std::array<std::size_t, N>& start,
                      const std::array<std::size_t, N>& extent) const {
    for (std::size_t axis = 0; axis < N; ++axis) {
      const std::size_t cells = distribution_.axes[axis].cells();
      if (extent[axis] > cells || start[axis] > cells - extent[axis]) [[unlikely]] {
        distribution_.throw_beyond(operation, own().buffer, start, extent, axis);
      }
    }
  }

  [[nodiscard]] detail::Distribution::Place locate(const char* operation,
                                                   const PerAxis& position) const {
    std::array<std::size_t, N> one{};
    one.fill(1);
    require_within(operation, position.values, one);
    return distribution_.locate(position.values);
  }

  detail::Distribution distribution_;
  SharedBuffer<T> blocks_;  // all of one size, so that a rank keeps nothing for each other one
  int rank_ = 0;
};

}  // namespace transom
