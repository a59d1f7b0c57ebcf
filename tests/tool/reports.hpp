/// \file
/// Made-up results, for the tests of verdicts and formats.
#pragma once

#include "tool/report/report.hpp"

#include <gtest/gtest.h>

namespace transom::report {

inline Entry entry(const char* name, Family family, double median, double spread = 0.01) {
  const double better = median * (1 - spread);
  const double worse = median * (1 + spread);
  return {name, family, Statistics{median, better, worse, better, worse, 9, {}, {}}, {}};
}

/// Returns sizes from 8 B up, at which two-sided MPI takes 10 us and Transom takes `times`.
inline Series ping_pong_series(std::initializer_list<double> times, double spread = 0.01) {
  Series series{"ping-pong", "", "us", 2, 1, {}};
  for (std::size_t bytes = 8; const double time : times) {
    series.cases.push_back(
        {std::to_string(bytes) + " B",
         "",
         bytes,
         {entry("shared", Family::transom, time, spread), entry("slow", Family::two_sided, 50),
          entry("Isend/Irecv", Family::two_sided, 10)}});
    bytes *= 2;
  }
  return series;
}

inline ::testing::AssertionResult has(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << '"' << part << "\" is not in:\n" << text;
}

}  // namespace transom::report
