#include "core/util/text.hpp"
#include "tool/report/formats.hpp"
#include "tool/report/summary.hpp"
#include "tool/report/text.hpp"

#include <set>

namespace transom::report {
namespace {

using detail::concat;

/// How an outcome looks. The colours differ in more than red and green, and set their own
/// background, so that they suit any terminal.
struct Mark {
  const char* symbol;
  const char* meaning;
  const char* colour;
};

Mark mark_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::transom: return {"T", "Transom wins", "38;5;231;48;5;25"};
    case Outcome::two_sided: return {"M2", "two-sided MPI wins", "38;5;16;48;5;214"};
    case Outcome::one_sided: return {"M1", "one-sided MPI wins", "38;5;16;48;5;218"};
    case Outcome::other: return {"B", "a baseline wins", "38;5;16;48;5;214"};
    case Outcome::level: return {"=", "no clear difference", "38;5;16;48;5;250"};
    case Outcome::noisy: return {"?", "too noisy to tell", "0"};
    case Outcome::too_few_samples: return {"??", "too few samples", "0"};
    default: return {"-", "nothing to compare", "0"};
  }
}

std::string padding(const std::string& text, std::size_t width) {
  return std::string(width - std::min(width, text.size()), ' ');
}

class SummaryPrinter {
 public:
  SummaryPrinter(std::ostream& out, const Report& report, bool in_colour)
      : out_(out), report_(report), summary_(summarize(report)), in_colour_(in_colour) {}

  void print() {
    out_ << painted(wrapped(summary_.headline), "1");
    for (const std::string& caution : summary_.cautions)
      out_ << painted(wrapped(caution, "! "), "1");
    if (!summary_.rows.empty()) {
      print_grid();
      print_legend();
    }
    if (!summary_.notes.empty()) out_ << '\n';
    for (const std::string& note : summary_.notes) out_ << wrapped(note, "- ");
    out_ << '\n';
    for (const auto& [name, text] : report_.environment)
      out_ << wrapped(text, concat(name, ": ", padding(name, 13)));
    std::string lead = "Settings:      ";
    for (const auto& [name, value] : report_.settings)
      out_ << wrapped(concat(name, "=", value), std::exchange(lead, std::string(lead.size(), ' ')));
  }

 private:
  static constexpr std::size_t cell_width = 8;

  [[nodiscard]] std::string painted(const std::string& text, const char* colour) const {
    return in_colour_ ? concat("\x1b[", colour, "m", text, "\x1b[0m") : text;
  }

  void print_line(const std::string& line) {
    out_ << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }

  void print_grid() {
    std::size_t title_width = 0;
    for (const Summary::Row& row : summary_.rows)
      title_width = std::max(title_width, row.title.size());
    out_ << '\n';
    for (const Summary::Row& row : summary_.rows) {
      if (summary_.begins_group(row)) print_heading(row, title_width);
      std::string line = row.title + padding(row.title, title_width);
      for (const auto& cell : row.cells) line += " " + text_of(cell);
      print_line(line);
    }
  }

  void print_heading(const Summary::Row& row, std::size_t title_width) {
    if (&row != &summary_.rows.front()) out_ << '\n';
    out_ << painted(group_text(row.series->ranks, row.series->nodes), "1") << '\n';
    for (const std::size_t part : {0U, 1U}) {
      std::string line(title_width, ' ');
      for (const Summary::Column& column : summary_.columns) {
        const std::string heading = heading_of(column).at(part);
        line += concat(padding(heading, cell_width + 1), heading);
      }
      if (line.find_first_not_of(' ') != std::string::npos) print_line(line);
    }
  }

  std::string text_of(const std::optional<Summary::Cell>& cell) {
    if (!cell) return padding("", cell_width);
    const Outcome outcome = std::min(cell->verdict.outcome, Outcome::uncompared);
    shown_.insert(outcome);
    const Mark mark = mark_of(outcome);
    const std::string text =
        concat(mark.symbol, outcome < Outcome::level ? " " + rough_ratio(cell->verdict.ratio) : "");
    return painted(padding(text, cell_width) + text, mark.colour);
  }

  void print_legend() {
    for (std::size_t count = 0; const Outcome outcome : shown_) {
      const Mark mark = mark_of(outcome);
      out_ << (count++ % 3 == 0 ? "\n" : "   ") << painted(mark.symbol, mark.colour) << ": "
           << mark.meaning;
    }
    out_ << (summary_.rows.front().series->ranks == 0
                 ? "\nEach cell compares Transom with the fastest baseline.\n"
                 : "\nEach cell compares Transom's default route with the fastest plain MPI.\n");
  }

  std::ostream& out_;
  const Report& report_;
  Summary summary_;
  bool in_colour_;
  std::set<Outcome> shown_;
};

}  // namespace

void print_summary(std::ostream& out, const Report& report, bool in_colour) {
  SummaryPrinter(out, report, in_colour).print();
}

}  // namespace transom::report
