#include "core/text.hpp"
#include "tool/report/formats.hpp"
#include "tool/report/text.hpp"
#include "tool/report/verdict.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace transom::report {
namespace {

using detail::concat;

const Series* counterpart(const Series& series, const Report& in) {
  const auto found = std::ranges::find_if(in.series, [&](const Series& other) {
    return title_of(other) == title_of(series) && other.unit == series.unit;
  });
  return found != in.series.end() ? &*found : nullptr;
}

const Case* counterpart(const Case& one, const Series& in) {
  const auto found = std::ranges::find_if(in.cases, [&](const Case& other) {
    return other.label == one.label && other.bytes == one.bytes;
  });
  return found != in.cases.end() ? &*found : nullptr;
}

class Comparison {
 public:
  explicit Comparison(std::ostream& out) : out_(out) {}

  void of_settings(const Report& before, const Report& after) {
    std::vector<std::string> names;
    for (const Report* report : {&before, &after}) {
      for (const auto& [name, text] : report->facts) {
        if (std::ranges::count(names, name) == 0) names.push_back(name);
      }
    }
    for (const std::string& name : names) change(name, before.fact(name), after.fact(name));
    change("Hang", before.hang, after.hang);
  }

  void of_series(const Series& before, const Series& after) {
    title_ = title_of(after);
    change("  pattern", before.description, after.description);
    for (const Case& one : after.cases) {
      const Case* const old = counterpart(one, before);
      if (old == nullptr) {
        line() << "  " << one.label << ": only in the second\n";
        continue;
      }
      change(concat("  ", one.label), old->detail, one.detail);
      for (const Entry& entry : one.entries) of_entry(after, one, old->find(entry.name), &entry);
      for (const Entry& entry : old->entries) {
        if (one.find(entry.name) == nullptr) of_entry(after, one, &entry, nullptr);
      }
    }
    for (const Case& one : before.cases) {
      if (counterpart(one, after) == nullptr)
        line() << "  " << one.label << ": only in the first\n";
    }
    if (title_.empty() && verdict(before) != verdict(after)) {
      out_ << "  Was: " << verdict(before) << "\n  Now: " << verdict(after) << '\n';
    }
    title_.clear();
  }

  void sum_up() const {
    if (faster_ + slower_ + same_ == 0) {
      out_ << "\nThe two runs have no figure in common.\n";
    } else {
      out_ << '\n'
           << faster_ << " faster, " << slower_ << " slower, " << same_
           << " with no clear difference.\n";
    }
  }

 private:
  /// The series gets its title with its first line.
  std::ostream& line() {
    if (!title_.empty()) out_ << '\n' << std::exchange(title_, {}) << '\n';
    return out_;
  }

  void change(const std::string& name, const std::string& before, const std::string& after) {
    const auto shown = [](const std::string& text) { return text.empty() ? "(none)" : text; };
    if (before != after) line() << name << ": " << shown(before) << " -> " << shown(after) << '\n';
  }

  void of_entry(const Series& series, const Case& where, const Entry* before, const Entry* after) {
    const auto ran = [](const Entry* entry) { return entry != nullptr && entry->figures; };
    const auto shown = [&](const Entry* entry) {
      return ran(entry) ? concat(figure(entry->figures->median), " ", series.unit) : "not run";
    };
    std::string how;
    if (ran(before) && ran(after)) {
      const bool is_faster = is_clearly_faster(series, *after->figures, *before->figures);
      const bool is_slower = is_clearly_faster(series, *before->figures, *after->figures);
      ++(is_faster ? faster_ : is_slower ? slower_ : same_);
      if (!is_faster && !is_slower) return;
      const double ratio = speedup(series, *after->figures, *before->figures);
      how = is_faster ? concat("  ", figure(ratio), "x faster")
                      : concat("  ", figure(1 / ratio), "x slower");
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
  comparison.of_settings(before, after);
  for (const Series& series : after.series) {
    if (const Series* const old = counterpart(series, before)) {
      comparison.of_series(*old, series);
    } else {
      out << '\n' << title_of(series) << ": only in the second\n";
    }
  }
  for (const Series& series : before.series) {
    if (counterpart(series, after) == nullptr)
      out << '\n' << title_of(series) << ": only in the first\n";
  }
  comparison.sum_up();
}

}  // namespace transom::report
