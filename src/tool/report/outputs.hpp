#pragma once

#include "tool/report/report.hpp"

#include <string>

namespace transom::report {

/// The files that results are written to. An empty name means no file.
struct Outputs {
  std::string json;
  std::string csv;
  std::string html;

  /// Throws InvalidArgument unless all files can be written, and differ from each other and from
  /// `other`. It changes no file.
  void check(const std::string& other) const;

  /// Returns names that replace nothing: "run.json" if that does not exist, or else the first free
  /// one of "run.partial.json", "run.partial-2.json" and so on. Streams are left out.
  [[nodiscard]] Outputs with_free_names() const;

  /// Writes every file that it can, and then throws an Error that names those that failed.
  void write(const Report& report, const std::string& json_text) const;
};

/// What is printed of the results.
struct Display {
  bool tables = false;
  bool in_colour = false;

  void print(const Report& report) const;
};

}  // namespace transom::report
