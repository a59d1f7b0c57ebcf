#include "tool/report/formats.hpp"
#include "tool/report/text.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <sstream>

namespace transom::report {
namespace {

constexpr double left = 64;
constexpr double right = 600;
constexpr double top = 40;
constexpr double bottom = 320;

/// Colour-blind readers can tell these colours apart. The dashes distinguish the families.
constexpr std::array colours{"#0072b2", "#56b4e9",      "#009e73", "#d55e00", "#e69f00",
                             "#cc79a7", "currentColor", "#7f7f7f", "#8c510a"};
constexpr std::array dashes{"none", "none", "7 3", "2 3", "9 3 2 3", "none"};

class Plot {
 public:
  explicit Plot(const Series& series) : series_(series) {
    const auto out_of_order = [](const Case& one, const Case& next) {
      return one.bytes == 0 || next.bytes <= one.bytes;
    };
    const bool by_size =
        std::ranges::adjacent_find(series.cases, out_of_order) == series.cases.end();
    for (const Case& one : series.cases) {
      places_.push_back(by_size ? std::log(one.bytes) : static_cast<double>(places_.size()));
      for (const Entry& entry : one.entries) {
        if (!entry.statistics) continue;
        low_ = std::min(low_, std::log10(entry.statistics->median) - 0.1);
        high_ = std::max(high_, std::log10(entry.statistics->median) + 0.1);
      }
    }
    out_ << std::fixed << std::setprecision(1);
  }

  std::string draw() {
    out_
        << R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 790 380" width="790" role="img" )"
        << R"(font-family="system-ui, sans-serif" font-size="12"><title>)"
        << escaped(title_of(series_))
        << "</title>\n<rect width=\"790\" height=\"380\" fill=\"#fff\"/>\n";
    text(8, 20, "start",
         title_of(series_) + ": " + series_.unit +
             (series_.is_rate() ? ", higher is better" : ", lower is better"));
    draw_values();
    draw_sizes();
    for (std::size_t number = 0; const Entry* variant : series_.variants())
      draw(*variant, number++);
    out_ << "</svg>\n";
    return out_.str();
  }

 private:
  [[nodiscard]] double x(std::size_t index) const {
    const double share = (places_[index] - places_.front()) / (places_.back() - places_.front());
    return std::lerp(left + 20, right - 20, share);
  }

  [[nodiscard]] double y(double value) const {
    return std::lerp(bottom, top,
                     std::clamp((std::log10(value) - low_) / (high_ - low_), 0.0, 1.0));
  }

  void text(double at_x, double at_y, const char* anchor, const std::string& words,
            double angle = 0) {
    out_ << "<text transform=\"translate(" << at_x << ' ' << at_y << ") rotate(" << angle
         << ")\" text-anchor=\"" << anchor << "\">" << escaped(words) << "</text>\n";
  }

  void rule(double x1, double y1, double x2, double y2) {
    out_ << "<path d=\"M" << x1 << ' ' << y1 << 'L' << x2 << ' ' << y2
         << "\" class=\"rule\" stroke=\"#e1e4e8\"/>\n";
  }

  void draw_values() {
    const double decades = high_ - low_;
    for (auto decade = static_cast<int>(std::floor(low_)); decade <= high_; ++decade) {
      for (int digit = 1; digit < 10; ++digit) {
        const double value = digit * std::pow(10, decade);
        const bool is_marked =
            digit == 1 || decades < 0.8 || (decades < 3.5 && (digit == 2 || digit == 5));
        if (!is_marked || std::log10(value) < low_ || std::log10(value) > high_) continue;
        rule(left, y(value), right, y(value));
        std::ostringstream number;
        number << value;
        text(left - 8, y(value) + 4, "end", number.str());
      }
    }
  }

  void draw_sizes() {
    const bool is_tight = series_.cases.size() > 6;
    for (std::size_t i = 0; i < series_.cases.size(); ++i) {
      rule(x(i), top, x(i), bottom);
      text(x(i), bottom + 18, is_tight ? "end" : "middle", series_.cases[i].label,
           is_tight ? -30 : 0);
    }
  }

  void draw(const Entry& variant, std::size_t number) {
    const char* const colour = colours[number % colours.size()];
    std::ostringstream line;
    line << std::fixed << std::setprecision(1);
    out_ << "<g fill=\"" << colour << "\" stroke=\"" << colour << "\">";
    for (std::size_t i = 0, run = 0; i < series_.cases.size(); ++i) {
      const Entry* const entry = series_.cases[i].find(variant.name);
      if (entry == nullptr || !entry->statistics) {
        run = 0;
        continue;
      }
      const Statistics& own = *entry->statistics;
      line << (run++ == 0 ? 'M' : 'L') << x(i) << ' ' << y(own.median);
      out_ << "<circle cx=\"" << x(i) << "\" cy=\"" << y(own.median) << R"(" r="2.5"/><path d="M)"
           << x(i) << ' ' << y(own.better_quartile) << 'V' << y(own.worse_quartile) << "\"/>";
    }
    const double key = top + 8 + 20 * static_cast<double>(number);
    out_ << "<path d=\"" << line.str() << 'M' << right + 16 << ' ' << key
         << R"(h30" fill="none" stroke-width=")" << (variant.family == Family::transom ? 3 : 1.5)
         << "\" stroke-dasharray=\"" << dashes.at(static_cast<std::size_t>(variant.family))
         << "\"/></g>\n";
    text(right + 54, key + 4, "start", title_of(variant.name, variant.family));
  }

  const Series& series_;
  std::vector<double> places_;
  double low_ = HUGE_VAL;  // The range of the values' logarithms.
  double high_ = -HUGE_VAL;
  std::ostringstream out_;
};

}  // namespace

std::string to_svg(const Series& series) {
  return series.cases.size() < 2 || series.variants().empty() ? "" : Plot(series).draw();
}

}  // namespace transom::report
