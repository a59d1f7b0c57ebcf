#include "tool/bench/plan.hpp"

#include "core/arithmetic.hpp"
#include "core/text.hpp"
#include "tool/bench/device/device.hpp"
#include "tool/bench/footprint.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <cctype>
#include <charconv>

namespace transom::bench {
namespace {

using detail::concat;

constexpr std::size_t largest_size = 1024 * detail::mib;  // the rivals' counts are `int`

std::vector<Pattern> all_patterns() {
  return {ping_pong_pattern(),  put_latency_pattern(), get_latency_pattern(),
          bandwidth_pattern(),  copy_pattern(),        rate_pattern(),
          face_pattern(),       fetch_add_pattern(),   compare_exchange_pattern(),
          accumulate_pattern(), busy_pattern(),        fence_pattern(),
          allocate_pattern()};
}

/// Reads "8", "64k", "64 KiB" or "1M". Every prefix is a power of 1024.
std::size_t parse_size(std::string_view flag, const std::string& given) {
  std::string text;
  for (const char c : given) {
    if (c != ' ') text += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  std::array<std::size_t, 2> factors{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), factors[0]);
  const std::string_view suffix(end);
  if (suffix.empty() || suffix == "b") factors[1] = 1;
  std::size_t scale = 1;
  for (const std::string prefix : {"k", "m", "g"}) {
    scale *= 1024;
    if (suffix == prefix || suffix == prefix + "b" || suffix == prefix + "ib") factors[1] = scale;
  }
  const auto bytes = detail::checked_product(factors);
  if (error != std::errc() || !bytes || *bytes == 0) {
    throw InvalidArgument(concat(flag, " \"", given,
                                 "\" is not a size. Write a whole number above ",
                                 "0, with or without a unit: 8, 64k, 1MiB"));
  }
  return *bytes;
}

std::vector<Size> chosen_sizes(const Pattern& pattern, const std::vector<std::size_t>& asked) {
  if (asked.empty()) return pattern.sizes;
  std::vector<Size> sizes;
  for (const std::size_t bytes : asked) {
    const std::size_t before = sizes.size();
    std::ranges::copy_if(pattern.sizes, std::back_inserter(sizes),
                         [&](const Size& size) { return size.bytes == bytes; });
    if (sizes.size() == before && pattern.any_size) sizes.push_back({.bytes = bytes});
  }
  return sizes;
}

void check_names(const Options& options, const std::vector<Pattern>& patterns) {
  std::vector<std::string_view> names;
  std::ranges::transform(patterns, std::back_inserter(names), &Pattern::name);
  if (!options.is_on_device()) names.emplace_back(footprint_name);
  for (const std::string& name : options.patterns) {
    if (std::ranges::count(names, name) > 0) continue;
    std::string valid;
    for (const std::string_view one : names) valid += concat(valid.empty() ? "" : ", ", one);
    throw InvalidArgument(concat("there is no pattern \"", name, "\". Choose from: ", valid));
  }
}

}  // namespace

std::size_t Plan::cases() const noexcept {
  std::size_t count = footprint ? 1 : 0;
  for (const Pattern& pattern : patterns) count += pattern.sizes.size();
  return count;
}

Plan make_plan(const Options& options) {
  std::vector<Pattern> patterns = options.is_on_device() ? device_patterns() : all_patterns();
  if ((options.gates || options.cuda_aware || options.device_pointers) && !options.is_on_device()) {
    throw InvalidArgument("--gates, --cuda-aware and --device-pointers need --memory device");
  }
  check_names(options, patterns);
  const auto is_named = [&](std::string_view name) {
    return std::ranges::count(options.patterns, name) > 0;
  };

  std::vector<std::size_t> sizes;
  for (const std::string& text : options.sizes) {
    sizes.push_back(parse_size("--size", text));
    if (sizes.back() % 8 != 0 || sizes.back() > largest_size) {
      throw InvalidArgument(concat("--size ", text, " is not a multiple of 8 bytes of at most ",
                                   detail::bytes_text(largest_size)));
    }
  }
  const std::size_t most =
      options.max_size.empty() ? largest_size : parse_size("--max-size", options.max_size);

  Plan plan;
  plan.footprint = !options.is_on_device() &&
                   (is_named(footprint_name) || (options.patterns.empty() && sizes.empty()));
  for (Pattern& pattern : patterns) {
    if (!options.patterns.empty() && !is_named(pattern.name)) continue;
    pattern.sizes = chosen_sizes(pattern, sizes);
    std::erase_if(pattern.sizes, [&](const Size& size) { return size.bytes > most; });
    if (!pattern.sizes.empty()) plan.patterns.push_back(std::move(pattern));
  }
  if (plan.cases() == 0) {
    throw InvalidArgument("none of the chosen patterns runs at the chosen sizes. Drop a filter");
  }
  return plan;
}

std::string describe_patterns() {
  std::string text;
  const auto add = [&](std::string_view name, std::string_view description) {
    text += concat("  ", name, std::string(18 - name.size(), ' '), description, "\n");
  };
  for (const Pattern& pattern : all_patterns()) add(pattern.name, pattern.description);
  add(footprint_name, footprint_description);
  return text;
}

}  // namespace transom::bench
