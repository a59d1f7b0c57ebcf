#pragma once

#include <transom/export.hpp>

#include <array>
#include <cstdint>
#include <optional>

namespace transom::detail::checking {

/// A set of bytes: one run, repeated along up to three axes. A box of a four-dimensional array is
/// one pattern, however many runs it has.
struct RunPattern {
  /// An unused axis has these defaults.
  struct Axis {
    std::uint64_t count = 1;
    std::uint64_t stride = 0;
  };

  /// The stride of the outermost axis, or 0 for a single run.
  [[nodiscard]] std::uint64_t period() const noexcept { return axes[0].stride; }

  /// One step of the outermost axis.
  [[nodiscard]] RunPattern row() const noexcept { return {run, {axes[1], axes[2], Axis()}}; }

  /// The distance from the first byte to the end of the last.
  [[nodiscard]] std::uint64_t length() const noexcept {
    return run + (axes[0].count - 1) * axes[0].stride + (axes[1].count - 1) * axes[1].stride +
           (axes[2].count - 1) * axes[2].stride;
  }

  /// Whether each row ends before the next begins, along all axes. `first_overlap` requires that.
  [[nodiscard]] bool is_nested() const noexcept {
    return period() == 0 || (row().length() <= period() && row().is_nested());
  }

  std::uint64_t run = 0;
  std::array<Axis, 3> axes{};  ///< Outermost first, and the unused ones last.
};

struct ByteRange {
  std::uint64_t first;
  std::uint64_t bytes;
};

/// The lowest bytes that two patterns share, if they begin at the given offsets. This takes a few
/// steps if the strides of one divide those of the other, and at worst a few for each run.
[[nodiscard]] TRANSOM_EXPORT std::optional<ByteRange> first_overlap(std::uint64_t one_at,
                                                                    const RunPattern& one,
                                                                    std::uint64_t other_at,
                                                                    const RunPattern& other);

}  // namespace transom::detail::checking
