#include "tool/bench/driver/table.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "tool/bench/patterns/patterns.hpp"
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
using report::format_number;
using std::setw;

constexpr int count_width = 7;
constexpr int size_width = 14;
constexpr int value_width = 9;
constexpr int ratio_width = 8;

}  // namespace

Table::Table(std::ostream& out, const Environment& environment, std::size_t cases)
    : out_(out),
      cases_(cases),
      environment_(environment),
      on_device_(environment.device.has_value()),
      baselines_(std::span(environment.variants()).subspan(1)) {}

void Table::print_header() {
  out_ << "Transom " << version << " on " << environment_.mpi << ", "
       << report::group_text(environment_.ranks, static_cast<int>(environment_.nodes.size()))
       << ", "
       << (on_device_ ? "on " + environment_.device->name : environment_.kernels + " kernels")
       << ".\nEach figure is a median of turns taken in rotation. Each ratio is the speed of "
          "Transom's\ndefault route (*) over that contender's: above 1x, Transom wins. ";
  if (on_device_) {
    out_ << "It orders by " << (environment_.device->gates ? "gates" : "events")
         << ".\nRivals synchronize the stream, and go by way of the host. The floor is "
            "cudaMemcpyAsync within\na node, or the slower of the bus and the network.\n";
    if (environment_.device->is_shared)
      out_ << "Ranks share one GPU, so this measures its switching between processes too.\n";
  } else {
    out_
        << "The floor is bare loads\nand stores, or between nodes the messages of a fence in plain "
           "MPI, unless a pattern\nnames another.\n";
  }
  if (environment_.compute) {
    out_ << "Each whole step includes "
         << format_number(Seconds(*environment_.compute).count() * 1e6) << " us of computation.\n";
  }
  if (environment_.progress_thread)
    out_ << "The progress thread runs, and drives the rivals' MPI too.\n";
  if (environment_.oversubscribed)
    out_ << "Some ranks share a core, so this measures the scheduler too.\n";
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

  const auto own = std::ranges::find(row.entries, report::Family::transom, &VariantResult::family);
  const auto percent = [](double share) { return concat(std::lround(100 * share), "%"); };
  for (const VariantResult& entry : row.entries) {
    const Samples& samples = entry.samples;
    out_ << setw(count_width + name_width) << report::title_of(entry.name, entry.family)
         << setw(value_width);
    if (samples.seconds.empty()) {
      out_ << note(samples.skipped) << '\n';
      continue;
    }
    const auto ratio = &entry == &*own ? std::nullopt : speedup(own->samples, samples);
    const double spread =
        (quantile(samples.seconds, 0.75) - quantile(samples.seconds, 0.25)) / samples.median();
    out_ << format_number(samples.median() * 1e6) << setw(value_width)
         << (ratio ? format_number(*ratio) + "x" : "") << setw(value_width)
         << format_number(entry.p99 * 1e6) << setw(value_width) << percent(spread)
         << setw(value_width) << percent(entry.overlap) << '\n';
  }
  out_.flush();
}

void Table::add(const Row& row) {
  const Unit unit = row.pattern->unit;
  std::vector<Variant> baselines(baselines_.begin(), baselines_.end());
  if (!row.pattern->extra.empty()) baselines.push_back(Variant::extra);
  if (heading(row.pattern->name, row.pattern->description, row.group)) {
    out_ << setw(count_width + size_width) << name_of(unit);
    if (!row.group.route) out_ << setw(value_width) << concat(row.group.default_name(), "*");
    for (const Route route : row.group.routes) {
      const bool is_default = route == row.group.route;
      out_ << setw(value_width) << concat(to_string(route), is_default ? "*" : "");
    }
    for (const Variant baseline : baselines)
      out_ << setw(value_width + ratio_width) << row.name_of(baseline);
    out_ << '\n';
  }
  const auto cell = [&](const Samples& samples) {
    return samples.seconds.empty() ? note(samples.skipped)
                                   : format_number(in_unit(unit, samples.median()));
  };
  begin_row();
  std::ostringstream line;
  line << setw(size_width) << row.size.label();
  if (!row.group.route) line << setw(value_width) << cell(row.of(Variant::transom));
  for (const Route route : row.group.routes) {
    line << setw(value_width) << cell(row.of(route));
  }
  for (const Variant baseline : baselines) {
    const auto ratio = speedup(row.of(Variant::transom), row.of(baseline));
    line << setw(value_width) << cell(row.of(baseline)) << setw(ratio_width)
         << (ratio ? format_number(*ratio) + "x" : "");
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
       << indent << "over " << footprint.rounds << " rounds of allocate and free: resident memory "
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

bool Table::heading(std::string_view name, std::string_view description, const GroupInfo& group) {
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
