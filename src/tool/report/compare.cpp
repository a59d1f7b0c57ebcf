#include "core/util/text.hpp"
#include "tool/report/formats.hpp"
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

class Comparison {
 public:
  explicit Comparison(std::ostream& out) : out_(out) {}

  void compare_environments(const Report& before, const Report& after) {
    std::vector<std::string> names;
    for (const Report* report : {&before, &after}) {
      for (const auto& [name, text] : report->environment) {
        if (std::ranges::count(names, name) == 0) names.push_back(name);
      }
    }
    for (const std::string& name : names)
      print_change(name, before.environment_value(name), after.environment_value(name));
    print_change("Hang", before.hang, after.hang);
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
        compare_entry(after, one, old->find(entry.name), &entry);
      for (const Entry& entry : old->entries) {
        if (one.find(entry.name) == nullptr) compare_entry(after, one, &entry, nullptr);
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
    if (faster_ + slower_ + same_ == 0) {
      out_ << "\nThe two runs have no figure in common.\n";
    } else {
      out_ << '\n'
           << faster_ << " faster, " << slower_ << " slower, " << same_
           << " with no clear difference.\n";
    }
  }

 private:
  /// Starts a line. The series' title is printed before its first line.
  std::ostream& line() {
    if (!title_.empty()) out_ << '\n' << std::exchange(title_, {}) << '\n';
    return out_;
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
      ++(is_faster ? faster_ : is_slower ? slower_ : same_);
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

}  // namespace transom::report
