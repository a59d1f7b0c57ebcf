#include "tool/report/compare.hpp"

#include "core/util/text.hpp"
#include "tool/report/text.hpp"
#include "tool/report/verdict.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace transom::report {
namespace {

using detail::concat;

const Series* find_match(const Series& series, const Report& in) {
  const auto found = std::ranges::find_if(in.series, [&](const Series& other) {
    return title_of(other) == title_of(series) && other.unit == series.unit;
  });
  return found != in.series.end() ? &*found : nullptr;
}

const Case* find_match(const Case& one, const Series& in) {
  const auto found = std::ranges::find_if(in.cases, [&](const Case& other) {
    return other.label == one.label && other.bytes == one.bytes;
  });
  return found != in.cases.end() ? &*found : nullptr;
}

/// The default route is the same variant in both runs, even if its name has changed.
const Entry* find_match(const Entry& entry, const Case& in) {
  const auto found = std::ranges::find_if(in.entries, [&](const Entry& other) {
    return other.family == entry.family &&
           (entry.family == Family::transom || other.name == entry.name);
  });
  return found != in.entries.end() ? &*found : nullptr;
}

bool is_steady(const Statistics& statistics) {
  return is_reliable(statistics) && statistics.spread() <= widest_spread;
}

bool may_hide_slowdown(const Series& series, const Statistics& before, const Statistics& after,
                       double limit) {
  const auto has_grown = [&](double Statistics::*figure) {
    return series.cost(after.*figure) >= limit * series.cost(before.*figure);
  };
  return !(is_steady(before) && is_steady(after)) &&
         (has_grown(&Statistics::median) || has_grown(&Statistics::worse_quartile));
}

class Comparison {
 public:
  explicit Comparison(std::ostream& out) : out_(out) {}

  void compare_environments(const Report& before, const Report& after) {
    compare_facts(before.environment, after.environment);
    compare_facts(before.settings, after.settings);
    print_change("Partial", before.partial, after.partial);
    for (const std::string& caution : before.cautions) out_ << wrapped(caution, "! First run: ");
    for (const std::string& caution : after.cautions) out_ << wrapped(caution, "! Second run: ");
  }

  void compare_series(const Series& before, const Series& after) {
    title_ = title_of(after);
    print_change("  pattern", before.description, after.description);
    for (const Case& one : after.cases) {
      const Case* const old = find_match(one, before);
      if (old == nullptr) {
        line() << "  " << one.label << ": only in the second\n";
        continue;
      }
      print_change(concat("  ", one.label), old->detail, one.detail);
      for (const Entry& entry : one.entries)
        compare_entry(after, one, find_match(entry, *old), &entry);
      for (const Entry& entry : old->entries) {
        if (find_match(entry, one) == nullptr) compare_entry(after, one, &entry, nullptr);
      }
    }
    for (const Case& one : before.cases) {
      if (find_match(one, after) == nullptr) line() << "  " << one.label << ": only in the first\n";
    }
    if (title_.empty() && verdict(before) != verdict(after)) {
      out_ << "  Was: " << verdict(before) << "\n  Now: " << verdict(after) << '\n';
    }
    title_.clear();
  }

  void print_summary() const {
    if (faster_ + slower_ + same_ + unreliable_ == 0) {
      out_ << "\nThe two runs have no figure in common.\n";
    } else {
      out_ << '\n'
           << faster_ << " faster, " << slower_ << " slower, " << same_
           << " with no clear difference"
           << (unreliable_ > 0 ? concat(", ", unreliable_, " too noisy or too few to tell") : "")
           << ".\n";
    }
  }

 private:
  /// Starts a line. The series' title is printed before its first line.
  std::ostream& line() {
    if (!title_.empty()) out_ << '\n' << std::exchange(title_, {}) << '\n';
    return out_;
  }

  void compare_facts(const Facts& before, const Facts& after) {
    for (const auto& [name, text] : before) print_change(name, text, value_in(after, name));
    for (const auto& [name, text] : after) {
      if (value_in(before, name).empty()) print_change(name, "", text);
    }
  }

  void print_change(const std::string& name, const std::string& before, const std::string& after) {
    const auto shown = [](const std::string& text) { return text.empty() ? "(none)" : text; };
    if (before != after) line() << name << ": " << shown(before) << " -> " << shown(after) << '\n';
  }

