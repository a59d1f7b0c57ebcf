#include "mpi/sync/partial_results.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

namespace transom::detail {
namespace {

double term_of(std::size_t member) { return std::exp(static_cast<double>(member * 37 % 23)) / 3; }

double sum_in_tree(std::size_t first, std::size_t width, std::size_t members) {
  if (width == 1) return term_of(first);
  const double left = sum_in_tree(first, width / 2, members);
  return first + width / 2 < members ? left + sum_in_tree(first + width / 2, width / 2, members)
                                     : left;
}

// The members hear of each other as the leaders of nodes do.
TEST(PartialResults, EndAsTheSumInOneTreeOnEveryMember) {
  for (std::size_t members = 1; members <= 150; members += members < 40 ? 1 : 11) {
    std::vector<PartialResults> all(members);
    for (std::size_t i = 0; i < members; ++i) {
      all[i].reset(members, 1, {DataType::float64, Op::sum});
      all[i].add(i, std::array{std::bit_cast<std::uint64_t>(term_of(i))});
    }
    for (std::size_t step = 0; std::size_t{1} << step < members; ++step) {
      const std::vector<PartialResults> before = all;
      for (std::size_t i = 0; i < members; ++i) {
        ASSERT_LE(before[i].encoded().size(), PartialResults::most_words(step, 1));
        all[(i + (std::size_t{1} << step)) % members].add(before[i].encoded());
      }
    }
    for (const PartialResults& one : all) {
      ASSERT_EQ(std::bit_cast<double>(one.result()[0]),
                sum_in_tree(0, std::bit_ceil(members), members))
          << members << " members";
    }
  }
}

}  // namespace
}  // namespace transom::detail
