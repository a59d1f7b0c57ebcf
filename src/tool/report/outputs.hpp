#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

namespace transom::report {

/// The files that results go to; empty for none.
struct Outputs {
  std::string json;
  std::string csv;
  std::string html;

  /// Throws InvalidArgument, saying why, unless all can be written, and none is another or `input`.
  /// Changes no file.
  void check(const std::string& input = {}) const;
};

/// A file that is already there is replaced only by a complete one. Throws Error.
void write(const std::string& text, const std::string& path);

/// Prints the verdicts, and writes the files.
void write_results(const nlohmann::ordered_json& document, const Outputs& outputs);

}  // namespace transom::report
