#include "tool/report/text.hpp"

#include "core/util/text.hpp"

#include <cctype>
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

std::string rough_ratio(double ratio) {
  const long tenths = std::lround(10 * ratio);
  return tenths < 100 ? detail::concat(tenths / 10, ".", tenths % 10, "x")
                      : detail::concat(std::lround(ratio), "x");
}

std::string percent_text(double share) { return detail::concat(std::lround(100 * share), "%"); }

std::string wrapped(const std::string& text, const std::string& lead) {
  constexpr std::size_t columns = 80;
  std::istringstream words(text);
  std::string lines;
  std::string line = lead;
  for (std::string word; words >> word; line += word) {
    if (line.size() == lead.size()) continue;
    if (line.size() + word.size() < columns) {
      line += ' ';
    } else {
      lines += std::exchange(line, std::string(lead.size(), ' ')) + '\n';
    }
  }
  return lines + line + '\n';
}

std::string printable(std::string text, std::size_t most_bytes) {
  if (text.size() > most_bytes) {
    while (most_bytes > 0 && (static_cast<unsigned char>(text[most_bytes]) & 0xc0U) == 0x80)
      --most_bytes;  // to the start of a character
    text = text.substr(0, most_bytes) + "...";
  }
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const bool is_c1 = byte == 0xc2 && (static_cast<unsigned char>(text[i + 1]) & 0xe0U) == 0x80;
    if (is_c1) text[i + 1] = ' ';
    if (is_c1 || byte < ' ' || byte == 0x7f) text[i] = ' ';
  }
  return text;
}

std::string as_sentence(std::string text) {
  text += '.';
  text.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(text.front())));
  return text;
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

std::string kind_of(const Entry& baseline) {
  return baseline.family == Family::two_sided   ? "two-sided MPI"
         : baseline.family == Family::one_sided ? "one-sided MPI"
                                                : baseline.name;
}

std::string title_of(const std::string& variant, Family family) {
  if (family > Family::other_route || variant == "Transom") return variant;
  return detail::concat("Transom ", variant, family == Family::transom ? "*" : "");
}

}  // namespace transom::report
