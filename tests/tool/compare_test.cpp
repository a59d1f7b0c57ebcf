#include "tool/report/compare.hpp"

#include "tool/reports.hpp"

#include <sstream>

namespace transom::report {
namespace {

TEST(Comparisons, ShowWhatChangedAndNothingElse) {
  std::ostringstream out;
  compare(out, {{{"MPI", "old"}, {"Ranks", "2"}}, {ping_pong_series({4, 4, 4})}, {{"A", "1"}}},
          {{{"MPI", "new"}, {"Ranks", "2"}}, {ping_pong_series({2, 4.1, 20, 1})}, {{"B", "2"}}});
  for (const char* part :
       {"MPI: old -> new", "A: 1 -> (none)", "B: (none) -> 2", "2.00x faster", "5.00x slower",
        "64 B: only in the second", "Now: ", "1 faster, 1 slower, 7 with no"}) {
    EXPECT_TRUE(has(out.str(), part));
  }
  EXPECT_EQ(out.str().find("Ranks"), std::string::npos);
  EXPECT_EQ(out.str().find("4.10"), std::string::npos);
}

class Gates : public ::testing::Test {
 protected:
  Gate check(double limit) { return check_slowdown(out, before, after, limit); }

  Report before{{}, {ping_pong_series({4, 4})}};
  Report after = before;
  std::vector<Entry>& changed = after.series[0].cases[1].entries;
  std::ostringstream out;
};

TEST_F(Gates, FailAboveTheLimitAndNameTheFigure) {
  changed[0] = entry("auto", Family::transom, 5);  // still the default route
  EXPECT_EQ(check(1.3), Gate::passed);
  EXPECT_EQ(check(1.2), Gate::slower);
  EXPECT_TRUE(
      has(out.str(), "ping-pong, 2 ranks on one node, 16 B, Transom shared*: 1.25x slower"));
}

TEST_F(Gates, WatchPlainMpiTooButNotFloors) {
  before.series[0].cases[1].entries.push_back(entry("floor", Family::non_mpi, 1));
  changed.push_back(entry("floor", Family::non_mpi, 3));
  EXPECT_EQ(check(1.02), Gate::passed);
  changed[2] = entry("Isend/Irecv", Family::two_sided, 10.5);
  EXPECT_EQ(check(1.02), Gate::slower);
}

TEST_F(Gates, PassADifferenceWithinTheSpread) {
  changed[0] = entry("shared", Family::transom, 4.3, 0.1);
  EXPECT_EQ(check(1.05), Gate::passed);
}

TEST_F(Gates, DoNotCompareRunsUnderDifferentConditions) {
  before.cautions = {"TRANSOM_CHECK is set."};
  EXPECT_EQ(check(2), Gate::unproven);
  after.cautions = before.cautions;
  EXPECT_EQ(check(2), Gate::passed);
}

TEST_F(Gates, DoNotPassWhatTheyCouldNotCheck) {
  changed[0].statistics->disturbed = 10;
  EXPECT_EQ(check(2), Gate::unproven);
  changed[0] = entry("shared", Family::transom, 20, 0.9);
  EXPECT_EQ(check(2), Gate::unproven);
  changed[0] = entry("shared", Family::transom, 5, 0.9);
  EXPECT_EQ(check(2), Gate::unproven);
  changed[0].statistics.reset();
  EXPECT_EQ(check(2), Gate::unproven);
  after.series.clear();
  EXPECT_EQ(check(2), Gate::unproven);
  std::swap(before, after);
  EXPECT_EQ(check(2), Gate::unproven);
  before = after;
  before.partial = "it was stopped";
  EXPECT_EQ(check(2), Gate::unproven);
}

}  // namespace
}  // namespace transom::report
