#include "tool/bench/driver/table.hpp"

#include "core/arithmetic.hpp"
#include "core/text.hpp"
#include "tool/bench/patterns/footprint.hpp"
#include "tool/report/text.hpp"

#include <transom/version.hpp>

#include <algorithm>
#include <iomanip>
#include <span>
#include <sstream>

namespace transom::bench {
namespace {

using detail::bytes_text;
using detail::concat;
using report::figure;
using std::setw;

constexpr int count_width = 7;
constexpr int size_width = 14;
constexpr int value_width = 9;
constexpr int ratio_width = 8;

}  // namespace

Table::Table(std::ostream& out, const Setting& setting, std::size_t cases)
    : out_(out),
      cases_(cases),
      setting_(setting),
      on_device_(setting.device.has_value()),
      rivals_(std::span(setting.contenders()).subspan(1)) {}

void Table::introduce() {
  out_ << "Transom " << version << " on " << setting_.mpi << ", "
       << report::group_text(setting_.ranks, static_cast<int>(setting_.nodes.size())) << ", "
       << (on_device_ ? "on " + setting_.device->name : setting_.kernels + " kernels")
       << ".\nEach figure is a median of turns taken in rotation. Each ratio is the speed of "
          "Transom's\ndefault route (*) over that contender's: above 1x, Transom wins. ";
  if (on_device_) {
    out_ << "It orders by " << (setting_.device->gates ? "gates" : "events")
         << ".\nRivals synchronize the stream, and go by way of the host. The floor is "
            "cudaMemcpyAsync within\na node, or the slower of the bus and the network.\n";
    if (setting_.device->is_shared)
      out_ << "Ranks share one GPU, so this measures its switching between processes too.\n";
  } else {
    out_ << "The floor is bare loads\nand stores.\n";
  }
  if (setting_.compute) {
    out_ << "Each whole step includes " << figure(Seconds(*setting_.compute).count() * 1e6)
         << " us of computation.\n";
  }
  if (setting_.progress_thread)
    out_ << "The progress thread runs, and drives the rivals' MPI too.\n";
  if (setting_.crowded) out_ << "Some ranks share a core, so this measures the scheduler too.\n";
  out_.flush();
}

void Table::add(const StepRow& row) {
  heading(row.pattern->name, row.pattern->description, row.group);
  begin_row();
  const std::string title =
      concat("  ", row.label.size, row.label.detail.empty() ? "" : ", ", row.label.detail);
  constexpr int name_width = 28;
  out_ << std::left << setw(name_width) << title << std::right;
  for (const char* column : {"us", "ratio", "p99", "spread", "overlap"})
    out_ << setw(value_width) << column;
  out_ << '\n';

  const auto own = std::ranges::find(row.entries, report::Family::transom, &StepEntry::family);
  const auto percent = [](double share) { return concat(std::lround(100 * share), "%"); };
  for (const StepEntry& entry : row.entries) {
    const Score& score = entry.score;
    out_ << setw(count_width + name_width) << report::title_of(entry.name, entry.family)
         << setw(value_width);
    if (score.seconds.empty()) {
      out_ << note(score.skipped) << '\n';
      continue;
    }
    const auto ratio = &entry == &*own ? std::nullopt : speedup(own->score, score);
    const double spread =
        (quantile(score.seconds, 0.75) - quantile(score.seconds, 0.25)) / score.median();
    out_ << figure(score.median() * 1e6) << setw(value_width) << (ratio ? figure(*ratio) + "x" : "")
         << setw(value_width) << figure(entry.p99 * 1e6) << setw(value_width) << percent(spread)
         << setw(value_width) << percent(entry.overlap) << '\n';
  }
  out_.flush();
}

void Table::add(const Row& row) {
  const Unit unit = row.pattern->unit;
  if (heading(row.pattern->name, row.pattern->description, row.group)) {
    out_ << setw(count_width + size_width) << name_of(unit);
    for (const Route route : row.group.routes) {
      const bool is_default = route == row.group.route;
      out_ << setw(value_width) << concat(to_string(route), is_default ? "*" : "");
    }
    for (const Contender rival : rivals_) out_ << setw(value_width + ratio_width) << name_of(rival);
    out_ << '\n';
  }
  const auto cell = [&](const Score& score) {
    return score.seconds.empty() ? note(score.skipped) : figure(in_unit(unit, score.median()));
  };
  begin_row();
  std::ostringstream line;
  line << setw(size_width) << label(row.size);
  for (const Route route : row.group.routes) {
    line << setw(value_width) << cell(row.of(route));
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

bool Table::heading(std::string_view name, std::string_view description, const Group& group) {
  if (std::exchange(section_, {name, group}) == std::pair(name, group)) return false;
  heading(concat(name, ", ", report::group_text(group.ranks, group.nodes)), description);
  return true;
}

void Table::begin_row() { out_ << setw(count_width) << concat(++printed_, "/", cases_); }

std::string Table::note(const std::string& reason) {
  auto known = std::ranges::find(notes_, reason);
  if (known == notes_.end()) known = notes_.insert(known, reason);
  return concat("[", known - notes_.begin() + 1, "]");
}

}  // namespace transom::bench
