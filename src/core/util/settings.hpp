/// \file
/// The `TRANSOM_*` variables. Surrounding spaces are ignored, and the readers return nothing for a
/// blank or unset variable. A bad value throws InvalidArgument, which lists the valid ones.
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

inline constexpr std::array<std::string_view, 8> setting_names{
    "TRANSOM_CHECK", "TRANSOM_KERNELS",    "TRANSOM_ORDERING", "TRANSOM_PROGRESS_THREAD",
    "TRANSOM_ROUTE", "TRANSOM_SIGNALLING", "TRANSOM_TIMEOUT",  "TRANSOM_TRACE"};

/// The `TRANSOM_*` variables that are not settings. The first read of any setting warns of them.
[[nodiscard]] TRANSOM_EXPORT std::vector<std::string> unknown_settings();

[[nodiscard]] TRANSOM_EXPORT std::optional<std::string> read_text(const char* name);

/// The index of the variable's value in `choices`, regardless of case.
[[nodiscard]] TRANSOM_EXPORT std::optional<std::size_t> read_choice(
    const char* name, std::span<const std::string_view> choices);

/// Reads "on", "off" or a synonym. Returns nothing for "auto".
[[nodiscard]] TRANSOM_EXPORT std::optional<bool> read_switch(const char* name);

/// Reads a time, in which a bare number is seconds. Returns nothing for 0 and "off".
[[nodiscard]] TRANSOM_EXPORT std::optional<std::chrono::nanoseconds> read_limit(const char* name);

/// Whether `TRANSOM_ORDERING` is "gates", and `TRANSOM_SIGNALLING` "words". These two are here
/// because a build without CUDA checks them too.
[[nodiscard]] inline bool are_gates_set() {
  constexpr std::array<std::string_view, 2> orderings{"events", "gates"};
  return read_choice("TRANSOM_ORDERING", orderings) == 1;
}

[[nodiscard]] inline bool are_words_set() {
  constexpr std::array<std::string_view, 2> ways{"events", "words"};
  return read_choice("TRANSOM_SIGNALLING", ways) == 1;
}

}  // namespace transom::detail
