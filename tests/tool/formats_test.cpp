#include "tool/report/formats.hpp"

#include "tool/report/summary.hpp"
#include "tool/reports.hpp"

#include <sstream>

namespace transom::report {
namespace {

/// Returns a pattern that Transom wins by 2x at each of these sizes.
Series won_at(const char* pattern, std::initializer_list<std::size_t> sizes) {
  Series series{pattern, "", "us", 2, 1, {}};
  for (const std::size_t bytes : sizes) {
    series.cases.push_back(ping_pong_series({5}).cases[0]);
    series.cases.back().bytes = bytes;
    series.cases.back().label = bytes == 0 ? "-" : std::to_string(bytes);
  }
  return series;
}

std::string summary_text(const Report& report, bool in_colour = false) {
  std::ostringstream out;
  print_summary(out, report, in_colour);
  return out.str();
}

TEST(Summaries, OpenWithOneSentenceAndOneGrid) {
  Report report{{{"MPI", "An MPI"}},
                {ping_pong_series({20, 10, 2.5}), won_at("fence", {0}), won_at("halo", {32, 4096})},
                {{"UCX_TLS", "tcp"}}};
  report.series[2].nodes = 2;
  EXPECT_EQ(summary_text(report),
            R"(Of 6 comparisons, Transom wins 4 (typically by 2.0x), two-sided MPI wins 1 (by
2.0x), and 1 shows no clear difference.

2 ranks on 2 nodes
              0 B-
               8 B     16 B     32 B    4 KiB
halo                          T 2.0x   T 2.0x

2 ranks on one node
              0 B-
               8 B     16 B     32 B    4 KiB
ping-pong  M2 2.0x        =   T 4.0x
fence       T 2.0x

T: Transom wins   M2: two-sided MPI wins   =: no clear difference
Each cell compares Transom's default route with the fastest plain MPI.

MPI:           An MPI
Settings:      UCX_TLS=tcp
)");
  EXPECT_TRUE(has(summary_text(report, true), "48;5;25m  T 4.0x\x1b[0m"));
  const std::string page = to_html(report);
  EXPECT_TRUE(has(page, "<body>\n<h1>Of 6 comparisons, Transom wins 4 "));
  EXPECT_TRUE(has(page, "</h1>\n<div class=\"wide\"><table class=\"grid\">"));
  EXPECT_TRUE(has(page, "<small>8 B</small>two-sided <b>2.0x</b>"));
  EXPECT_TRUE(has(page, "<dt>UCX_TLS</dt><dd>tcp</dd>"));
}

TEST(Summaries, PutNearSizesInOneColumnButLoseNoCase) {
  const Report report{{}, {won_at("a", {1024, 1024, 65536}), won_at("b", {2048, 16384})}};
  const Summary summary = summarize(report);
  std::vector<std::string> headings;
  for (const Summary::Column& column : summary.columns)
    headings.push_back(heading_of(column)[0] + heading_of(column)[1]);
  EXPECT_EQ(headings, (std::vector<std::string>{"1 KiB", "1 KiB-2 KiB", "16 KiB-64 KiB"}));
  EXPECT_EQ(summary.headline, "Of 5 comparisons, Transom wins 5 (typically by 2.0x).");
}

TEST(Summaries, OfOnePatternNameEachCase) {
  Report report{{}, {won_at("halo", {1440, 1440})}};
  report.series[0].cases[0].label = "8x16";
  report.series[0].cases[1].label = "16x8";
  EXPECT_TRUE(has(summary_text(report), "one node\nhalo, 8x16   T 2.0x\nhalo, 16x8   T 2.0x\n"));
}

TEST(Summaries, SayWhatTheGridCannot) {
  Report report{{}, {ping_pong_series({5, 20}), won_at("copy", {8})}, {}, "the run was stopped"};
  report.series[0].cases[0].entries[0].statistics->disturbed = 10;
  report.series[0].cases[1].entries.push_back(entry("rma", Family::other_route, 1));
  report.series[0].cases[1].entries.push_back({"put", Family::one_sided, {}, "no window"});
  report.series[1].cases[0].entries = {entry("shared", Family::transom, 5),
                                       entry("floor", Family::non_mpi, 4)};
  report.series[1].description = "a put";
  const Summary summary = summarize(report);
  ASSERT_EQ(summary.cautions.size(), 2U);
  EXPECT_EQ(summary.cautions[0], "PARTIAL: the run was stopped.");
  EXPECT_TRUE(has(summary.cautions[1], "In 1 case, ranks kept losing their cores"));
  ASSERT_EQ(summary.notes.size(), 3U);
  EXPECT_EQ(summary.notes[0], "No one-sided MPI was measured with 2 ranks on one node: no window.");
  EXPECT_TRUE(
      has(summary.notes[1], "=rma beats both the default and plain MPI in ping-pong at 16 B"));
  EXPECT_TRUE(
      has(summary.notes[2], "copy, 2 ranks on one node: a put. At 8: Transom runs at 0.800x"));
  EXPECT_TRUE(has(to_csv(report), "\"partial\",,,,,,,,,,,,,,,,\"the run was stopped\""));
}

TEST(Formats, KeepNamesAndLabelsAsText) {
  const std::string name = R"(=1+1,"<script>&)";
  Report report{{{"Hosts", name}, {"MPI", name}},
                {ping_pong_series({1, 2})},
                {{name, name}},
                name,
                {name},
                name};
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
  const std::string html = to_html({{}, {ping_pong_series({0.1, 1000})}});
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

}  // namespace
}  // namespace transom::report
