#include "core/util/text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <cstdio>
#include <system_error>

namespace transom::detail {

std::string bytes_text(std::size_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024; amount /= 1024) ++unit;
  const long tenths = std::lround(amount * 10);
  if (tenths % 10 == 0) return concat(tenths / 10, " ", units[unit]);
  return concat(tenths / 10, ".", tenths % 10, " ", units[unit]);
}

std::string duration_text(std::chrono::nanoseconds time) {
  const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(time).count();
  if (milliseconds % 60'000 == 0) return concat(milliseconds / 60'000, " min");
  if (milliseconds % 1000 == 0) return concat(milliseconds / 1000, " s");
  return concat(milliseconds, " ms");
}

std::string describe_signals(std::uint64_t wanted, std::uint64_t had) {
  return concat("a signal from any rank to reach ", wanted, ", of which it has had ", had);
}

std::string extents_text(std::span<const std::size_t> extents) {
  std::string text;
  for (const std::size_t extent : extents) {
    text += concat(text.empty() ? "" : "x", as_given(extent));
  }
  return text;
}

std::string extents_text(const ViewDescriptor& view) { return extents_text(view.shape()); }

std::string view_text(const BufferBase* buffer, int rank) {
  return buffer != nullptr ? concat("rank ", rank, "'s view") : "a view";
}

std::string buffer_note(std::string_view name) {
  return name.empty() ? "" : concat(" (buffer \"", name, "\")");
}

std::string buffer_note(const BufferBase* buffer) {
  return buffer != nullptr ? buffer_note(buffer->name) : "";
}

std::string system_error_text(int code) { return std::generic_category().message(code); }

std::string_view trimmed(std::string_view text) noexcept {
  constexpr std::string_view spaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::string in_lower_case(std::string_view text) {
  std::string lower;
  for (const char c : text) lower += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string_view base_name(std::string_view path) noexcept {
  return path.substr(path.rfind('/') + 1);
}

std::string_view without_prefix(std::string_view message) noexcept {
  constexpr std::string_view prefix = "transom: ";
  return message.starts_with(prefix) ? message.substr(prefix.size()) : message;
}

void warn(std::string_view message) noexcept {
  message = without_prefix(message);
  std::fprintf(stderr, "transom: %.*s\n", static_cast<int>(message.size()), message.data());
}

}  // namespace transom::detail
