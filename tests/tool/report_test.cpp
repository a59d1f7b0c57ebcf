#include "support/matchers.hpp"
#include "tool/report/document.hpp"
#include "tool/report/formats.hpp"
#include "tool/report/verdict.hpp"

#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace transom::report {
namespace {

Entry entry(const char* name, Family family, double median, double spread = 0.01) {
  const double better = median * (1 - spread);
  const double worse = median * (1 + spread);
  return {name, family, Statistics{median, better, worse, better, worse, 9, {}, {}}, {}};
}

/// Returns sizes from 8 B up, at which two-sided MPI takes 10 us and Transom takes `times`.
Series ping_pong_series(std::initializer_list<double> times, double spread = 0.01) {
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

::testing::AssertionResult has(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << '"' << part << "\" is not in:\n" << text;
}

TEST(Verdicts, SayWhoWinsFromWhichSizeAndByHowMuch) {
  EXPECT_EQ(verdict(ping_pong_series({20, 12.5, 9.5, 5, 4})),
            "Up to 16 B: keep two-sided, which wins by 1.25x to 2.00x over Transom. At 32 B: no "
            "clear difference. From 64 B up: Transom wins by 2.00x to 2.50x over the best "
            "two-sided way.");
}

TEST(Verdicts, DoNotCallNoiseAWin) {
  EXPECT_EQ(verdict(ping_pong_series({8}, 0.3)), "At 8 B: no clear difference.");
  EXPECT_TRUE(has(verdict(ping_pong_series({8})), "Transom wins by 1.25x"));
}

TEST(Verdicts, TakeAHigherRateAsBetter) {
  Series series = ping_pong_series({100}, -0.01);
  series.unit = "GB/s";
  EXPECT_TRUE(has(verdict(series), "Transom wins by 2.00x"));
}

TEST(Verdicts, NameABetterRouteOrPlainOneSidedMpi) {
  Series series = ping_pong_series({20, 20});
  series.cases[0].entries.push_back(entry("message", Family::other_route, 5));
  series.cases[1].entries.push_back(entry("put+fence", Family::one_sided, 2));
  EXPECT_TRUE(has(verdict(series), "At 8 B: Transom with TRANSOM_ROUTE=message wins by 2.00x"));
  EXPECT_TRUE(has(verdict(series), "At 16 B: plain one-sided MPI wins by 5.00x"));
}

TEST(Verdicts, NameAWinnerWhereTheDefaultRouteIsNone) {
  Series series = ping_pong_series({9.2, 1});
  series.cases[0].entries.push_back(entry("put+fence", Family::one_sided, 8.5));
  series.cases[1].entries[0] = entry("rma", Family::other_route, 40);
  EXPECT_TRUE(has(verdict(series), "At 8 B: plain one-sided MPI wins by 1.18x"));
  EXPECT_TRUE(has(verdict(series), "At 16 B: keep two-sided, which wins by 4.00x"));
}

TEST(Verdicts, NeedThreeTurns) {
  Series series = ping_pong_series({1});
  series.cases[0].entries[0].statistics->samples = 2;
  EXPECT_EQ(verdict(series), "At 8 B: too few turns to tell.");
}

TEST(Verdicts, NeedTwoSides) {
  Series series = ping_pong_series({1});
  series.cases[0].entries[0].statistics.reset();
  EXPECT_EQ(verdict(series), "At 8 B: nothing to compare.");
}

TEST(Formats, KeepNamesAndLabelsAsText) {
  const std::string name = R"(=1+1,"<script>&)";
  Report report{{{"Hosts", name}, {"MPI", name}}, {ping_pong_series({1, 2})}, name};
  Series& series = report.series[0];
  series.pattern = series.description = series.unit = series.cases[0].label = name;
  series.cases[0].detail = series.cases[0].entries[1].name = name;
  series.cases[1].entries[1] = {name, Family::two_sided, {}, name};

  const std::string html = to_html(report);
  EXPECT_EQ(html.find("<script"), std::string::npos);
  EXPECT_TRUE(has(html, "<dd>=1+1,&#34;&#60;script&#62;&#38;</dd>"));
  const std::string csv = to_csv(report);
  EXPECT_EQ(csv.find("\"=1"), std::string::npos);
  EXPECT_TRUE(has(csv, R"(,"'=1+1,""<script>&",)"));
}

TEST(Formats, OfThePageNeedNoNetworkAndPlotOnALogarithmicScale) {
  const std::string html = to_html({{}, {ping_pong_series({0.1, 1000})}, ""});
  for (const char* outside : {"src=", "href=\"http", "@import", "url("}) {
    EXPECT_EQ(html.find(outside), std::string::npos) << outside;
  }
  const auto height_of = [&](const std::string& mark) {
    const std::size_t end = html.find(") rotate(0.0)\" text-anchor=\"end\">" + mark + "<");
    return std::stod(html.substr(html.rfind(' ', end)));
  };
  EXPECT_NEAR(height_of("1") - height_of("10"), height_of("10") - height_of("100"), 0.2);
  EXPECT_GT(height_of("1"), height_of("10"));
}

TEST(Comparisons, ShowWhatChangedAndNothingElse) {
  std::ostringstream out;
  compare(out, {{{"MPI", "old"}, {"Ranks", "2"}}, {ping_pong_series({4, 4, 4})}, ""},
          {{{"MPI", "new"}, {"Ranks", "2"}}, {ping_pong_series({2, 4.1, 20, 1})}, ""});
  for (const char* part : {"MPI: old -> new", "2.00x faster", "5.00x slower",
                           "64 B: only in the second", "Now: ", "1 faster, 1 slower, 7 with no"}) {
    EXPECT_TRUE(has(out.str(), part));
  }
  EXPECT_EQ(out.str().find("Ranks"), std::string::npos);
  EXPECT_EQ(out.str().find("4.10"), std::string::npos);
}

class StoredRuns : public ::testing::Test {
 protected:
  ~StoredRuns() override { std::filesystem::remove(path); }

  Json load_text(const std::string& text) {
    std::ofstream(path, std::ios::binary) << text;
    return load(path);
  }

  const std::string path = ::testing::TempDir() + "run " + std::to_string(getpid()) + ".json";
  const Json stored = load(STORED_RUN);
};

TEST_F(StoredRuns, OfFormatOneOpenWhole) {
  const Report report = parse_report(stored);
  ASSERT_EQ(report.series.size(), 2U);
  EXPECT_EQ(report.environment_value("Hosts"), "n1, n2");
  EXPECT_EQ(report.environment_value("Binding"), "rank 0 on 0; rank 1 on 0-1");
  const Statistics step = report.series[0].cases.at(0).find("message")->statistics.value();
  EXPECT_EQ(step.median, 20.5);
  EXPECT_EQ(step.p99, 31);
  EXPECT_EQ(step.overlap, 0.25);
  EXPECT_EQ(report.series[0].cases[0].find("put+fence")->skipped, "no window");
  EXPECT_EQ(verdict(report.series[1]), "At 8 B: keep two-sided, which wins by 1.20x over Transom.");
}

TEST_F(StoredRuns, AreNotJudgedAgainstAVariantOfTransom) {
  Json run = stored;
  run["local"] = Json::parse(R"([{"pattern": "pool", "unit": "ns", "ranks": 0,
    "transom": {"median": 10, "best": 10, "worst": 10, "turns": 5},
    "rivals": {"malloc": {"median": 30, "best": 30, "worst": 30, "turns": 5},
               "lighter": {"median": 5, "best": 5, "worst": 5, "turns": 5, "family": "variant"}}}])");
  EXPECT_EQ(verdict(parse_report(run).series.back()), "Transom wins by 3.00x over malloc.");
}

TEST_F(StoredRuns, OpenAsEditorsSaveThem) {
  EXPECT_EQ(load_text("\xef\xbb\xbf" + stored.dump() + "\r\n"), stored);
}

TEST_F(StoredRuns, ThatCannotBeReadSayWhy) {
  EXPECT_ERROR(InvalidArgument, load(path), path, "No such file");
  EXPECT_ERROR(InvalidArgument, load(::testing::TempDir()), "directory");
  EXPECT_ERROR(InvalidArgument, load_text(""), "is empty");
  EXPECT_ERROR(InvalidArgument, load_text("pattern,ranks\n"), "is not JSON");
  EXPECT_ERROR(InvalidArgument, load_text("\xff\xfe{"), "UTF-16");
  EXPECT_ERROR(InvalidArgument, load_text("[1]"), "does not hold Transom's");
  EXPECT_ERROR(InvalidArgument, load_text(R"({"format": 3})"), "does not hold Transom's");
  const std::string whole = stored.dump();
  for (std::size_t bytes = 1; bytes < whole.size(); ++bytes) {
    EXPECT_ERROR(InvalidArgument, load_text(whole.substr(0, bytes)), "is cut off") << bytes;
  }
  const auto with = [&](const char* where, const Json& value) {
    Json changed = stored;
    changed[Json::json_pointer(where)] = value;
    return load_text(changed.dump());
  };
  EXPECT_ERROR(InvalidArgument, with("/format_version", 2), "version 2", "newer");
  EXPECT_ERROR(InvalidArgument, with("/cases/0/transom/median", "fast"), "is damaged");
  EXPECT_ERROR(InvalidArgument, with("/cases/0/transom/median", 0), "is damaged", "median");
  EXPECT_ERROR(InvalidArgument, with("/steps", 5), "is damaged");
}

}  // namespace
}  // namespace transom::report
