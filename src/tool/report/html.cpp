#include "core/util/text.hpp"
#include "tool/report/formats.hpp"
#include "tool/report/text.hpp"
#include "tool/report/verdict.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace transom::report {
namespace {

constexpr const char* head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>transom bench</title><link rel="icon" href="data:,">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2128; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin: 2.5rem 0 0; border-top: 1px solid #d0d7de; padding-top: 1rem }
dl { display: grid; grid-template-columns: fit-content(35%) 1fr; gap: .35rem 1.5rem }
dt { font-weight: 600 } dd { margin: 0 } a { color: #0b5cad } small, .about { color: #57606a }
.hang { background: #ffebe9; border-left: 4px solid #cf222e; padding: .6rem 1rem }
.wide { overflow-x: auto } svg { max-width: 100%; height: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .25rem .7rem; text-align: right; vertical-align: top; border-bottom: 1px solid #d0d7de }
th:first-child { text-align: left } .best { background: #e6f4ea } small { display: block; font-weight: 400 }
</style></head><body>
<h1>One-sided or two-sided, here?</h1>
)";

constexpr const char* method =
    R"(<p class="about">Each figure is a median of turns taken in rotation,
and &plusmn; is half the range of their middle half. A win is 10% or more, with those ranges apart.
* marks the route that a program gets by default. A whole step's figures are the slowest rank's.</p>
)";

void write_cell(std::ostream& out, const Series& series, const Case& one, const Entry& entry) {
  if (!entry.statistics) {
    out << "<td>skipped</td>";
    return;
  }
  const Statistics& own = *entry.statistics;
  const bool is_best = std::ranges::none_of(one.entries, [&](const Entry& other) {
    return other.statistics && speedup(series, *other.statistics, own) > 1;
  });
  out << (is_best ? "<td class=\"best\">" : "<td>") << format_number(own.median) << " &plusmn;"
      << std::lround(50 * std::abs(own.worse_quartile - own.better_quartile) / own.median) << '%';
  if (own.p99) out << "<small>p99 " << format_number(*own.p99) << "</small>";
  if (own.overlap) out << "<small>overlap " << std::lround(100 * *own.overlap) << "%</small>";
  out << "</td>";
}

/// Writes a row for each variant that ran, and then the reasons why others were skipped.
void write_table(std::ostream& out, const Series& series) {
  out << "<div class=\"wide\"><table><tr><th>" << escaped(series.unit) << "</th>";
  for (const Case& one : series.cases) {
    out << "<th>" << escaped(one.label) << "<small>" << escaped(one.detail) << "</small></th>";
  }
  out << "</tr>\n";
  for (const Entry* variant : series.variants()) {
    out << "<tr><th>" << escaped(title_of(variant->name, variant->family)) << "</th>";
    for (const Case& one : series.cases) {
      const Entry* const entry = one.find(variant->name);
      write_cell(out, series, one, entry != nullptr ? *entry : Entry{});
    }
    out << "</tr>\n";
  }
  out << "</table></div>\n";

  std::vector<std::string> notes;
  for (const Case& one : series.cases) {
    for (const Entry& entry : one.entries) {
      const std::string note =
          detail::concat(title_of(entry.name, entry.family), " was skipped: ", entry.skipped);
      if (!entry.statistics && std::ranges::count(notes, note) == 0) notes.push_back(note);
    }
  }
  for (const std::string& note : notes) out << "<small>" << escaped(note) << "</small>\n";
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    const bool is_markup = c == '<' || c == '>' || c == '&' || c == '"' || c == '\'';
    safe += is_markup ? detail::concat("&#", int{c}, ";") : std::string(1, c);
  }
  return safe;
}

std::string to_html(const Report& report) {
  std::ostringstream out;
  out << head << "<dl>\n";
  for (const auto& [name, text] : report.environment) {
    out << "<dt>" << escaped(name) << "</dt><dd>" << escaped(text) << "</dd>\n";
  }
  out << "</dl>\n";
  if (!report.hang.empty()) out << "<p class=\"hang\">Hung: " << escaped(report.hang) << ".</p>\n";
  out << "<h2>Verdicts</h2>\n" << method << "<dl>\n";
  for (std::size_t number = 0; const Series& series : report.series) {
    out << "<dt><a href=\"#s" << number++ << "\">" << escaped(title_of(series)) << "</a></dt><dd>"
        << escaped(verdict(series)) << "</dd>\n";
  }
  out << "</dl>\n";
  for (std::size_t number = 0; const Series& series : report.series) {
    out << "<h2 id=\"s" << number++ << "\">" << escaped(title_of(series))
        << "</h2>\n<p class=\"about\">" << escaped(series.description) << "</p>\n<p>"
        << escaped(verdict(series)) << "</p>\n"
        << to_svg(series);
    write_table(out, series);
  }
  out << "</body></html>\n";
  return out.str();
}

}  // namespace transom::report
