#include "core/util/settings.hpp"

#include "core/util/launcher.hpp"
#include "core/util/quantities.hpp"
#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

namespace transom::detail {
namespace {

void warn_of_unknown_settings() {
  static std::atomic<bool> has_looked = false;
  if (has_looked.exchange(true) || !is_first_process()) return;
  for (const std::string& name : unknown_settings()) {
    warn(concat(name, " is no setting, and is ignored. The settings are ", join(setting_names)));
  }
}

}  // namespace

std::vector<std::string> unknown_settings() {
  // Module systems and CMake set these to describe an installed package.
  constexpr std::array<std::string_view, 4> package_variables{"transom_root", "transom_dir",
                                                              "transom_home", "transom_version"};
  std::vector<std::string> unknown;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string name(text.substr(0, text.find('=')));
    const std::string lower = in_lower_case(name);
    if (lower.starts_with("transom_") && std::ranges::count(setting_names, name) == 0 &&
        std::ranges::count(package_variables, lower) == 0) {
      unknown.push_back(name);
    }
  }
  return unknown;
}

std::optional<std::string> read_text(const char* name) {
  warn_of_unknown_settings();
  const char* const given = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): never written
  const std::string value(trimmed(given != nullptr ? given : ""));
  return value.empty() ? std::nullopt : std::optional(value);
}

std::optional<std::size_t> read_choice(const char* name,
                                       std::span<const std::string_view> choices) {
  const auto given = read_text(name);
  if (!given) return std::nullopt;
  const auto found = std::ranges::find(choices, in_lower_case(*given));
  if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  throw InvalidArgument(concat(name, " is \"", *given, "\". Set it to one of: ", join(choices)));
}

std::optional<bool> read_switch(const char* name) {
  constexpr std::array<std::string_view, 9> choices{"auto", "on",    "off", "1", "0",
                                                    "true", "false", "yes", "no"};
  const std::size_t index = read_choice(name, choices).value_or(0);
  return index == 0 ? std::nullopt : std::optional(index % 2 == 1);
}

std::optional<std::chrono::nanoseconds> read_limit(const char* name) {
  const auto given = read_text(name);
  if (!given || in_lower_case(*given) == "off") return std::nullopt;
  const auto limit = parse_duration(*given, std::chrono::seconds(1));
  if (limit) return limit->count() > 0 ? limit : std::nullopt;
  throw InvalidArgument(concat(name, " is \"", *given,
                               "\". Set it to off, to seconds, or to a time in ms, s, min or h"));
}

}  // namespace transom::detail
