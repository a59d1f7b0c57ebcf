#include "tool/report/formats.hpp"
#include "tool/report/text.hpp"

#include <sstream>

namespace transom::report {
namespace {

/// A spreadsheet would evaluate text that starts like a formula, so such text gets an apostrophe.
std::string cell(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  const bool is_formula = first != std::string_view::npos && text != "-" &&
                          std::string_view("=+-@").find(text[first]) != std::string_view::npos;
  std::string quoted = is_formula ? "\"'" : "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace

std::string to_csv(const Report& report) {
  std::ostringstream out;
  out << "pattern,ranks,nodes,case,bytes,contender,family,unit,median,better_quartile,"
         "worse_quartile,best,worst,turns,p99,overlap,note,mpi,hosts,date,command,compiler,"
         "processor,settings,disturbed\r\n";
  std::string of_the_run;
  for (const char* name : {"MPI", "Hosts", "Date", "Command", "Compiler", "Processor"})
    of_the_run += ',' + cell(value_in(report.environment, name));
  std::string settings;
  for (const auto& [name, value] : report.settings)
    settings.append(settings.empty() ? "" : "; ").append(name).append("=").append(value);
  of_the_run += ',' + cell(printable(settings));
  const auto end_line = [&](const std::string& note, const std::string& disturbed) {
    out << cell(note) << of_the_run << ',' << disturbed << "\r\n";
  };
  for (const Series& series : report.series) {
    for (const Case& one : series.cases) {
      for (const Entry& entry : one.entries) {
        out << cell(series.pattern) << ',' << series.ranks << ',' << series.nodes << ','
            << cell(one.label) << ',' << one.bytes << ',' << cell(entry.name) << ','
            << cell(name_of(entry.family)) << ',' << cell(series.unit) << ',';
        if (const auto& f = entry.statistics) {
          for (const double value :
               {f->median, f->better_quartile, f->worse_quartile, f->best, f->worst})
            out << value << ',';
          out << f->samples << ',';
          for (const auto& value : {f->p99, f->overlap}) (value ? out << *value : out) << ',';
        } else {
          out << ",,,,,,,,";
        }
        end_line(entry.skipped,
                 entry.statistics ? std::to_string(entry.statistics->disturbed) : "");
      }
    }
  }
  if (!report.partial.empty()) {
    out << cell("partial") << ",,,,,,,,,,,,,,,,";
    end_line(report.partial, "");
  }
  return out.str();
}

}  // namespace transom::report
