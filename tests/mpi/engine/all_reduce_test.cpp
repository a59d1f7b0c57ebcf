#include "support/operations.hpp"
#include "support/world.hpp"

#include <bit>
#include <cmath>
#include <complex>

namespace transom::test {
namespace {

class AllReduce : public WithArea {
 protected:
  template <class T>
  void expect_reduces(Op op) {
    // Negative where T can be, and with the top bit set where it cannot.
    const auto value = [](int from, std::size_t i) {
      const int small = from + static_cast<int>(i % 5);
      return static_cast<T>(small % 2 == 0 ? -3 - small : 6 + small);
    };
    for (const std::size_t count : {1U, 3U, 26U, 27U, 53U}) {
      std::vector<T> values(count);
      std::vector<T> expected(count);
      for (std::size_t i = 0; i < count; ++i) {
        values[i] = value(rank, i);
        expected[i] = value(0, i);
        for (int other = 1; other < size; ++other)
          expected[i] = result_of(op, expected[i], value(other, i));
      }
      dma.all_reduce(values, op);
      EXPECT_EQ(values, expected) << "operation " << static_cast<int>(op);
    }
  }
};

class SmallReductions : public WithArea {};

TEST_F(AllReduce, TakesEveryOperation) {
  for_each_operation([this]<class T>(T, Op op) { expect_reduces<T>(op); });
}

TEST_F(AllReduce, TakesValuesAndViewsOfAnyLayout) {
  const double all = size;
  EXPECT_EQ(dma.all_reduce(rank, Op::max), last);
  EXPECT_EQ(dma.all_reduce(std::complex(1.0, 2.0), Op::sum), std::complex(all, 2 * all));
  std::vector<int> none;
  dma.all_reduce(none, Op::sum);

  std::vector<int> values{1, 2, 3, 4, 5, 6};
  dma.all_reduce(view(values).shape(2, 3).box({0, 1}, {2, 1}), Op::sum);
  EXPECT_EQ(values, (std::vector{1, 2 * size, 3, 4, 5 * size, 6}));

  auto large = counting<std::int64_t>(70'001, rank);
  dma.all_reduce(large, Op::max);
  EXPECT_TRUE(large == counting<std::int64_t>(large.size(), last));
}

// Any other order of these sums rounds differently.
TEST_F(SmallReductions, GiveAllRanksTheSameBitsEveryTime) {
  for (const std::size_t count : {8U, 26U, 100U}) {
    std::vector<double> first;
    for (int late = 0; late < std::min(size, 3); ++late) {
      std::vector<double> values(count);
      std::vector<double> exact(count);
      for (std::size_t i = 0; i < count; ++i) {
        const auto term = [i](int from) {
          return std::exp(from * 37 % 11) / static_cast<double>(i + 3);
        };
        values[i] = term(rank);
        for (int other = 0; other < size; ++other) exact[i] += term(other);
      }
      if (rank == late) dawdle();
      dma.all_reduce(values, Op::sum);
      if (late == 0) first = values;
      EXPECT_EQ(values, first);

      std::uint64_t digest = 0;
      for (std::size_t i = 0; i < count; ++i) {
        EXPECT_NEAR(values[i], exact[i], 1e-13 * exact[i]);
        digest = (digest * 31 + std::bit_cast<std::uint64_t>(values[i])) % 1'000'000'007;
      }
      const auto own = static_cast<std::int64_t>(digest);
      EXPECT_EQ(sum_over_ranks(own), own * size);
    }
  }
}

TEST_F(SmallReductions, ThatDifferThrowOnAllRanks) {
  SKIP_UNLESS(size > 1);
  std::vector<double> values(rank == last ? 20 : 2, 1.0);
  EXPECT_ERROR(InvalidArgument, dma.all_reduce(values, Op::sum), "2 of double by sum", "20 of");
  EXPECT_EQ(values.front(), 1.0);
  EXPECT_ERROR(InvalidArgument, (void)dma.all_reduce(1.0, rank == 0 ? Op::bit_or : Op::max),
               "bit_or", "max");
  EXPECT_ERROR(InvalidArgument,
               rank == 0 ? (void)dma.all_reduce(1, Op::sum) : (void)dma.all_reduce(1.0F, Op::sum),
               "int32_t", "float");
  EXPECT_ERROR(PeerError, rank == 0 ? dma.fence() : dma.all_reduce(values, Op::sum), "fence",
               "all_reduce");
  EXPECT_EQ(dma.all_reduce(1, Op::sum), size);
}

TEST_F(AllReduce, RefusesWhatTheTypeLacks) {
  EXPECT_ERROR(InvalidArgument, (void)dma.all_reduce(1.0, Op::bit_or), "all_reduce", "bitwise");
  EXPECT_ERROR(InvalidArgument, (void)dma.all_reduce(std::complex(1.0), Op::max), "complex");
  const auto words = area.allocate<int>(1);
  if (size > 1) {
    EXPECT_ERROR(InvalidArgument, dma.all_reduce(words.on(next), Op::sum),
                 "this rank's own memory");
  }
}

TEST_F(AllReduce, SharesNoCommunicatorWithTheApplication) {
  int result = 0;
  MPI_Comm_compare(area.comm(), MPI_COMM_WORLD, &result);
  EXPECT_EQ(result, MPI_CONGRUENT);
  int got = -1;
  MPI_Request receive = MPI_REQUEST_NULL;
  MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, area.comm(), &receive);
  std::vector<int> values(1000, 1);
  dma.all_reduce(values, Op::sum);
  MPI_Send(&rank, 1, MPI_INT, next, 0, area.comm());
  dma.wait(receive);
  EXPECT_EQ(got, previous);
  EXPECT_EQ(values, std::vector(1000, size));
}

}  // namespace
}  // namespace transom::test
