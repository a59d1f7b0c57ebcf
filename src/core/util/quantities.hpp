/// \file
/// Sizes and times, as people type them: in any case, with spaces, and with a fraction.
#pragma once

#include <transom/export.hpp>

#include <chrono>
#include <cstddef>
#include <optional>
#include <string_view>

namespace transom::detail {

/// Parses "8", "64k", "64 KiB" or "1.5M". Every prefix is a power of 1024. Returns nothing unless
/// the text is a whole number of bytes below 2^53.
[[nodiscard]] TRANSOM_EXPORT std::optional<std::size_t> parse_size(std::string_view text);

/// Parses "200us", "1.5 ms", "30s" or "2min". A bare number counts `bare_unit`s, if that is given.
/// Returns nothing if the text is invalid, or means over a century.
[[nodiscard]] TRANSOM_EXPORT std::optional<std::chrono::nanoseconds> parse_duration(
    std::string_view text, std::optional<std::chrono::nanoseconds> bare_unit = {});

}  // namespace transom::detail
