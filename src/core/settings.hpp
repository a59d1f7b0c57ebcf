#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace transom::detail {

/// The environment variable `name`, without surrounding spaces. Nothing if it is unset or blank.
[[nodiscard]] std::optional<std::string> read_text(const char* name);

/// Which of `choices` the environment variable `name` holds, regardless of case and surrounding
/// spaces. Nothing if it is unset or blank. Throws InvalidArgument, listing them, if it is another.
[[nodiscard]] std::optional<std::size_t> read_choice(const char* name,
                                                     std::span<const std::string_view> choices);

}  // namespace transom::detail
