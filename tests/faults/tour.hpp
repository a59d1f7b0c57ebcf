/// \file
/// A program that uses every part of the library, and checks all data that it is given.
#pragma once

#include <transom/mpi.hpp>

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <ranges>
#include <vector>

namespace transom::test {

inline void require(bool holds, const char* what, int line = __builtin_LINE()) {
  if (!holds) std::fprintf(stderr, "FAILED in line %d: %s\n", line, what);
}

/// Requires that `values` count up from `first`.
template <class Range>
void require_counting(const Range& values, int first, int line = __builtin_LINE()) {
  const auto* value = std::ranges::data(values);
  const auto* const end = value + std::ranges::size(values);
  while (value != end && *value == first++) ++value;
  require(value == end, "wrong data", line);
}

inline std::vector<int> count_from(int first, std::size_t count) {
  std::vector<int> values(count);
  std::iota(values.data(), values.data() + count, first);
  return values;
}

void tour_local_areas();
void tour_route(const WindowAreaOptions& options);
void tour_devices();
/// What the simulator holds, once everything has gone.
void require_no_device_leaks(bool is_excused);

}  // namespace transom::test
