#include "tool/bench/driver/recorder.hpp"

#include "core/util/text.hpp"
#include "tool/job/terminal.hpp"

#include <transom/error.hpp>

#include <iostream>

namespace transom::bench {
namespace {

using report::Json;
using report::Outputs;

constexpr const char* erase_line = "\r\x1b[K";
constexpr std::array each_format{&Outputs::json, &Outputs::csv, &Outputs::html};

}  // namespace

Recorder::Recorder(Json document, std::size_t planned_cases, const Options& options)
    : document_(std::move(document)),
      options_(options),
      partial_files_(options.outputs.with_free_names()),
      planned_(planned_cases),
      rewrites_line_(tool::prints_to_terminal()) {
  // This is said beforehand, because after Ctrl-C some launchers pass on no more output.
  for (const auto format : each_format) {
    const std::string& partial = partial_files_.*format;
    if (partial.empty() || partial == options.outputs.*format) continue;
    std::cout << options.outputs.*format
              << " is kept until the run is complete. Partial results go to " << partial << ".\n";
  }
}

void Recorder::set_route(std::string_view route) {
  const std::scoped_lock lock(mutex_);
  document_["route"] = route;
}

void Recorder::begin_case(std::string_view pattern, const std::string& label) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) return;
  if (rewrites_line_) {
    std::cout << erase_line << "Measuring case " << finished_ + 1 << " of " << planned_ << ": "
              << pattern << ' ' << label;
  } else if (std::exchange(pattern_, pattern) != pattern) {
    if (finished_ == 0)
      std::cout << "Measuring " << planned_ << (planned_ == 1 ? " case:" : " cases:");
    std::cout << ' ' << pattern;
  }
  std::cout.flush();
}

void Recorder::add(const Json& finished) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) return;
  for (const auto& [key, value] : finished.items()) {
    Json& all = document_[key];
    value.is_array() ? all.push_back(value.front()) : all.update(value);
  }
  ++finished_;
  if (options_.outputs.json.empty() && options_.outputs.csv.empty() &&
      options_.outputs.html.empty())
    return;
  mark_partial("it was killed, failed, or is still running");
  try {
    const Rendered results = render();
    partial_files_.write(results.report, results.json);
  } catch (const Error&) {  // The run goes on, and its end reports a failure that lasts.
  }
}

void Recorder::finish() {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) return;
  document_.erase("partial");
  const Rendered results = close();
  options_.outputs.write(results.report, results.json);
  for (const auto format : each_format) {
    const std::string& partial = partial_files_.*format;
    if (partial != options_.outputs.*format) std::remove(partial.c_str());
  }
}

tool::Interruption::Handler Recorder::signal_handler() {
  return [this](const std::string& signal) { cut_short("it was interrupted by " + signal, false); };
}

tool::Watchdog::HangHandler Recorder::hang_handler() {
  return [this](const std::string& what, const std::string& variant) {
    cut_short(detail::concat(what, ". ",
                             variant.empty() ? "" : "--skip " + variant + " leaves that out, and ",
                             "--time-limit allows more"),
              true);
  };
}

void Recorder::cut_short(const std::string& reason, bool is_hang) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) return detail::warn(reason);
  mark_partial(reason);
  if (is_hang) document_["hang"] = reason;
  const Rendered results = close();
  Outputs files = partial_files_;
  for (const auto format : each_format) {
    if ((files.*format).empty()) files.*format = options_.outputs.*format;  // a stream, if anything
  }
  files.write(results.report, results.json);
}

void Recorder::mark_partial(const std::string& reason) {
  document_["partial"] = {{"finished", finished_}, {"planned", planned_}, {"reason", reason}};
}

Recorder::Rendered Recorder::render() const {
  // Dumping and parsing again replaces invalid UTF-8 in every format.
  std::string json = document_.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
  report::Report parsed = report::parse_report(Json::parse(json));
  return {std::move(json), std::move(parsed)};
}

Recorder::Rendered Recorder::close() {
  is_closed_ = true;
  Rendered results = render();
  std::cout << (rewrites_line_ ? erase_line : "\n\n");
  options_.display.print(results.report);
  return results;
}

}  // namespace transom::bench
