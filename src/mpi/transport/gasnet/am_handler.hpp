/// \file
/// A parcel is records of a batch that their target's processor has to carry out, in one active
/// message: accumulates, updates, signals, and the small puts before a signal. Their origin has
/// checked them, and has made each offset an address of the target's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace transom::detail::gasnet {

/// Returns what an update among them found, or 0.
[[nodiscard]] std::uint64_t execute_am(std::span<const std::byte> records) noexcept;

}  // namespace transom::detail::gasnet
