#include "mpi/transport/owner_sort.hpp"

#include <transom/area/detail/distribution.hpp>

#include <gtest/gtest.h>

#include <map>
#include <vector>

namespace transom::detail {
namespace {

TEST(OwnerSort, KeepsEachRanksEntriesInOrderInBoundedMemory) {
  using Sort = OwnerSort<std::uint32_t, std::uint64_t>;
  for (const unsigned ranks : {1U, 2U, 3U, 5U, 64U, 65U, 4097U, 100'000U}) {
    for (const std::size_t count : {1U, 100U, 70'000U}) {
      const auto owner = [ranks](std::size_t i) {
        return i % 3 == 0 ? ranks - 1 : static_cast<unsigned>(i * 7919 % ranks);
      };
      ByteBuffer scratch;
      std::map<int, std::uint32_t> next;
      std::size_t seen = 0;
      std::size_t wrong = 0;
      Sort(scratch, static_cast<int>(ranks), 0, count)
          .run(
              [&](std::size_t i) {
                return Sort::Entry{owner(i), static_cast<std::uint32_t>(i), ~i};
              },
              [&](int rank, auto indices, auto values) {
                for (std::size_t i = 0; i < indices.size(); ++i, ++seen) {
                  wrong += std::cmp_not_equal(owner(indices[i]), rank) ||
                           values[i] != ~std::size_t{indices[i]} ||
                           std::exchange(next[rank], indices[i] + 1) > indices[i];
                }
              });
      EXPECT_EQ(seen, count) << ranks;
      EXPECT_EQ(wrong, 0U) << ranks;
      EXPECT_LE(scratch.size(), 2 * mib) << ranks;
    }
  }
}

TEST(BlockedAxes, FindTheBlockOfEachEdge) {
  for (const std::size_t cells : {1UL, 5UL, 64UL, 1'000'003UL, (1UL << 62U) + 12'345}) {
    for (const std::size_t blocks : {1U, 2U, 7U, 64U, 1000U}) {
      const BlockedAxis axis(cells, blocks);
      ASSERT_EQ(axis.start(blocks), cells);
      for (std::size_t block = 0; block < std::min(blocks, cells); ++block) {
        for (const std::size_t index : {std::size_t{0}, axis.extent(block) - 1}) {
          const BlockedAxis::Place place = axis.locate(axis.start(block) + index);
          ASSERT_EQ(std::pair(place.block, place.index), std::pair(block, index)) << cells;
        }
      }
    }
  }
}

}  // namespace
}  // namespace transom::detail
