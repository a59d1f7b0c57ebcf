#include "tool/report/outputs.hpp"

#include "core/util/text.hpp"
#include "tool/report/document.hpp"
#include "tool/report/formats.hpp"
#include "tool/report/verdict.hpp"

#include <transom/error.hpp>

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>
#include <system_error>

namespace transom::report {
namespace {

namespace fs = std::filesystem;
using detail::concat;

std::string cannot_write(const std::string& path, int code) {
  return concat("cannot write \"", path, "\": ", detail::system_error_text(code));
}

/// Returns the file to write and then rename to `path`. A link, device or pipe is written directly.
std::string temporary_path(const std::string& path) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  return fs::exists(status) && !fs::is_regular_file(status) ? path : concat(path, ".", getpid());
}

void check_writable(const std::string& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) throw InvalidArgument(cannot_write(path, EISDIR));
  if (fs::exists(path, ignored) && access(path.c_str(), W_OK) != 0) {
    throw InvalidArgument(cannot_write(path, errno));
  }
  const std::string temporary = temporary_path(path);
  if (temporary == path) return;
  if (!std::ofstream(temporary)) throw InvalidArgument(cannot_write(path, errno));
  fs::remove(temporary, ignored);
}

}  // namespace

void write(const std::string& text, const std::string& path) {
  const std::string temporary = temporary_path(path);
  std::ofstream file(temporary, std::ios::binary);
  file << text;
  file.close();
  if (file && (temporary == path || std::rename(temporary.c_str(), path.c_str()) == 0)) return;
  const int code = errno;
  std::error_code ignored;
  if (temporary != path) fs::remove(temporary, ignored);
  throw Error(cannot_write(path, code));
}

void Outputs::check(const std::string& input) const {
  std::set<fs::path> seen;
  std::error_code ignored;
  if (!input.empty()) seen.insert(fs::weakly_canonical(fs::absolute(input), ignored));
  for (const std::string& path : {json, csv, html}) {
    if (path.empty()) continue;
    check_writable(path);
    if (temporary_path(path) == path && !fs::is_regular_file(path, ignored)) continue;
    if (!seen.insert(fs::weakly_canonical(fs::absolute(path), ignored)).second) {
      throw InvalidArgument(
          concat("\"", path, "\" is named twice. Give each file a name of its own"));
    }
  }
}

void write_results(const Json& document, const Outputs& outputs) {
  // Dumping and parsing again replaces invalid UTF-8 in every format.
  const std::string text = document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
  const Report report = parse_report(Json::parse(text));
  print_verdicts(std::cout, report);

  std::exception_ptr failure;
  const auto save = [&](const std::string& path, const auto& render) {
    try {
      if (!path.empty()) write(render(), path);
    } catch (const Error&) {
      failure = std::current_exception();  // It is thrown after the other files are written.
    }
  };
  save(outputs.json, [&]() -> const std::string& { return text; });
  save(outputs.csv, [&] { return to_csv(report); });
  save(outputs.html, [&] { return to_html(report); });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace transom::report
