/// \file
/// Helpers that format error messages and warnings.
#pragma once

#include <transom/export.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace transom::detail {

/// Joins strings and integers.
template <class... Parts>
[[nodiscard]] std::string concat(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<class Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (append(parts), ...);
  return text;
}

/// A size as its caller wrote it: one that wrapped around is shown as the negative number it was.
[[nodiscard]] constexpr std::ptrdiff_t as_given(std::size_t value) noexcept {
  return static_cast<std::ptrdiff_t>(value);
}

/// "96 MiB", "1.5 KiB", "8 B".
[[nodiscard]] TRANSOM_EXPORT std::string bytes_text(std::size_t bytes);

/// "2 min", "90 s", "200 ms".
[[nodiscard]] TRANSOM_EXPORT std::string duration_text(std::chrono::nanoseconds time);

/// "a, b, c".
template <class Range>
[[nodiscard]] std::string join(const Range& items) {
  std::string text;
  for (const auto& item : items) text += concat(text.empty() ? "" : ", ", item);
  return text;
}

/// Describes what a wait for a signal is waiting for.
[[nodiscard]] TRANSOM_EXPORT std::string describe_signals(std::uint64_t wanted, std::uint64_t had);

/// "4x5x6".
[[nodiscard]] TRANSOM_EXPORT std::string extents_text(std::span<const std::size_t> extents);
[[nodiscard]] TRANSOM_EXPORT std::string extents_text(const ViewDescriptor& view);

/// "rank 3's view", or "a view" of the application's own memory.
[[nodiscard]] TRANSOM_EXPORT std::string view_text(const BufferBase* buffer, int rank);

/// ` (buffer "inbox")`, or nothing if it has no name.
[[nodiscard]] TRANSOM_EXPORT std::string buffer_note(std::string_view name);
[[nodiscard]] TRANSOM_EXPORT std::string buffer_note(const BufferBase* buffer);

/// The text of an `errno` value.
[[nodiscard]] TRANSOM_EXPORT std::string system_error_text(int code);

[[nodiscard]] TRANSOM_EXPORT std::string_view trimmed(std::string_view text) noexcept;
[[nodiscard]] TRANSOM_EXPORT std::string in_lower_case(std::string_view text);

/// What follows the last slash.
[[nodiscard]] TRANSOM_EXPORT std::string_view base_name(std::string_view path) noexcept;

/// An Error's message without its "transom: ".
[[nodiscard]] TRANSOM_EXPORT std::string_view without_prefix(std::string_view message) noexcept;

/// Prints one line to the standard error stream, for problems that cannot be thrown.
TRANSOM_EXPORT void warn(std::string_view message) noexcept;

}  // namespace transom::detail
