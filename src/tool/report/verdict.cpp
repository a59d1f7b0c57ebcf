#include "tool/report/verdict.hpp"

#include "core/util/text.hpp"
#include "tool/report/text.hpp"

#include <algorithm>
#include <span>

namespace transom::report {
namespace {

using detail::concat;

const Entry* fastest(const Series& series, const Case& one,
                     std::initializer_list<Family> families) {
  const Entry* best = nullptr;
  for (const Entry& entry : one.entries) {
    if (!entry.statistics || std::ranges::count(families, entry.family) == 0) continue;
    if (best == nullptr || speedup(series, *entry.statistics, *best->statistics) > 1) best = &entry;
  }
  return best;
}

/// What a sentence says of one case. Adjacent cases with the same words share a sentence.
struct Claim {
  const Case* where;
  double ratio;
  std::string before_ratio;
  std::string after_ratio{};
};

Claim claim_of(const Series& series, const Case& one) {
  const Verdict found = judge(series, one);
  const auto claim = [&](const std::string& before, const std::string& after = {}) {
    const Entry* const route = found.better_route;
    return Claim{&one, found.ratio, before,
                 route == nullptr
                     ? after
                     : concat(after, "; TRANSOM_ROUTE=", route->name, " is faster than both")};
  };
  switch (found.outcome) {
    case Outcome::transom:
      return claim("Transom wins by ", found.baseline->family == Family::non_mpi
                                           ? concat(" over ", found.baseline->name)
                                           : " over the best plain MPI");
    case Outcome::two_sided: return claim("keep two-sided, which wins by ", " over Transom");
    case Outcome::one_sided: return claim("plain one-sided MPI wins by ", " over Transom");
    case Outcome::other: return claim(found.baseline->name + " wins by ", " over Transom");
    case Outcome::floor:
      return claim("Transom runs at ", concat(" the speed of \"", found.baseline->name, "\""));
    case Outcome::level:
      return claim(concat("no clear difference between Transom and ", kind_of(*found.baseline)));
    case Outcome::noisy: return claim("too noisy to tell");
    case Outcome::too_few_samples: return claim("too few samples to tell");
    case Outcome::uncompared: break;
  }
  return claim("nothing to compare");
}

std::string span_text(const Series& series, std::span<const Claim> run) {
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

std::string sentence(const Series& series, std::span<const Claim> run) {
  std::string text = span_text(series, run) + run.front().before_ratio;
  if (run.front().ratio > 0) {
    const auto [least, most] = std::ranges::minmax(run, {}, &Claim::ratio);
    const std::string low = format_number(least.ratio);
    const std::string high = format_number(most.ratio);
    text += concat(low, "x", low == high ? "" : concat(" to ", high, "x"));
  }
  return as_sentence(text + run.front().after_ratio);
}

}  // namespace

double speedup(const Series& series, const Statistics& one, const Statistics& other) {
  return series.cost(other.median) / series.cost(one.median);
}

bool is_reliable(const Statistics& statistics) {
  return statistics.samples >= least_samples && !statistics.is_disturbed();
}

bool is_disturbed(const Case& one) {
  return std::ranges::any_of(one.entries, [](const Entry& entry) {
    const bool takes_part =
        entry.family != Family::other_route && entry.family != Family::other_workload;
    return takes_part && entry.statistics && entry.statistics->is_disturbed();
  });
}

bool is_clearly_faster(const Series& series, const Statistics& one, const Statistics& other,
                       double factor) {
  return is_reliable(one) && is_reliable(other) && speedup(series, one, other) >= factor &&
         series.cost(one.worse_quartile) < series.cost(other.better_quartile);
}

Verdict judge(const Series& series, const Case& one) {
  const auto beats = [&](const Entry* entry, const Entry* other) {
    return entry != nullptr && is_clearly_faster(series, *entry->statistics, *other->statistics);
  };
  const Entry* const own = fastest(series, one, {Family::transom});
  const Entry* baseline = fastest(series, one, {Family::two_sided, Family::one_sided});
  if (baseline == nullptr) baseline = fastest(series, one, {Family::non_mpi});
  if (own == nullptr || baseline == nullptr) return {Outcome::uncompared};
  if (std::min(own->statistics->samples, baseline->statistics->samples) < least_samples)
    return {Outcome::too_few_samples, baseline};
  if (is_disturbed(one)) return {Outcome::noisy, baseline};

  const auto ratio_to = [&](const Entry* other) {
    return speedup(series, *own->statistics, *other->statistics);
  };
  if (baseline->family == Family::non_mpi && series.ranks != 0)
    return {Outcome::floor, baseline, ratio_to(baseline)};

  const Entry* route = fastest(series, one, {Family::other_route});
  if (!beats(route, own) || !beats(route, baseline)) route = nullptr;
  if (beats(own, baseline)) return {Outcome::transom, baseline, ratio_to(baseline), route};
  for (const Entry& entry : one.entries) {  // A noisy baseline must not hide a clear loss.
    if (is_mpi(entry.family) && entry.statistics && beats(&entry, own) &&
        (!beats(baseline, own) || ratio_to(&entry) < ratio_to(baseline)))
      baseline = &entry;
  }
  if (!beats(baseline, own)) {
    const double spread = std::max(own->statistics->spread(), baseline->statistics->spread());
    return {spread > widest_spread ? Outcome::noisy : Outcome::level, baseline, 0, route};
  }
  const Entry* const two_sided = fastest(series, one, {Family::two_sided});
  if (beats(two_sided, own) && !beats(baseline, two_sided)) baseline = two_sided;
  const Outcome winner = baseline->family == Family::two_sided   ? Outcome::two_sided
                         : baseline->family == Family::one_sided ? Outcome::one_sided
                                                                 : Outcome::other;
  return {winner, baseline, 1 / ratio_to(baseline), route};
}

std::string verdict(const Series& series) {
  std::vector<Claim> claims;
  for (const Case& one : series.cases) claims.push_back(claim_of(series, one));
  std::string text;
  for (auto first = claims.begin(); first != claims.end();) {
    const auto end = std::find_if(first, claims.end(), [&](const Claim& next) {
      return next.before_ratio != first->before_ratio || next.after_ratio != first->after_ratio;
    });
    text += concat(text.empty() ? "" : " ", sentence(series, {first, end}));
    first = end;
  }
  return text;
}

}  // namespace transom::report
