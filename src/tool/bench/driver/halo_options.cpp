#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "tool/bench/device/device.hpp"
#include "tool/bench/driver/plan.hpp"
#include "tool/bench/steps/halo_problem.hpp"

#include <algorithm>
#include <set>

namespace transom::bench {
namespace {

using detail::concat;
using detail::extents_text;

/// Reads "64x64x32" or "64^3".
std::vector<std::size_t> parse_extents(std::string_view flag, const std::string& given) {
  std::string_view rest = given;
  const auto skip = [&](std::string_view token) {
    const bool is_next = rest.starts_with(token);
    if (is_next) rest.remove_prefix(token.size());
    return is_next;
  };
  const auto skip_spaces = [&] {
    rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
  };
  const auto number = [&] {  // Returns 0 unless 1 to 9 digits follow, of which the first is not 0.
    const std::string digits(rest.substr(0, rest.find_first_not_of("0123456789")));
    return digits.size() <= 9 && skip(digits) && digits >= "1" ? std::stoul(digits) : 0;
  };
  std::vector<std::size_t> extents;
  do {
    skip_spaces();
    extents.push_back(number());
    const bool is_power = extents.size() == 1 && skip("^");
    if (is_power) extents = std::vector(std::min<std::size_t>(number(), 5), extents.at(0));
    skip_spaces();
    if (is_power) break;
  } while (skip("x") || skip("X") || skip("*") || skip("\u00d7"));
  if (rest.empty() && !extents.empty() && extents.size() <= 4 && std::ranges::min(extents) > 0)
    return extents;
  throw InvalidArgument(concat(flag, " \"", given,
                               "\" is not 1 to 4 numbers above 0. Write them as 64x64x32 or 64^3"));
}

StepCase halo_case(const HaloShape& shape, bool on_device) {
  if (!shape.split.empty() && shape.split.size() != shape.interior.size()) {
    throw InvalidArgument(concat("--split ", extents_text(shape.split), " and the grid ",
                                 extents_text(shape.interior), " differ in their number of axes"));
  }
  if (shape.width > std::ranges::min(shape.interior)) {
    throw InvalidArgument(
        concat("--width ", shape.width, " is beyond the grid ", extents_text(shape.interior)));
  }
  std::vector<std::size_t> padded = shape.interior;
  for (std::size_t& extent : padded) extent += 2 * shape.width;
  constexpr std::size_t margin = 64;  // The sizes of the message buffers must not overflow either.
  const auto bytes = detail::checked_product(padded, shape.fields * sizeof(Word) * margin);
  if (!bytes)
    throw InvalidArgument(concat("--grid ", extents_text(shape.interior), " is too large"));
  const auto label = [shape](int ranks) {
    const detail::GridDescriptor grid = grid_for(shape, ranks);
    std::vector<std::size_t> split;
    for (std::size_t i = 0; i < grid.dimensions; ++i)
      split.push_back(static_cast<std::size_t>(grid.axes[i].ranks));
    return StepCase::Label{extents_text(shape.interior), concat("split ", extents_text(split))};
  };
  return {*bytes / margin, label, [=](Fixture& fixture) {
            return on_device ? make_device_halo(fixture, shape) : make_host_halo(fixture, shape);
          }};
}

}  // namespace

StepPattern halo_step(const Options& options) {
  HaloShape shape{.interior = {}, .split = {}, .width = options.width, .fields = options.fields};
  if (!options.split.empty()) shape.split = parse_extents("--split", options.split);
  StepPattern pattern{
      "halo",
      concat("a periodic exchange with corners, of width ", shape.width, ", for ", shape.fields,
             shape.fields == 1 ? " field" : " fields", " of 8-byte cells"),
      {}};
  std::set<std::vector<std::size_t>> seen;
  for (const std::string& text : options.grids) {
    shape.interior = parse_extents("--grid", text);
    if (options.grids.size() > 1 && shape.interior.size() == 1 &&
        text.find('^') == std::string::npos) {
      throw InvalidArgument(concat("--grid ", detail::join(options.grids),
                                   " lists several grids, of which \"", text,
                                   "\" has one axis. Write one grid as 16x16x16, and a line of "
                                   "cells among others as 16^1"));
    }
    if (!seen.insert(shape.interior).second) continue;
    pattern.cases.push_back(halo_case(shape, options.is_on_device()));
  }
  for (const std::size_t edge : {8U, 16U, 32U, 64U, 128U}) {
    const std::size_t axes = shape.split.empty() ? 3 : shape.split.size();
    shape.interior.assign(axes, axes == 4 ? edge / 4 : edge);
    if (!options.grids.empty() || (shape.interior[0] < shape.width && edge != 128)) continue;
    pattern.cases.push_back(halo_case(shape, options.is_on_device()));
  }
  std::ranges::stable_sort(pattern.cases, {}, &StepCase::bytes);
  return pattern;
}

StepPattern halo_in_area_step() {
  const HaloShape shape{
      .interior = {64, 64, 64}, .split = {}, .width = 1, .fields = 1, .in_area = true};
  return {"halo-in-area",
          "that halo at 64^3, on a field that is allocated from the area",
          {halo_case(shape, false)},
          false};
}

void check_split(const Options& options, int ranks) {
  if (options.split.empty()) return;
  const auto split = parse_extents("--split", options.split);
  if (detail::checked_product(split) == static_cast<std::size_t>(ranks)) return;
  throw InvalidArgument(
      concat("--split ", extents_text(split), " does not make the job's ", ranks, " ranks"));
}

}  // namespace transom::bench
