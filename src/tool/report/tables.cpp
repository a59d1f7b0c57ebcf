#include "core/util/text.hpp"
#include "tool/report/formats.hpp"
#include "tool/report/text.hpp"
#include "tool/report/verdict.hpp"

#include <iomanip>

namespace transom::report {
namespace {

using detail::concat;
using std::setw;

constexpr int name_width = 26;
constexpr int value_width = 9;

class Tables {
 public:
  explicit Tables(std::ostream& out) : out_(out) {}

  void print(const Series& series) {
    out_ << '\n' << wrapped(concat(title_of(series), ": ", series.description));
    const auto has_p99 = [](const Entry* entry) { return entry->statistics->p99.has_value(); };
    if (std::ranges::any_of(series.variants(), has_p99)) {
      for (const Case& one : series.cases) print_step(series, one);
    } else {
      print_operations(series);
    }
    out_ << wrapped(verdict(series), "  ");
  }

  void print_skipped() {
    if (!reasons_.empty()) out_ << "\nSkipped:\n";
    for (std::size_t number = 1; const std::string& reason : reasons_)
      out_ << wrapped(reason, concat("  [", number++, "] "));
  }

 private:
  /// Prints a line for each variant.
  void print_step(const Series& series, const Case& one) {
    out_ << std::left << setw(name_width)
         << concat("  ", one.label, one.detail.empty() ? "" : ", ", one.detail) << std::right
         << setw(value_width) << series.unit;
    for (const char* column : {"ratio", "p99", "spread", "overlap"})
      out_ << setw(value_width) << column;
    out_ << '\n';
    for (const Entry& entry : one.entries) {
      out_ << setw(name_width) << title_of(entry.name, entry.family) << setw(value_width)
           << median_of(&entry);
      if (const auto& own = entry.statistics) {
        for (const std::string& text :
             {ratio_to(series, one, &entry), format_number(own->p99.value_or(own->worst)),
              percent_text(own->spread()), percent_text(own->overlap.value_or(0))})
          out_ << setw(value_width) << text;
      }
      out_ << '\n';
    }
  }

  /// Prints a line for each case.
  void print_operations(const Series& series) {
    const std::vector<Entry>& columns = series.cases.front().entries;
    const int label_width = series.ranks == 0 ? name_width : 14;
    const auto has_ratio = [](const Entry& column) { return column.family > Family::other_route; };
    out_ << setw(label_width) << series.unit;
    for (const Entry& column : columns) {
      out_ << setw(has_ratio(column) ? 2 * value_width : value_width)
           << concat(column.name, column.family == Family::transom && series.ranks != 0 ? "*" : "");
    }
    out_ << '\n';
    for (const Case& one : series.cases) {
      out_ << setw(label_width) << one.label;
      for (const Entry& column : columns) {
        const Entry* const entry = one.find(column.name);
        out_ << setw(value_width) << median_of(entry);
        if (has_ratio(column)) out_ << setw(value_width) << ratio_to(series, one, entry);
      }
      out_ << '\n';
    }
  }

  /// A variant that was skipped gets the number of a footnote.
  std::string median_of(const Entry* entry) {
    if (entry == nullptr) return {};
    if (const auto& own = entry->statistics)
      return format_number(own->median) + (own->is_disturbed() ? "?" : "");
    auto known = std::ranges::find(reasons_, entry->skipped);
    if (known == reasons_.end()) known = reasons_.insert(known, entry->skipped);
    return concat("[", known - reasons_.begin() + 1, "]");
  }

  static std::string ratio_to(const Series& series, const Case& one, const Entry* entry) {
    const auto own = std::ranges::find(one.entries, Family::transom, &Entry::family);
    if (own == one.entries.end() || entry == nullptr || entry == &*own) return {};
    if (!own->statistics || !entry->statistics) return {};
    return format_number(speedup(series, *own->statistics, *entry->statistics)) + "x";
  }

  std::ostream& out_;
  std::vector<std::string> reasons_;
};

}  // namespace

void print_tables(std::ostream& out, const Report& report) {
  out << '\n'
      << wrapped(
             "Each figure is the median of its samples, and has a ? if most were disturbed. Each "
             "ratio is the speed of Transom's default route (*) divided by that variant's, so "
             "above 1x Transom is faster.");
  Tables tables(out);
  for (const Series& series : report.series) tables.print(series);
  tables.print_skipped();
}

}  // namespace transom::report
