#include "core/util/quantities.hpp"

#include "core/util/text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <utility>

namespace transom::detail {
namespace {

struct Quantity {
  double number;
  std::string unit;  // in lower case
};

std::optional<Quantity> split(std::string_view text) {
  text = trimmed(text);
  const char* const end = text.data() + text.size();
  double number = 0;
  const auto [unit, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || !std::isfinite(number) || number < 0) return {};
  return Quantity{number, in_lower_case(trimmed({unit, end}))};
}

}  // namespace

std::optional<std::size_t> parse_size(std::string_view text) {
  const auto quantity = split(text);
  if (!quantity) return std::nullopt;
  double bytes = quantity->number;
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    const std::string& unit = quantity->unit;
    if (unit == prefix || unit == prefix + "b" || (unit == prefix + "ib" && !prefix.empty())) {
      constexpr double exact_below = 0x1p53;
      if (bytes >= exact_below || bytes != std::floor(bytes)) break;
      return static_cast<std::size_t>(bytes);
    }
    bytes *= 1024;
  }
  return std::nullopt;
}

std::optional<std::chrono::nanoseconds> parse_duration(
    std::string_view text, std::optional<std::chrono::nanoseconds> bare_unit) {
  using namespace std::chrono_literals;
  using Unit = std::pair<std::string_view, std::chrono::nanoseconds>;
  constexpr std::array<Unit, 9> units{{{"ns", 1ns},
                                       {"us", 1us},
                                       {"\u00b5s", 1us},
                                       {"\u03bcs", 1us},
                                       {"ms", 1ms},
                                       {"s", 1s},
                                       {"sec", 1s},
                                       {"min", 1min},
                                       {"h", 1h}}};
  const auto quantity = split(text);
  if (!quantity) return std::nullopt;
  const auto* const named = std::ranges::find(units, quantity->unit, &Unit::first);
  auto unit = named != units.end() ? std::optional(named->second) : std::nullopt;
  if (quantity->unit.empty()) unit = quantity->number == 0 ? 1ns : bare_unit;
  if (!unit || quantity->number * *unit > std::chrono::years(100)) return std::nullopt;
  return std::chrono::round<std::chrono::nanoseconds>(quantity->number * *unit);
}

}  // namespace transom::detail
