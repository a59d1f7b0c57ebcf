/// \file
/// An active message holds the records of a batch that the target's processor has to execute:
/// accumulates, atomics, signals, and the small puts before a signal. The origin has checked them,
/// and has replaced each offset by an address at the target.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace transom::detail::gasnet {

/// Returns the result of the atomic among the records, or 0 if there is none.
[[nodiscard]] std::uint64_t execute_am(std::span<const std::byte> records) noexcept;

}  // namespace transom::detail::gasnet
