#pragma once

#include <transom/export.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

namespace transom::detail {

/// The two sides of a copy. A Side indexes the arrays that have one entry for each.
enum Side : std::uint8_t { destination, source };

[[nodiscard]] constexpr Side opposite(Side side) noexcept {
  return side == source ? destination : source;
}

/// A checked copy between two views, reduced to as few loops as their strides allow. The loops are
/// `axes()`, outermost first, around one *run* of bytes that is contiguous on both sides.
class TRANSOM_EXPORT CopyPlan {
 public:
  /// How far one side moves with each step along an axis.
  struct Step {
    std::ptrdiff_t bytes;
    std::size_t indices;  ///< In entries of that side's index list.
  };

  struct Axis {
    std::size_t extent;
    std::array<Step, 2> step;
  };

  /// The current position on one side.
  struct Cursor {
    std::uintptr_t origin = 0;
    IndexList indices;
    std::ptrdiff_t pitch = 0;  ///< Bytes for each unit of an index.

    /// The address, with the current index applied.
    [[nodiscard]] std::uintptr_t address() const noexcept;
    [[nodiscard]] Cursor moved(const Step& step, std::size_t times) const noexcept;
  };

  /// The addresses that one side stays within: from `low`, up to but not including `high`.
  struct Bounds {
    std::uintptr_t low = 0;
    std::uintptr_t high = 0;

    [[nodiscard]] bool overlaps(const Bounds& other) const noexcept {
      return low < other.high && other.low < high;
    }
  };

  /// Plans the copy, with its loops in the memory order of the `leading` side. Throws
  /// InvalidArgument, naming `operation`, if the shapes differ or an index is out of range.
  CopyPlan(const char* operation, const ViewDescriptor& to, const ViewDescriptor& from,
           Side leading = destination);

  /// Plans a contiguous copy, without checks.
  CopyPlan(std::uintptr_t to, std::uintptr_t from, std::size_t bytes,
           std::size_t element_size) noexcept
      : start_{Cursor{to, {}, 0}, Cursor{from, {}, 0}},
        bounds_{Bounds{to, to + bytes}, Bounds{from, from + bytes}},
        run_(bytes),
        element_size_(element_size) {}

  /// Plans a copy with the given axes, without checks.
  CopyPlan(const std::array<Cursor, 2>& start, const std::array<Bounds, 2>& bounds,
           std::span<const Axis> axes, std::size_t run) noexcept
      : start_(start), bounds_(bounds), dimensions_(axes.size()), run_(run), element_size_(1) {
    std::ranges::copy(axes, axes_.begin());
  }

  /// The same, for sides that have no indices and begin at their low bounds.
  CopyPlan(const std::array<Bounds, 2>& bounds, std::span<const Axis> axes,
           std::size_t run) noexcept
      : CopyPlan({Cursor{bounds[destination].low, {}, 0}, Cursor{bounds[source].low, {}, 0}},
                 bounds, axes, run) {}

  /// One side of a `list`. Its runs are `pitch` apart, or at that many bytes times their indices.
  struct ListedSide {
    Cursor start;
    Bounds bounds;
  };
  [[nodiscard]] static ListedSide packed(const void* data, std::size_t count,
                                         std::size_t run) noexcept {
    const std::uintptr_t first = address_of(data);
    return {{first, {}, static_cast<std::ptrdiff_t>(run)}, {first, first + count * run}};
  }

  /// Plans a copy of `count` runs along one axis, without checks.
  [[nodiscard]] static CopyPlan list(const std::array<ListedSide, 2>& sides, std::size_t count,
                                     std::size_t run, std::size_t element_size) noexcept;

  /// These put the loops in the memory order of one side, and merge axes that continue each other.
  /// The two constructors that take axes do not call them.
  void sort_axes(Side leading) noexcept;
  void merge_axes() noexcept;

  [[nodiscard]] std::span<const Axis> axes() const noexcept { return {axes_.data(), dimensions_}; }
  [[nodiscard]] std::size_t run() const noexcept { return run_; }
  [[nodiscard]] std::size_t bytes() const noexcept;
  [[nodiscard]] const Cursor& start(Side side) const noexcept { return start_[side]; }
  [[nodiscard]] const Bounds& bounds(Side side) const noexcept { return bounds_[side]; }

  /// If so, only a kernel may ask a Cursor for its address.
  [[nodiscard]] bool has_device_indices() const noexcept {
    return start_[destination].indices.is_on_device || start_[source].indices.is_on_device;
  }

  /// What that side's indices must be below, if the plan was made from views.
  [[nodiscard]] std::size_t index_bound(Side side) const noexcept { return index_bounds_[side]; }

  /// Whether that side is `bytes()` adjacent bytes, in the order of the loops.
  [[nodiscard]] bool is_packed(Side side) const noexcept;

  /// The same copy with one side replaced by `bytes()` adjacent bytes at `staging`.
  [[nodiscard]] CopyPlan with_packed(Side side, const std::byte* staging) const noexcept;

  /// The entries of that side's list of indices that it uses, and the same copy with them
  /// elsewhere.
  [[nodiscard]] std::span<const std::byte> indices(Side side) const noexcept;
  [[nodiscard]] CopyPlan with_indices(Side side, const std::byte* entries) const noexcept;

  /// The copy of `count` steps along an axis, or elements of the run if there is no axis.
  [[nodiscard]] CopyPlan part(std::size_t axis, std::size_t first,
                              std::size_t count) const noexcept;

