#include "tool/report/summary.hpp"

#include "core/util/text.hpp"
#include "tool/report/text.hpp"

#include <map>
#include <set>

namespace transom::report {
namespace {

using detail::concat;

/// Patterns that are measured against a floor alone have no winner, and so no row.
bool has_row(const Series& series) {
  return series.ranks == 0 || std::ranges::any_of(series.variants(), is_mpi, &Entry::family);
}

std::vector<const Series*> by_group(const Report& report) {
  std::vector<const Series*> ordered;
  for (const Series& series : report.series) ordered.push_back(&series);
  std::ranges::stable_sort(ordered, std::greater(), [](const Series* series) {
    return std::pair(series->nodes, series->ranks);
  });
  return ordered;
}

/// Cases with equal keys share a column. A key is a size, and a count of its repeats in one row.
using CasesByKey =
    std::map<std::pair<std::size_t, std::size_t>, std::map<std::size_t, const Case*>>;

/// Returns the cases, each under the index of its row.
CasesByKey add_rows(Summary& summary, const Report& report) {
  std::vector<const Series*> shown = by_group(report);
  std::erase_if(shown, [](const Series* series) { return !has_row(*series); });
  const bool has_one_pattern = std::ranges::all_of(
      shown, [&](const Series* series) { return series->pattern == shown.front()->pattern; });
  CasesByKey cases;
  for (const Series* series : shown) {
    std::map<std::size_t, std::size_t> repeats;
    for (const Case& one : series->cases) {
      if (one.bytes == 0 || has_one_pattern) {
        summary.rows.push_back(
            {series, series->pattern + (one.label == "-" ? "" : ", " + one.label)});
        cases[{0, 0}][summary.rows.size() - 1] = &one;
      } else {
        if (&one == &series->cases.front()) summary.rows.push_back({series, series->pattern});
        cases[{one.bytes, repeats[one.bytes]++}][summary.rows.size() - 1] = &one;
      }
    }
  }
  return cases;
}

void fill_grid(Summary& summary, const Report& report) {
  constexpr std::size_t widest_column = 8;  // as the ratio of its sizes
  for (const auto& [key, cases] : add_rows(summary, report)) {
    const std::size_t bytes = key.first;
    const auto is_taken = [&](const auto& placed) {
      return summary.rows[placed.first].cells.size() == summary.columns.size();
    };
    if (summary.columns.empty() || std::ranges::any_of(cases, is_taken) ||
        bytes > widest_column * std::max<std::size_t>(summary.columns.back().least_bytes, 1))
      summary.columns.push_back({bytes, bytes});
    summary.columns.back().most_bytes = bytes;
    for (const auto& [index, one] : cases) {
      Summary::Row& row = summary.rows[index];
      row.cells.resize(summary.columns.size());
      row.cells.back() = {one, judge(*row.series, *one)};
    }
  }
}

/// Completes "Of 70 comparisons," for the cases with one outcome, of which these are the ratios.
std::string clause(Outcome outcome, std::vector<double> ratios) {
  const std::size_t count = ratios.size();
  std::ranges::sort(ratios);
  const double median = (ratios[count / 2] + ratios[(count - 1) / 2]) / 2;
  const auto wins = [&](const char* who) {
    return concat(who, " wins ", count, count == 1 ? " (by " : " (typically by ",
                  rough_ratio(median), ")");
  };
  const bool is_one = count == 1;
  switch (outcome) {
    case Outcome::transom: return wins("Transom");
    case Outcome::two_sided: return wins("two-sided MPI");
    case Outcome::one_sided: return wins("plain one-sided MPI");
    case Outcome::other: return wins("a baseline");
    case Outcome::level: return concat(count, is_one ? " shows" : " show", " no clear difference");
    case Outcome::noisy: return concat(count, is_one ? " is" : " are", " too noisy to tell");
    case Outcome::too_few_samples:
      return concat(count, is_one ? " has" : " have", " too few samples to tell");
    default: return concat(count, is_one ? " has" : " have", " nothing to compare");
  }
}

std::string headline(const Summary& summary) {
  std::map<Outcome, std::vector<double>> ratios;
  std::size_t cases = 0;
  for (const Summary::Row& row : summary.rows) {
    for (const auto& cell : row.cells) {
      if (!cell) continue;
      ratios[std::min(cell->verdict.outcome, Outcome::uncompared)].push_back(cell->verdict.ratio);
      ++cases;
    }
  }
  if (cases == 0) return "No case of this run compares Transom with plain MPI.";
  std::vector<std::pair<Outcome, std::vector<double>>> counted(ratios.begin(), ratios.end());
  std::ranges::stable_sort(counted, std::greater(),
                           [](const auto& one) { return one.second.size(); });
  std::string text = concat("Of ", cases, cases == 1 ? " comparison" : " comparisons");
  for (const auto& one : counted) {
    text += concat(counted.size() > 1 && &one == &counted.back() ? ", and " : ", ",
                   clause(one.first, one.second));
  }
  return text + ".";
}

/// Names the kinds of MPI that a group of ranks could not run at all.
void note_absent_baselines(const Report& report, std::vector<std::string>& notes) {
  std::map<std::string, std::string> reasons;
  std::set<std::string> have_run;
  for (const Series& series : report.series) {
    if (!has_row(series)) continue;
    for (const Case& one : series.cases) {
      for (const Entry& entry : one.entries) {
        if (!is_mpi(entry.family)) continue;
        const std::string what =
            concat(kind_of(entry), " was measured with ", group_text(series.ranks, series.nodes));
        entry.statistics ? void(have_run.insert(what)) : void(reasons.emplace(what, entry.skipped));
      }
    }
  }
  for (const auto& [what, reason] : reasons) {
    if (!have_run.contains(what)) notes.push_back(concat("No ", what, ": ", reason, "."));
  }
}

void note_better_routes(const Summary& summary, std::vector<std::string>& notes) {
  std::map<std::string, std::vector<std::string>> places;
  for (const Summary::Row& row : summary.rows) {
    for (const auto& cell : row.cells) {
      if (!cell || cell->verdict.better_route == nullptr) continue;
      const std::string advice = concat("With ", group_text(row.series->ranks, row.series->nodes),
                                        ", TRANSOM_ROUTE=", cell->verdict.better_route->name,
                                        " beats both the default and plain MPI in ");
      const std::string& label = cell->where->label;
      places[advice].push_back(row.series->pattern + (label == "-" ? "" : " at " + label));
    }
  }
  for (const auto& [advice, cases] : places) notes.push_back(advice + detail::join(cases) + ".");
}

std::string note_on(const Series& series) {
  const std::vector<Entry>& entries = series.cases.front().entries;
  if (series.variants().empty() && !entries.empty())
    return concat(title_of(series), ", was skipped: ", entries.front().skipped, ".");
  return concat(title_of(series), ": ", series.description, ". ", verdict(series));
}

std::size_t count_disturbed(const Report& report) {
  std::size_t count = 0;
  for (const Series& series : report.series) {
    for (const Case& one : series.cases) count += is_disturbed(one) ? 1U : 0U;
  }
  return count;
}

}  // namespace

Summary summarize(const Report& report) {
  Summary summary;
  fill_grid(summary, report);
  summary.headline = headline(summary);
  if (!report.partial.empty()) summary.cautions.push_back("PARTIAL: " + report.partial + ".");
  if (const std::size_t count = count_disturbed(report); count > 0) {
    summary.cautions.push_back(
        concat("In ", count, count == 1 ? " case" : " cases",
               ", ranks kept losing their cores to other work. Run the benchmark on an idle "
               "machine, with each rank bound to a core."));
  }
  summary.cautions.insert(summary.cautions.end(), report.cautions.begin(), report.cautions.end());

  note_absent_baselines(report, summary.notes);
  note_better_routes(summary, summary.notes);
  for (const Series& series : report.series) {
    if (!has_row(series)) summary.notes.push_back(note_on(series));
  }
  if (!report.memory.empty()) summary.notes.push_back(report.memory);
  return summary;
}

std::array<std::string, 2> heading_of(const Summary::Column& column) {
  if (column.most_bytes == 0) return {};
  const std::string least = detail::bytes_text(column.least_bytes);
  const std::string most = detail::bytes_text(column.most_bytes);
  return {least == most ? "" : least + "-", most};
}

}  // namespace transom::report
