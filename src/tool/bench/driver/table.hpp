#pragma once

#include "tool/bench/harness/results.hpp"

#include <ostream>
#include <span>
#include <string>
#include <vector>

namespace transom::bench {

/// Prints each result as it arrives. The rows are numbered, so the table also shows the progress.
class Table {
 public:
  Table(std::ostream& out, const Environment& environment, std::size_t cases);

  void print_header();
  void add(const StepRow& row);
  void add(const Row& row);
  void add(const Footprint& footprint);

  /// Prints why variants were skipped.
  void finish();

 private:
  void heading(std::string_view name, std::string_view description);
  /// Prints a heading and returns true, unless the previous row had the same pattern and ranks.
  bool heading(std::string_view name, std::string_view description, const GroupInfo& group);
  void begin_row();
  [[nodiscard]] std::string note(const std::string& reason);

  std::ostream& out_;
  std::size_t cases_;
  const Environment& environment_;
  bool on_device_;
  std::span<const Variant> baselines_;
  std::size_t printed_ = 0;
  std::pair<std::string_view, GroupInfo> section_;
  std::vector<std::string> notes_;
};

}  // namespace transom::bench