  /// The longest leading slice of at most `limit` bytes, and the rest. Nothing if either is empty.
  [[nodiscard]] std::optional<std::pair<CopyPlan, CopyPlan>> split(
      std::size_t limit) const noexcept;

  /// A slice is consecutive in the order of the loops. A tile may be shaped for the cache instead.
  enum class Piece : std::uint8_t { slice, tile };

  /// Calls `visit` with copies of at most `limit` bytes (or one element) that add up to this one.
  template <class Visit>
  void for_each_piece(std::size_t limit, Visit&& visit, Piece shape = Piece::slice) const {
    const std::size_t total = bytes();
    if (total <= std::max(limit, element_size_)) {
      if (total != 0) visit(*this);
      return;
    }
    const Cut cut = cut_for(limit, shape);
    for (std::size_t first = 0; first < cut.extent; first += cut.stride) {
      part(cut.axis, first, std::min(cut.stride, cut.extent - first))
          .for_each_piece(limit, visit, shape);
    }
  }

 private:
  /// Into parts of `stride` steps along an axis, or elements of the run if there is no axis.
  struct Cut {
    std::size_t axis;
    std::size_t extent;
    std::size_t stride;
  };

  [[nodiscard]] std::size_t extent_of(std::size_t axis) const noexcept {
    return dimensions_ == 0 ? run_ / element_size_ : axes_[axis].extent;
  }
  [[nodiscard]] Cut cut_for(std::size_t limit, Piece shape) const noexcept;
  void lay_out(Side side, const ViewDescriptor& view) noexcept;

  std::array<Cursor, 2> start_;
  std::array<Bounds, 2> bounds_;
  std::array<Axis, max_dimensions> axes_;  // only the first `dimensions_` are set
  std::size_t dimensions_ = 0;
  std::size_t run_ = 0;
  std::size_t element_size_;
  std::array<std::size_t, 2> index_bounds_{};
};

/// `view` must not be empty.
[[nodiscard]] TRANSOM_EXPORT CopyPlan::Bounds bounds_of(const ViewDescriptor& view);

[[nodiscard]] TRANSOM_EXPORT std::int64_t index_at(const IndexList& list, std::size_t position);

/// The position of the first of `count` indices that is negative, or not below `bound`.
[[nodiscard]] TRANSOM_EXPORT std::optional<std::size_t> find_index_beyond(const IndexList& list,
                                                                          std::size_t count,
                                                                          std::size_t bound);

/// Throws InvalidArgument, naming `operation`, if it would write over `count` of those indices.
TRANSOM_EXPORT void require_apart(const char* operation, const IndexList& list, std::size_t count,
                                  const CopyPlan::Bounds& written);

inline std::size_t CopyPlan::bytes() const noexcept {
  std::size_t total = run_;
  for (const Axis& axis : axes()) total *= axis.extent;
  return total;
}

inline bool CopyPlan::is_packed(Side side) const noexcept {
  std::size_t inner_bytes = run_;
  for (std::size_t axis = dimensions_; axis-- > 0;) {
    if (axes_[axis].step[side].bytes != static_cast<std::ptrdiff_t>(inner_bytes)) return false;
    inner_bytes *= axes_[axis].extent;
  }
  return true;
}

inline std::uintptr_t CopyPlan::Cursor::address() const noexcept {
  if (!indices) return origin;
  std::uint64_t wide = 0;
  std::uint32_t narrow = 0;
  if (indices.width == sizeof wide) {
    std::memcpy(&wide, indices.data, sizeof wide);
  } else {
    std::memcpy(&narrow, indices.data, sizeof narrow);
  }
  return advance(origin, wide | narrow, pitch);
}

inline CopyPlan::Cursor CopyPlan::Cursor::moved(const Step& step,
                                                std::size_t times) const noexcept {
  Cursor next = *this;
  next.origin = advance(origin, times, step.bytes);
  next.indices.data += times * step.indices * indices.width;
  return next;
}

/// Calls `visit(to, from)` with both cursors at every step of `axes`.
template <class Visit>
void walk(std::span<const CopyPlan::Axis> axes, const CopyPlan::Cursor& to,
          const CopyPlan::Cursor& from, Visit&& visit) {
  if (axes.empty()) return visit(to, from);
  const CopyPlan::Axis& axis = axes.front();
  for (std::size_t i = 0; i < axis.extent; ++i) {
    walk(axes.subspan(1), to.moved(axis.step[destination], i), from.moved(axis.step[source], i),
         visit);
  }
}

/// Calls `visit(to, from)` with the addresses of each run.
template <class Visit>
void for_each_run(const CopyPlan& plan, Visit&& visit) {
  walk(plan.axes(), plan.start(destination), plan.start(source),
       [&](const CopyPlan::Cursor& to, const CopyPlan::Cursor& from) {
         visit(to.address(), from.address());
       });
}

/// Calls `visit` with the address of each element of the destination, and the value for it.
template <class T, class Visit>
void for_each_element(const CopyPlan& plan, Visit&& visit) {
  const std::size_t run = plan.run();
  for_each_run(plan, [&](std::uintptr_t elements, std::uintptr_t values) {
    for (std::size_t at = 0; at < run; at += sizeof(T)) {
      T value;
      std::memcpy(&value, to_pointer(values + at), sizeof value);
      visit(elements + at, value);
    }
  });
}

}  // namespace transom::detail
