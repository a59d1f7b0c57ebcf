#pragma once

#include "tool/bench/harness/options.hpp"
#include "tool/job/interruption.hpp"
#include "tool/job/watchdog.hpp"
#include "tool/report/document.hpp"

#include <nlohmann/json.hpp>

#include <mutex>

namespace transom::bench {

/// Collects a run's results on its first rank, shows the progress, and delivers the results.
///
/// It saves the finished cases after each one, marked as partial, so that they outlast a crash or
/// SIGKILL. Partial results never replace a file that was there before the run. Thread-safe.
class Recorder {
 public:
  /// `document` describes the run, and has no cases yet.
  Recorder(report::Json document, std::size_t planned_cases, const Options& options);

  void set_route(std::string_view route);
  void begin_case(std::string_view pattern, const std::string& label);

  /// Merges a document that holds one case.
  void add(const report::Json& finished);

  /// Prints the results and writes the files, unless the run has been cut short. Throws Error.
  void finish();

  /// These handlers cut the run short, and deliver the partial results.
  [[nodiscard]] tool::Interruption::Handler signal_handler();
  [[nodiscard]] tool::Watchdog::HangHandler hang_handler();

 private:
  struct Rendered {
    std::string json;
    report::Report report;
  };

  void cut_short(const std::string& reason, bool is_hang);
  void mark_partial(const std::string& reason);
  [[nodiscard]] Rendered render() const;
  [[nodiscard]] Rendered close();

  std::mutex mutex_;
  report::Json document_;
  const Options& options_;
  report::Outputs partial_files_;
  std::size_t planned_;
  std::size_t finished_ = 0;
  std::string pattern_;
  bool rewrites_line_;
  bool is_closed_ = false;
};

}  // namespace transom::bench
