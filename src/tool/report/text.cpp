#include "tool/report/text.hpp"

#include "core/util/text.hpp"

#include <iomanip>
#include <sstream>

namespace transom::report {

std::string format_number(double value) {
  const int decimals = value >= 99.95     ? 0
                       : value >= 9.995   ? 1
                       : value >= 0.9995  ? 2
                       : value >= 0.09995 ? 3
                                          : 4;
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

std::string size_text(std::size_t bytes, std::size_t skew) {
  return bytes == 0 ? "-"
                    : detail::bytes_text(bytes) + (skew != 0 ? detail::concat(" +", skew) : "");
}

std::string group_text(int ranks, int nodes) {
  return detail::concat(ranks, ranks == 1 ? " rank on " : " ranks on ",
                        nodes == 1 ? "one node" : detail::concat(nodes, " nodes"));
}

std::string title_of(const Series& series) {
  return series.ranks == 0 ? series.pattern
                           : series.pattern + ", " + group_text(series.ranks, series.nodes);
}

std::string title_of(const std::string& variant, Family family) {
  if (family > Family::other_route || variant == "Transom") return variant;
  return detail::concat("Transom ", variant, family == Family::transom ? "*" : "");
}

}  // namespace transom::report
