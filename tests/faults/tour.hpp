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
  require(std::ranges::all_of(values, [&](auto value) { return value == first++; }), "wrong data",
          line);
}

inline std::vector<int> count_from(int first, std::size_t count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

void tour_local_areas();
void tour_route(const WindowAreaOptions& options);
void tour_devices();
/// What the simulator holds, once everything has gone.
void require_no_device_leaks(bool is_excused);

}  // namespace transom::test
