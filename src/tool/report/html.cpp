#include "core/util/text.hpp"
#include "tool/report/formats.hpp"
#include "tool/report/summary.hpp"
#include "tool/report/text.hpp"

#include <algorithm>
#include <sstream>

namespace transom::report {
namespace {

using detail::concat;

constexpr const char* head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>transom bench</title><link rel="icon" href="data:,">
<style>
:root { color-scheme: light dark; --ink: #1c2128; --paper: #fff; --faint: #57606a; --rule: #d0d7de;
        --link: #0b5cad; --blue: #b3d7ff; --orange: #ffce8a; --pink: #f3c1e6; --grey: #e6e9ed }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6edf3; --paper: #12161c; --faint: #a3adb8; --rule: #39414b;
          --link: #7db8ff; --blue: #17497e; --orange: #7d4700; --pink: #6f2a5e; --grey: #2b323b }
}
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
       max-width: 62rem; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.3rem; line-height: 1.35; margin: 0 0 1rem }
h2 { font-size: 1.15rem; margin: 2.5rem 0 .5rem; border-top: 1px solid var(--rule); padding-top: 1rem }
dl { display: grid; grid-template-columns: fit-content(40%) 1fr; gap: .35rem 1.5rem }
dt { font-weight: 600 } dd { margin: 0 } a { color: var(--link) } small, .about { color: var(--faint) }
.caution { border-left: 4px solid #cf222e; background: var(--grey); padding: .6rem 1rem }
.wide { overflow-x: auto } .wide svg { max-width: 100%; min-width: 34rem; height: auto }
svg rect { fill: var(--paper) } svg text { fill: var(--ink) } svg .rule { stroke: var(--rule) }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .25rem .7rem; text-align: right; vertical-align: top; border-bottom: 1px solid var(--rule) }
th:first-child { text-align: left } small { display: block; font-weight: 400 } .note { margin: .2rem 0 }
.grid { border-collapse: separate; border-spacing: 2px; font-size: 13px; line-height: 1.25 }
.grid th, .grid td { border: 0; padding: .15rem .5rem; text-align: center; vertical-align: middle }
.grid th:first-child { text-align: left; padding-left: 0 } .grid a { color: inherit; font-weight: 400 }
.grid td { border-radius: 3px } .grid td small { display: none; color: inherit }
.grid .sizes th { padding-top: .6rem; vertical-align: bottom }
.transom, .best { background: var(--blue) } .two-sided { background: var(--orange) }
.one-sided { background: var(--pink) } .level { background: var(--grey) }
.grid .unknown { outline: 1px dashed var(--faint); outline-offset: -1px }
@media (max-width: 56rem) {
  .grid, .grid tbody, .grid td small { display: block }
  .grid tr { display: flex; flex-wrap: wrap; gap: 2px; margin-bottom: .3rem }
  .grid th:first-child { flex-basis: 100% } .grid td:empty, .grid th + th { display: none }
}
</style></head><body>
)";

constexpr const char* method =
    R"(<p class="about">Each figure below is the median of samples taken in rotation, and &plusmn; is
half their interquartile range. A win is 10% or more, with those ranges apart. * marks the route that
a program gets by default. A whole step's figures are the slowest rank's.</p>
)";

void write_verdict(std::ostream& out, const Summary::Cell& cell) {
  const Verdict& found = cell.verdict;
  const auto wins = [&](const char* style, const std::string& who) {
    return std::pair(style, concat(escaped(who), " <b>", rough_ratio(found.ratio), "</b>"));
  };
  const auto [style, text] = [&]() -> std::pair<const char*, std::string> {
    switch (found.outcome) {
      case Outcome::transom: return wins("transom", "Transom");
      case Outcome::two_sided: return wins("two-sided", "two-sided");
      case Outcome::one_sided: return wins("one-sided", "one-sided");
      case Outcome::other: return wins("two-sided", found.baseline->name);
      case Outcome::level: return {"level", "level"};
      case Outcome::noisy: return {"unknown", "too noisy"};
      case Outcome::too_few_samples: return {"unknown", "few samples"};
      default: return {"unknown", "not compared"};
    }
  }();
  const std::string size = cell.where->bytes == 0 ? "" : escaped(cell.where->label);
  out << "<td class=\"" << style << "\" title=\"" << size
      << (found.baseline != nullptr ? " against " + escaped(found.baseline->name) : "")
      << "\"><small>" << size << "</small>" << text << "</td>";
}

void write_grid(std::ostream& out, const Report& report, const Summary& summary) {
  out << R"(<div class="wide"><table class="grid">)" << '\n';
  for (const Summary::Row& row : summary.rows) {
    if (summary.begins_group(row)) {
      out << "<tr class=\"sizes\"><th>" << group_text(row.series->ranks, row.series->nodes)
          << "</th>";
      for (const Summary::Column& column : summary.columns) {
        const auto [from, to] = heading_of(column);
        out << "<th>" << from << (from.empty() ? "" : "<br>") << to << "</th>";
      }
      out << "</tr>\n";
    }
    out << "<tr><th><a href=\"#s" << row.series - report.series.data() << "\">"
        << escaped(row.title) << "</a></th>";
    for (const auto& cell : row.cells) cell ? write_verdict(out, *cell) : void(out << "<td></td>");
    out << "</tr>\n";
  }
  out << "</table></div>\n<p class=\"about\">Each cell names the winner between Transom"
      << (summary.rows.front().series->ranks == 0 ? " and the fastest baseline"
                                                  : "'s default route and the fastest plain MPI")
      << ", and how many times as fast it is. <i>Level</i> means no clear difference.</p>\n";
}

void write_facts(std::ostream& out, const char* heading, const Facts& facts) {
  if (facts.empty()) return;
  out << "<h2>" << heading << "</h2>\n<dl>\n";
  for (const auto& [name, text] : facts)
    out << "<dt>" << escaped(name) << "</dt><dd>" << escaped(text) << "</dd>\n";
  out << "</dl>\n";
}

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
      << percent_text(own.spread() / 2);
  if (own.is_disturbed()) out << "<small>disturbed</small>";
  if (own.p99) out << "<small>p99 " << format_number(*own.p99) << "</small>";
  if (own.overlap) out << "<small>overlap " << percent_text(*own.overlap) << "</small>";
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
          concat(title_of(entry.name, entry.family), " was skipped: ", entry.skipped);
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
    safe += is_markup ? concat("&#", int{c}, ";") : std::string(1, c);
  }
  return safe;
}

std::string to_html(const Report& report) {
  std::ostringstream out;
  const Summary summary = summarize(report);
  out << head << "<h1>" << escaped(summary.headline) << "</h1>\n";
  for (const std::string& caution : summary.cautions)
    out << "<p class=\"caution\">" << escaped(caution) << "</p>\n";
  if (!summary.rows.empty()) write_grid(out, report, summary);
  for (const std::string& note : summary.notes)
    out << "<p class=\"note\">" << escaped(note) << "</p>\n";
  write_facts(out, "This run", report.environment);
  write_facts(out, "Settings", report.settings);
  out << method;
  for (std::size_t number = 0; const Series& series : report.series) {
    out << "<h2 id=\"s" << number++ << "\">" << escaped(title_of(series))
        << "</h2>\n<p class=\"about\">" << escaped(series.description) << "</p>\n<p>"
        << escaped(verdict(series)) << "</p>\n<div class=\"wide\">" << to_svg(series) << "</div>\n";
    write_table(out, series);
  }
  out << "</body></html>\n";
  return out.str();
}

}  // namespace transom::report
