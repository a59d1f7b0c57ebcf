#include "support/matchers.hpp"
#include "tool/report/document.hpp"
#include "tool/report/formats.hpp"
#include "tool/report/verdict.hpp"
#include "tool/reports.hpp"

#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>

namespace transom::report {
namespace {

class StoredRuns : public ::testing::Test {
 protected:
  ~StoredRuns() override { std::filesystem::remove(path); }

  Report load_text(const std::string& text) {
    std::ofstream(path, std::ios::binary) << text;
    return load(path);
  }

  const std::string path = ::testing::TempDir() + "run " + std::to_string(getpid()) + ".json";
  const Json stored = Json::parse(std::ifstream(STORED_RUN));
};

TEST_F(StoredRuns, OfFormatOneOpenWhole) {
  const Report report = load(STORED_RUN);
  ASSERT_EQ(report.series.size(), 2U);
  EXPECT_EQ(value_in(report.environment, "Hosts"), "n1, n2");
  EXPECT_EQ(value_in(report.environment, "Binding"), "rank 0 on 0; rank 1 on 0-1");
  const Statistics step = report.series[0].cases.at(0).find("message")->statistics.value();
  EXPECT_EQ(step.median, 20.5);
  EXPECT_EQ(step.p99, 31);
  EXPECT_EQ(step.overlap, 0.25);
  EXPECT_EQ(report.series[0].cases[0].find("put+fence")->skipped, "no window");
  EXPECT_EQ(verdict(report.series[1]), "At 8 B: keep two-sided, which wins by 1.20x over Transom.");
  EXPECT_TRUE(has(report.memory, "holds 2 MiB, and 20000 buffers of 4 KiB take 11 windows"));
  EXPECT_TRUE(has(report.memory, "shrank by 4 KiB"));
  EXPECT_EQ(report.partial, "halo was stuck");
}

TEST_F(StoredRuns, OfHundredsOfThousandsOfRanksOpen) {
  std::string ranks = R"({"rank": 0, "processors": "[{,:"})";
  for (int rank = 1; rank < 200'000; ++rank) ranks += R"(,{"rank":1,"processors":"1"})";
  std::string text = stored.dump();
  const std::string first = R"({"rank":0,"processors":"0"})";
  text.replace(text.find(first), first.size(), ranks);
  EXPECT_TRUE(has(value_in(load_text(text).environment, "Binding"), "and 199984 more"));
}

TEST_F(StoredRuns, BeyondALimitAreRefused) {
  const auto repeated = [](const std::string& part, std::size_t count) {
    std::string text;
    for (std::size_t i = 0; i < count; ++i) text += part;
    return text;
  };
  EXPECT_ERROR(InvalidArgument, load("/dev/zero"), "larger than 32 MiB");
  EXPECT_ERROR(InvalidArgument, load_text(repeated("[", 500'000) + repeated("]", 500'000)),
               "32 levels");
  EXPECT_ERROR(InvalidArgument, load_text(R"(["\\\"",)" + repeated(R"({"a":)", 32)), "32 levels");
  EXPECT_ERROR(InvalidArgument, load_text("[" + repeated("0,", 2'000'000) + "0]"),
               "2000000 values");
  EXPECT_ERROR(InvalidArgument, load_text("{" + repeated(R"("a":0,)", 501) + "}"), "500 keys");
  Json run = stored;
  run["cases"] = Json(most_cases, 0);
  EXPECT_ERROR(InvalidArgument, load_text(run.dump()), "more than 10000 cases");
  run = stored;
  for (int i = 0; i < 64; ++i) run["cases"][0]["routes"][std::to_string(i)] = {{"skipped", ""}};
  EXPECT_ERROR(InvalidArgument, load_text(run.dump()), "ping-pong has more than 64 variants");
  run = stored;
  for (std::size_t i = 1; i < 500; ++i) (run["cases"][i] = stored["cases"][0])["ranks"] = 2 + i;
  EXPECT_ERROR(InvalidArgument, load_text(run.dump()), "more than 500 patterns");
}

TEST_F(StoredRuns, HaveEndlessNamesShortened) {
  Json run = stored;
  run["cases"][0]["pattern"] = std::string(99, 'a') + "\u00e9" + std::string(100'000, 'b');
  EXPECT_EQ(parse_report(run).series.back().pattern, std::string(99, 'a') + "...");
}

TEST_F(StoredRuns, SendNoEscapeSequenceToTheTerminal) {
  Json run = stored;
  run["settings"]["A\x1b"] = "\u009b2J\u00e9";
  EXPECT_EQ(parse_report(run).settings, (Facts{{"A ", "  2J\u00e9"}}));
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
  EXPECT_EQ(to_csv(load_text("\xef\xbb\xbf" + stored.dump() + "\r\n")), to_csv(load(STORED_RUN)));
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
  EXPECT_ERROR(InvalidArgument, with("/cases/0/transom/median", 0), "cannot be used", "median");
  EXPECT_ERROR(InvalidArgument, with("/steps", 5), "is damaged");
}

}  // namespace
}  // namespace transom::report
