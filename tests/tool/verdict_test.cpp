#include "tool/report/verdict.hpp"

#include "tool/reports.hpp"

namespace transom::report {
namespace {

TEST(Verdicts, SayWhoWinsFromWhichSizeAndByHowMuch) {
  EXPECT_EQ(verdict(ping_pong_series({20, 12.5, 9.5, 5, 4})),
            "Up to 16 B: keep two-sided, which wins by 1.25x to 2.00x over Transom. At 32 B: no "
            "clear difference between Transom and two-sided MPI. From 64 B up: Transom wins by "
            "2.00x to 2.50x over the best plain MPI.");
}

TEST(Verdicts, CallNoiseNeitherAWinNorADraw) {
  EXPECT_EQ(verdict(ping_pong_series({8}, 0.3)), "At 8 B: too noisy to tell.");
  EXPECT_TRUE(has(verdict(ping_pong_series({9}, 0.11)), "no clear difference"));
  EXPECT_TRUE(has(verdict(ping_pong_series({8})), "Transom wins by 1.25x"));
}

TEST(Verdicts, AreWithheldIfMostSamplesOfTransomOrOfAnyBaselineWereDisturbed) {
  for (const std::size_t index : {0U, 1U, 2U}) {
    Series series = ping_pong_series({37});
    series.cases[0].entries[index].statistics->disturbed = 9;
    EXPECT_TRUE(has(verdict(series), "keep two-sided, which wins by 3.70x"));
    series.cases[0].entries[index].statistics->disturbed = 10;
    EXPECT_EQ(verdict(series), "At 8 B: too noisy to tell.");
  }
}

TEST(Verdicts, TakeAHigherRateAsBetter) {
  Series series = ping_pong_series({100}, -0.01);
  series.unit = "GB/s";
  EXPECT_TRUE(has(verdict(series), "Transom wins by 2.00x"));
}

TEST(Verdicts, CompareWithTheFastestPlainMpiOfEitherKind) {
  Series series = ping_pong_series({2, 4, 4});
  for (Case& one : series.cases) one.entries.push_back(entry("put+fence", Family::one_sided, 4));
  series.cases[2].entries.back() = entry("put+fence", Family::one_sided, 1);
  EXPECT_EQ(verdict(series),
            "At 8 B: Transom wins by 2.00x over the best plain MPI. At 16 B: no clear difference "
            "between Transom and one-sided MPI. At 32 B: plain one-sided MPI wins by 4.00x over "
            "Transom.");
}

TEST(Verdicts, KeepTwoSidedIfOneSidedIsNotClearlyFaster) {
  Series series = ping_pong_series({20});
  series.cases[0].entries.push_back(entry("put+fence", Family::one_sided, 9.9));
  EXPECT_EQ(verdict(series), "At 8 B: keep two-sided, which wins by 2.00x over Transom.");
}

TEST(Verdicts, LetNoNoisyBaselineHideAClearLoss) {
  Series series = ping_pong_series({15});
  series.cases[0].entries.push_back(entry("put+fence", Family::one_sided, 9, 0.9));
  EXPECT_EQ(verdict(series), "At 8 B: keep two-sided, which wins by 1.50x over Transom.");
}

TEST(Verdicts, AdviseARouteOnlyIfItClearlyBeatsTheDefaultAndPlainMpi) {
  const auto advice = [](double by_default, double by_message) {
    Series series = ping_pong_series({by_default}, 0.001);
    series.cases[0].entries.push_back(entry("message", Family::other_route, by_message, 0.001));
    return verdict(series);
  };
  EXPECT_TRUE(has(advice(20, 5), "2.00x over Transom; TRANSOM_ROUTE=message is faster than both"));
  EXPECT_EQ(advice(9.14, 9.05), "At 8 B: no clear difference between Transom and two-sided MPI.");
  EXPECT_EQ(advice(20, 9.5), "At 8 B: keep two-sided, which wins by 2.00x over Transom.");
}

TEST(Verdicts, NameNoWinnerAgainstAFloor) {
  Series series = ping_pong_series({1});
  series.cases[0].entries = {entry("shared", Family::transom, 5),
                             entry("floor", Family::non_mpi, 4)};
  EXPECT_EQ(verdict(series), "At 8 B: Transom runs at 0.800x the speed of \"floor\".");
  series.cases[0].entries[1].statistics->disturbed = 12;
  EXPECT_EQ(verdict(series), "At 8 B: too noisy to tell.");
}

TEST(Verdicts, NeedThreeSamples) {
  Series series = ping_pong_series({1});
  series.cases[0].entries[0].statistics->samples = 2;
  EXPECT_EQ(verdict(series), "At 8 B: too few samples to tell.");
}

TEST(Verdicts, NeedTwoSides) {
  Series series = ping_pong_series({1});
  series.cases[0].entries[0].statistics.reset();
  EXPECT_EQ(verdict(series), "At 8 B: nothing to compare.");
}

}  // namespace
}  // namespace transom::report
