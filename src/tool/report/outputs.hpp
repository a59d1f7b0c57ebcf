#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

namespace transom::report {

/// The files that results are written to. An empty name means no file.
struct Outputs {
  std::string json;
  std::string csv;
  std::string html;

  /// Throws InvalidArgument unless all files can be written, and differ from each other and from
  /// `input`. It changes no file.
  void check(const std::string& input = {}) const;
};

/// Replaces an existing file only once the new one is complete. Throws Error.
void write(const std::string& text, const std::string& path);

/// Prints the verdicts, and writes the files.
void write_results(const nlohmann::ordered_json& document, const Outputs& outputs);

}  // namespace transom::report
