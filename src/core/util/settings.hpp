/// \file
/// The `TRANSOM_*` variables. All are read regardless of surrounding spaces, and one that is blank
/// is unset. A bad value throws InvalidArgument, which says what is valid.
#pragma once

#include <transom/export.hpp>

#include <array>
#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace transom::detail {

inline constexpr std::array<std::string_view, 7> setting_names{
    "TRANSOM_CHECK", "TRANSOM_KERNELS", "TRANSOM_ORDERING", "TRANSOM_PROGRESS_THREAD",
    "TRANSOM_ROUTE", "TRANSOM_TIMEOUT", "TRANSOM_TRACE"};

/// The variables that look like settings, and are none. The first read of any setting warns of
/// them.
[[nodiscard]] TRANSOM_EXPORT std::vector<std::string> unknown_settings();

[[nodiscard]] TRANSOM_EXPORT std::optional<std::string> read_text(const char* name);

/// Which of `choices` it holds, regardless of case.
[[nodiscard]] TRANSOM_EXPORT std::optional<std::size_t> read_choice(
    const char* name, std::span<const std::string_view> choices);

/// Nothing for "auto", too.
[[nodiscard]] TRANSOM_EXPORT std::optional<bool> read_switch(const char* name);

/// A bare number is seconds. Nothing for 0 and "off", too.
[[nodiscard]] TRANSOM_EXPORT std::optional<std::chrono::nanoseconds> read_limit(const char* name);

/// By `TRANSOM_ORDERING`, which a build without CUDA checks too.
[[nodiscard]] inline bool are_gates_set() {
  constexpr std::array<std::string_view, 2> orderings{"events", "gates"};
  return read_choice("TRANSOM_ORDERING", orderings) == 1;
}

}  // namespace transom::detail
