#include "tool/report/verdict.hpp"

#include "core/util/text.hpp"
#include "tool/report/text.hpp"

#include <algorithm>
#include <cctype>
#include <span>
#include <sstream>

namespace transom::report {
namespace {

using detail::concat;

constexpr std::size_t min_samples = 3;

/// The verdict on one case.
struct CaseVerdict {
  const Case* where;
  std::string claim;  // Adjacent cases with the same claim share a sentence.
  double ratio = 0;   // This is 0 if no ratio is to be printed.
  std::string against{};
};

const Entry* fastest(const Series& series, const Case& one, Family family) {
  const Entry* best = nullptr;
  for (const Entry& entry : one.entries) {
    if (entry.family != family || !entry.statistics) continue;
    if (best == nullptr || speedup(series, *entry.statistics, *best->statistics) > 1) best = &entry;
  }
  return best;
}

/// The baseline is the fastest two-sided variant, if there is one. The candidate is Transom on its
/// default route. Another route or plain one-sided MPI replaces the candidate if it beats the
/// baseline where the candidate does not, or clearly beats both.
CaseVerdict judge_case(const Series& series, const Case& one) {
  const auto beats = [&](const Entry* entry, const Entry* other) {
    return entry != nullptr &&
           (other == nullptr || is_clearly_faster(series, *entry->statistics, *other->statistics));
  };
  const Entry* baseline = nullptr;
  for (const Family family : {Family::two_sided, Family::one_sided, Family::non_mpi}) {
    if (baseline == nullptr) baseline = fastest(series, one, family);
  }
  const Entry* candidate = fastest(series, one, Family::transom);
  if (candidate == nullptr) candidate = fastest(series, one, Family::other_route);
  if (baseline == nullptr) return {&one, "nothing to compare"};
  for (const Family family : {Family::other_route, Family::one_sided}) {
    const Entry* const other = fastest(series, one, family);
    if (beats(other, baseline) && (beats(other, candidate) || !beats(candidate, baseline))) {
      candidate = other;
    }
  }
  if (candidate == nullptr) return {&one, "nothing to compare"};
  if (std::min(candidate->statistics->samples, baseline->statistics->samples) < min_samples) {
    return {&one, "too few turns to tell"};
  }

  const double ratio = speedup(series, *candidate->statistics, *baseline->statistics);
  if (beats(candidate, baseline)) {
    const std::string who = candidate->family == Family::transom ? "Transom"
                            : candidate->family == Family::one_sided
                                ? "plain one-sided MPI"
                                : concat("Transom with TRANSOM_ROUTE=", candidate->name);
    return {&one, who + " wins", ratio,
            baseline->family == Family::two_sided ? " over the best two-sided way"
                                                  : concat(" over ", baseline->name)};
  }
  if (!beats(baseline, candidate)) return {&one, "no clear difference"};
  const std::string claim = baseline->family == Family::two_sided ? "keep two-sided, which wins"
                                                                  : baseline->name + " wins";
  return {&one, claim, 1 / ratio, " over Transom"};
}

std::string span_text(const Series& series, std::span<const CaseVerdict> run) {
  const std::string& first = run.front().where->label;
  const std::string& last = run.back().where->label;
  const bool from_first = run.front().where == &series.cases.front();
  const bool to_last = run.back().where == &series.cases.back();
  if (run.size() == 1) return first == "-" ? "" : concat("at ", first, ": ");
  if (series.ranks == 0)
    return from_first && to_last ? "in every case: "
                                 : concat("from \"", first, "\" to \"", last, "\": ");
  if (from_first && to_last) return concat("at every size, ", first, " to ", last, ": ");
  return from_first ? concat("up to ", last, ": ")
         : to_last  ? concat("from ", first, " up: ")
                    : concat("from ", first, " to ", last, ": ");
}

std::string sentence(const Series& series, std::span<const CaseVerdict> run) {
  std::string text = span_text(series, run) + run.front().claim;
  if (run.front().ratio > 0) {
    const auto [least, most] = std::ranges::minmax(run, {}, &CaseVerdict::ratio);
    const std::string low = format_number(least.ratio);
    const std::string high = format_number(most.ratio);
    text +=
        concat(" by ", low, "x", low == high ? "" : concat(" to ", high, "x"), run.front().against);
  }
  text.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(text.front())));
  return text + ".";
}

void print_wrapped(std::ostream& out, const std::string& text) {
  constexpr std::size_t columns = 96;
  std::istringstream words(text);
  std::string line;
  for (std::string word; words >> word; line += concat(" ", word)) {
    if (!line.empty() && line.size() + word.size() >= columns)
      out << "   " << std::exchange(line, {}) << '\n';
  }
  out << "   " << line << '\n';
}

}  // namespace

double speedup(const Series& series, const Statistics& one, const Statistics& other) {
  return series.cost(other.median) / series.cost(one.median);
}

bool is_clearly_faster(const Series& series, const Statistics& one, const Statistics& other) {
  return std::min(one.samples, other.samples) >= min_samples &&
         speedup(series, one, other) >= 1.1 &&
         series.cost(one.worse_quartile) < series.cost(other.better_quartile);
}

std::string verdict(const Series& series) {
  std::vector<CaseVerdict> verdicts;
  for (const Case& one : series.cases) verdicts.push_back(judge_case(series, one));
  std::string text;
  for (auto first = verdicts.begin(); first != verdicts.end();) {
    const auto end = std::find_if(first, verdicts.end(), [&](const CaseVerdict& next) {
      return next.claim != first->claim || next.against != first->against;
    });
    text += concat(text.empty() ? "" : " ",
                   sentence(series, {&*first, static_cast<std::size_t>(end - first)}));
    first = end;
  }
  return text;
}

void print_verdicts(std::ostream& out, const Report& report) {
  if (!report.series.empty()) out << "\nVerdicts:\n";
  for (const Series& series : report.series) {
    out << "  " << title_of(series) << '\n';
    print_wrapped(out, verdict(series));
  }
  if (!report.hang.empty()) out << "\nHUNG: " << report.hang << ".\n";
  out.flush();
}

}  // namespace transom::report