  void compare_entry(const Series& series, const Case& where, const Entry* before,
                     const Entry* after) {
    const auto ran = [](const Entry* entry) { return entry != nullptr && entry->statistics; };
    const auto shown = [&](const Entry* entry) {
      return ran(entry) ? concat(format_number(entry->statistics->median), " ", series.unit)
                        : "not run";
    };
    std::string how;
    if (ran(before) && ran(after)) {
      const bool is_faster = is_clearly_faster(series, *after->statistics, *before->statistics);
      const bool is_slower = is_clearly_faster(series, *before->statistics, *after->statistics);
      const bool can_tell = is_steady(*before->statistics) && is_steady(*after->statistics);
      ++(is_faster ? faster_ : is_slower ? slower_ : can_tell ? same_ : unreliable_);
      if (!is_faster && !is_slower) return;
      const double ratio = speedup(series, *after->statistics, *before->statistics);
      how = is_faster ? concat("  ", format_number(ratio), "x faster")
                      : concat("  ", format_number(1 / ratio), "x slower");
    } else if (!ran(before) && !ran(after)) {
      return;
    }
    const Entry& named = after != nullptr ? *after : *before;
    line() << "  " << std::left << std::setw(16) << where.label << ' ' << std::setw(18)
           << title_of(named.name, named.family) << std::right << std::setw(12) << shown(before)
           << " -> " << std::setw(12) << shown(after) << how << '\n';
  }

  std::ostream& out_;
  std::string title_;
  std::size_t faster_ = 0;
  std::size_t slower_ = 0;
  std::size_t same_ = 0;
  std::size_t unreliable_ = 0;
};

/// The figures that fail a gate for one kind of reason.
struct Objections {
  void print(std::ostream& out, const std::string& heading) const {
    constexpr std::size_t most_shown = 20;
    if (lines.empty()) return;
    out << '\n'
        << lines.size() << (lines.size() == 1 ? " figure " : " figures ") << heading << ":\n";
    for (std::size_t i = 0; i < std::min(lines.size(), most_shown); ++i)
      out << "  " << lines[i] << '\n';
    if (lines.size() > most_shown) out << "  and " << lines.size() - most_shown << " more\n";
  }

  std::vector<std::string> lines;
};

}  // namespace

void compare(std::ostream& out, const Report& before, const Report& after) {
  Comparison comparison(out);
  comparison.compare_environments(before, after);
  for (const Series& series : after.series) {
    if (const Series* const old = find_match(series, before)) {
      comparison.compare_series(*old, series);
    } else {
      out << '\n' << title_of(series) << ": only in the second\n";
    }
  }
  for (const Series& series : before.series) {
    if (find_match(series, after) == nullptr)
      out << '\n' << title_of(series) << ": only in the first\n";
  }
  comparison.print_summary();
}

Gate check_slowdown(std::ostream& out, const Report& before, const Report& after, double limit) {
  Objections slower;
  Objections unchecked;
  std::size_t figures = 0;
  for (const Series& series : before.series) {
    const Series* const new_series = find_match(series, after);
    for (const Case& one : series.cases) {
      const Case* const new_case = new_series != nullptr ? find_match(one, *new_series) : nullptr;
      for (const Entry& old : one.entries) {
        if (!old.statistics || old.family == Family::non_mpi) continue;
        ++figures;
        const Entry* const now = new_case != nullptr ? find_match(old, *new_case) : nullptr;
        const std::string what =
            concat(title_of(series), ", ", one.label, ", ", title_of(old.name, old.family), ": ");
        if (now == nullptr || !now->statistics) {
          unchecked.lines.push_back(what + "not in the second run");
        } else if (!is_reliable(*old.statistics) || !is_reliable(*now->statistics)) {
          unchecked.lines.push_back(what + "too noisy, or too few samples");
        } else if (is_clearly_faster(series, *old.statistics, *now->statistics, limit)) {
          const double ratio = speedup(series, *old.statistics, *now->statistics);
          slower.lines.push_back(concat(what, format_number(ratio), "x slower"));
        } else if (may_hide_slowdown(series, *old.statistics, *now->statistics, limit)) {
          unchecked.lines.push_back(what + "perhaps slower, but too noisy to tell");
        }
      }
    }
  }
  const std::string by_limit = concat("by ", format_number(limit), "x or more");
  slower.print(out, "became slower " + by_limit);
  unchecked.print(out, "could not be checked");
  if (!slower.lines.empty()) {
    out << "\nFAILED: the second run is slower.\n";
    return Gate::slower;
  }
  const char* const doubt =
      before.cautions != after.cautions         ? "the runs were made under different conditions"
      : figures == 0 || !before.partial.empty() ? "the first run is partial or empty"
      : !unchecked.lines.empty()                ? "the second run may be slower"
                                                : nullptr;
  if (doubt != nullptr) {
    out << "\nFAILED: " << doubt << ".\n";
    return Gate::unproven;
  }
  out << "\nPASSED: no figure of " << figures << " is clearly slower " << by_limit << ".\n";
  return Gate::passed;
}

}  // namespace transom::report
