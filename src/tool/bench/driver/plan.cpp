#include "tool/bench/driver/plan.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/quantities.hpp"
#include "core/util/text.hpp"
#include "tool/bench/device/device.hpp"
#include "tool/bench/patterns/patterns.hpp"
#include "tool/bench/steps/steps.hpp"
#include "tool/report/document.hpp"

#include <transom/error.hpp>

#include <algorithm>

namespace transom::bench {
namespace {

using detail::concat;

constexpr std::size_t largest_size = 1024 * detail::mib;  // The baselines' counts are `int`.

std::vector<Pattern> all_patterns() {
  std::vector all{permute_pattern(),     permute_exposed_pattern(),
                  ping_pong_pattern(),   wavefront_pattern(),
                  put_latency_pattern(), get_latency_pattern(),
                  strided_pattern(),     bandwidth_pattern(),
                  copy_pattern(),        rate_pattern(),
                  rate_select_pattern(), face_pattern(),
                  fetch_add_pattern(),   compare_exchange_pattern(),
                  accumulate_pattern(),  accumulate_patch_pattern(),
                  busy_pattern(),        busy_put_pattern(),
                  hand_over_pattern(),   checked_pattern(),
                  fence_pattern(),       all_reduce_pattern(),
                  mailbox_pattern()};
  std::ranges::move(table_patterns(), std::back_inserter(all));
  all.push_back(allocate_pattern());
  return all;
}

std::vector<StepPattern> all_steps(const Options& options, const std::vector<std::size_t>& sizes) {
  if (options.is_on_device()) return {halo_step(options)};
  std::vector all{halo_step(options), halo_in_area_step()};
  std::ranges::move(mesh_steps(sizes), std::back_inserter(all));
  all.insert(all.end(), {pencils_step(sizes), transpose_step(sizes), updates_step(sizes)});
  return all;
}

std::size_t parse_size(std::string_view flag, const std::string& given) {
  const auto bytes = detail::parse_size(given);
  if (!bytes || *bytes == 0) {
    throw InvalidArgument(concat(flag, " \"", given, "\" is not a size. Write a number of bytes ",
                                 "above 0, with or without a unit: 8, 64k, 1.5MiB"));
  }
  return *bytes;
}

std::vector<Size> chosen_sizes(const Pattern& pattern, const std::vector<std::size_t>& requested) {
  if (requested.empty()) return pattern.sizes;
  std::vector<Size> sizes;
  for (const std::size_t bytes : requested) {
    const std::size_t before = sizes.size();
    std::ranges::copy_if(pattern.sizes, std::back_inserter(sizes),
                         [&](const Size& size) { return size.bytes == bytes; });
    if (sizes.size() == before && pattern.any_size) sizes.push_back({.bytes = bytes});
  }
  return sizes;
}

std::vector<std::string_view> pattern_names(const Options& options, const Plan& all) {
  std::vector<std::string_view> names;
  std::ranges::transform(all.steps, std::back_inserter(names), &StepPattern::name);
  std::ranges::transform(all.patterns, std::back_inserter(names), &Pattern::name);
  if (!options.is_on_device()) names.emplace_back(footprint_name);
  return names;
}

void check_names(const Options& options, const std::vector<std::string_view>& known) {
  for (const std::string& name : options.patterns) {
    if (std::ranges::count(known, name) > 0) continue;
    throw InvalidArgument(concat("there is no ", options.local ? "local " : "", "pattern \"", name,
                                 "\". Choose from: ", detail::join(known)));
  }
}

}  // namespace

std::size_t Plan::cases(std::size_t pairs, std::size_t step_groups) const noexcept {
  std::size_t count = footprint ? 1 : 0;
  for (const StepPattern& pattern : steps) count += pattern.cases.size() * step_groups;
  for (const Pattern& pattern : patterns)
    count += pattern.sizes.size() * (pattern.all_ranks ? 1 : pairs);
  return count;
}

Plan make_plan(const Options& options) {
  if ((options.gates || options.cuda_aware || options.device_pointers) && !options.is_on_device()) {
    throw InvalidArgument("--gates, --cuda-aware and --device-pointers need --memory device");
  }
  std::vector<std::size_t> sizes;
  for (const std::string& text : options.sizes) {
    sizes.push_back(parse_size("--size", text));
    if (sizes.back() % 8 != 0 || sizes.back() > largest_size) {
      throw InvalidArgument(concat("--size ", text, " is not a multiple of 8 bytes of at most ",
                                   detail::bytes_text(largest_size)));
    }
  }
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  const std::size_t max_bytes =
      options.max_size.empty() ? SIZE_MAX : parse_size("--max-size", options.max_size);

  Plan plan{all_steps(options, sizes), options.is_on_device() ? device_patterns() : all_patterns()};
  check_names(options, pattern_names(options, plan));
  if (!sizes.empty() && options.grids.empty() && std::ranges::count(options.patterns, "halo") > 0) {
    throw InvalidArgument("--size does not apply to the halo. Give its size with --grid");
  }
  // If `--pattern` is not given, the other options decide which patterns run.
  const auto is_wanted = [&](std::string_view name, bool by_default) {
    if (options.has_own_halo && name == "halo") return true;
    if (options.patterns.empty()) return by_default && !options.has_own_halo;
    return std::ranges::count(options.patterns, name) > 0;
  };
  plan.footprint =
      !options.is_on_device() && is_wanted(footprint_name, sizes.empty() && !options.compute);
  for (StepPattern& pattern : plan.steps) {
    std::erase_if(pattern.cases, [&](const StepCase& size) {
      return size.bytes > max_bytes ||
             !is_wanted(pattern.name,
                        pattern.by_default && (sizes.empty() || pattern.name != "halo"));
    });
  }
  for (Pattern& pattern : plan.patterns) {
    pattern.sizes = chosen_sizes(pattern, sizes);
    std::erase_if(pattern.sizes, [&](const Size& size) {
      return size.bytes > max_bytes ||
             !is_wanted(pattern.name, pattern.by_default && !options.compute);
    });
  }
  std::erase_if(plan.steps, [](const StepPattern& pattern) { return pattern.cases.empty(); });
  std::erase_if(plan.patterns, [](const Pattern& pattern) { return pattern.sizes.empty(); });
  if (plan.cases(1, 1) == 0) {
    throw InvalidArgument("none of the chosen patterns runs at the chosen sizes. Drop a filter");
  }
  if (plan.cases(2, 3) > report::most_cases) {
    throw InvalidArgument(concat("these sizes make more cases than the ", report::most_cases,
                                 " that a report holds"));
  }
  return plan;
}

std::vector<LocalPattern> make_local_plan(const Options& options) {
  std::vector<LocalPattern> patterns{pool_pattern(), transpose_pattern(), box_pattern()};
  check_names(options, {"pool", "transpose", "box"});
  std::erase_if(patterns, [&](const LocalPattern& pattern) {
    return !options.patterns.empty() && std::ranges::count(options.patterns, pattern.name) == 0;
  });
  return patterns;
}

std::string describe_patterns() {
  std::string text;
  const auto add = [&](std::string_view name, std::string_view description) {
    text += concat("  ", name, std::string(18 - name.size(), ' '), description, "\n");
  };
  for (const StepPattern& pattern : all_steps({}, {})) add(pattern.name, pattern.description);
  for (const Pattern& pattern : all_patterns()) add(pattern.name, pattern.description);
  add(footprint_name, footprint_description);
  return text;
}

}  // namespace transom::bench
