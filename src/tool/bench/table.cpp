#include "tool/bench/table.hpp"

#include "core/arithmetic.hpp"
#include "core/text.hpp"
#include "tool/bench/footprint.hpp"

#include <transom/version.hpp>

#include <algorithm>
#include <iomanip>
#include <span>
#include <sstream>

namespace transom::bench {
namespace {

using detail::bytes_text;
using detail::concat;
using std::setw;

constexpr int count_width = 5;
constexpr int size_width = 14;
constexpr int value_width = 9;
constexpr int ratio_width = 8;

std::string label(const Size& size) {
  if (size.bytes == 0) return "-";
  return bytes_text(size.bytes) + (size.skew != 0 ? concat(" +", size.skew) : "");
}

}  // namespace

std::string figure(double value) {
  const int decimals = value >= 99.95     ? 0
                       : value >= 9.995   ? 1
                       : value >= 0.9995  ? 2
                       : value >= 0.09995 ? 3
                                          : 4;
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

Table::Table(std::ostream& out, const Setting& setting, std::size_t cases)
    : out_(out),
      cases_(cases),
      default_route_(setting.route),
      on_device_(setting.device.has_value()),
      rivals_(std::span(setting.contenders()).subspan(1)) {
  out_ << "Transom " << version << " on " << setting.mpi << ", " << setting.ranks << " ranks, "
       << (on_device_ ? "on " + setting.device->name : setting.kernels + " kernels")
       << ".\nPairs are rank 0 on " << setting.hosts[0] << " and rank " << setting.ranks - 1
       << " on " << setting.hosts[1] << ". ";
  if (on_device_) {
    out_ << "Transom orders by " << (setting.device->gates ? "gates" : "events")
         << ".\nEach figure is a median of turns taken in rotation. Each ratio is Transom's speed "
            "over the\ncolumn's. Two-sided synchronizes the stream, and goes by way of the host. "
            "The floor is\ncudaMemcpyAsync within a node, or the slower of the bus and the "
            "network.\n";
    if (setting.device->is_shared)
      out_ << "The pair shares one GPU, so this measures its switching between processes too.\n";
  } else {
    out_ << "Transom's route between them is " << to_string(setting.route)
         << " (*).\nEach figure is a median of turns taken in rotation. Each ratio is that route's "
            "speed over\nthe column's: above 1x, Transom wins. The floor is bare loads and "
            "stores.\n";
  }
  if (setting.progress_thread)
    out_ << "The progress thread runs, and drives the rivals' MPI too.\n";
  if (setting.crowded) out_ << "Some ranks share a core, so this measures the scheduler too.\n";
  out_.flush();
}

void Table::add(const Row& row) {
  if (row.pattern != pattern_) {
    pattern_ = row.pattern;
    heading(pattern_->name, pattern_->description);
    out_ << setw(count_width + size_width) << name_of(pattern_->unit);
    for (const Route route : routes) {
      const bool is_default = route == default_route_;
      if (!on_device_) out_ << setw(value_width) << concat(to_string(route), is_default ? "*" : "");
      if (on_device_ && is_default) out_ << setw(value_width) << name_of(Contender::transom);
    }
    for (const Contender rival : rivals_) out_ << setw(value_width + ratio_width) << name_of(rival);
    out_ << '\n';
  }
  const auto cell = [&](const Score& score) {
    return score.seconds.empty() ? note(score.skipped)
                                 : figure(in_unit(pattern_->unit, score.median()));
  };
  begin_row();
  std::ostringstream line;
  line << setw(size_width) << label(row.size);
  for (const Route route : routes) {
    if (!on_device_ || route == default_route_) line << setw(value_width) << cell(row.of(route));
  }
  for (const Contender rival : rivals_) {
    const auto ratio = speedup(row.of(Contender::transom), row.of(rival));
    line << setw(value_width) << cell(row.of(rival)) << setw(ratio_width)
         << (ratio ? figure(*ratio) + "x" : "");
  }
  const std::string text = line.str();
  out_ << text.substr(0, text.find_last_not_of(' ') + 1) << std::endl;
}

void Table::add(const Footprint& footprint) {
  heading(footprint_name, footprint_description);
  begin_row();
  if (!footprint.skipped.empty()) {
    out_ << "  " << note(footprint.skipped) << std::endl;
    return;
  }
  const std::string indent(count_width + 2, ' ');
  out_ << "  idle: " << bytes_text(footprint.idle_bytes) << '\n'
       << indent << "with " << footprint.live_buffers << " buffers of 4 KiB: " << footprint.windows
       << " windows\n"
       << indent << "over " << footprint.rounds << " rounds of allocate and drop: resident memory "
       << (footprint.resident_growth < 0 ? "-" : "+")
       << bytes_text(detail::magnitude(footprint.resident_growth)) << std::endl;
}

void Table::finish() {
  if (!notes_.empty()) out_ << "\nSkipped:\n";
  for (std::size_t i = 0; i < notes_.size(); ++i)
    out_ << "  [" << i + 1 << "] " << notes_[i] << '\n';
  out_.flush();
}

void Table::heading(std::string_view name, std::string_view description) {
  out_ << '\n' << name << ": " << description << '\n';
}

void Table::begin_row() { out_ << setw(count_width) << concat(++printed_, "/", cases_); }

std::string Table::note(const std::string& reason) {
  auto known = std::ranges::find(notes_, reason);
  if (known == notes_.end()) known = notes_.insert(known, reason);
  return concat("[", known - notes_.begin() + 1, "]");
}

}  // namespace transom::bench
