/// \file
/// Sizes and times, as people type them: in any case, with spaces, and with a fraction.
#pragma once

#include <transom/export.hpp>

#include <chrono>
#include <cstddef>
#include <optional>
#include <string_view>

namespace transom::detail {

/// "8", "64k", "64 KiB" or "1.5M". Every prefix is a power of 1024. Nothing if it is no whole
/// number of bytes, or beyond the size of any object.
[[nodiscard]] TRANSOM_EXPORT std::optional<std::size_t> parse_size(std::string_view text);

/// "200us", "1.5 ms", "30s" or "2min". A bare number counts `bare_unit`s, if that is given. Nothing
/// if it is over a century.
[[nodiscard]] TRANSOM_EXPORT std::optional<std::chrono::nanoseconds> parse_duration(
    std::string_view text, std::optional<std::chrono::nanoseconds> bare_unit = {});

}  // namespace transom::detail
