#include "core/settings.hpp"

#include "core/text.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <string>

namespace transom::detail {

std::optional<std::string> read_text(const char* name) {
  const char* const given = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): never written
  std::string value = given != nullptr ? given : "";
  constexpr const char* spaces = " \t\r\n";
  value.erase(0, value.find_first_not_of(spaces));
  value.erase(value.find_last_not_of(spaces) + 1);
  return value.empty() ? std::nullopt : std::optional(value);
}

std::optional<std::size_t> read_choice(const char* name,
                                       std::span<const std::string_view> choices) {
  const auto given = read_text(name);
  if (!given) return std::nullopt;
  std::string value = *given;
  std::ranges::transform(value, value.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });

  std::string valid;
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (choices[i] == value) return i;
    valid += concat(i == 0 ? "" : ", ", choices[i]);
  }
  throw InvalidArgument(concat(name, " is \"", *given, "\". Set it to one of: ", valid));
}

}  // namespace transom::detail
