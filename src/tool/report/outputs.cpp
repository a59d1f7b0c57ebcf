#include "tool/report/outputs.hpp"

#include "core/util/text.hpp"
#include "tool/report/files.hpp"
#include "tool/report/formats.hpp"

#include <transom/error.hpp>

#include <iostream>
#include <set>

namespace transom::report {
namespace {

namespace fs = std::filesystem;
using detail::concat;

std::string free_name(const std::string& path) {
  if (path.empty() || !plain_file(path)) return {};
  std::error_code ignored;
  fs::path name = path;
  for (int number = 1; fs::exists(name, ignored); ++number) {
    name = fs::path(path).replace_extension(concat("partial", number > 1 ? concat("-", number) : "",
                                                   fs::path(path).extension().string()));
  }
  return name;
}

}  // namespace

void Outputs::check(const std::string& other) const {
  std::set<std::optional<fs::path>> seen;
  if (!other.empty()) seen.insert(plain_file(other));
  for (const std::string& path : {json, csv, html}) {
    if (path.empty()) continue;
    check_writable(path);
    if (const auto file = plain_file(path); file && !seen.insert(file).second) {
      throw InvalidArgument(
          concat("\"", path, "\" is named twice. Give each file a name of its own"));
    }
  }
}

Outputs Outputs::with_free_names() const {
  return {free_name(json), free_name(csv), free_name(html)};
}

void Outputs::write(const Report& report, const std::string& json_text) const {
  std::string failures;
  const auto save = [&](const std::string& path, const auto& render) {
    try {
      if (!path.empty()) report::write(render(), path);
    } catch (const Error& error) {
      failures += concat(failures.empty() ? "" : "; ", detail::without_prefix(error.what()));
    }
  };
  save(json, [&]() -> const std::string& { return json_text; });
  save(csv, [&] { return to_csv(report); });
  save(html, [&] { return to_html(report); });
  if (!failures.empty()) throw Error(failures);
}

void Display::print(const Report& report) const {
  print_summary(std::cout, report, in_colour);
  if (tables) {
    print_tables(std::cout, report);
  } else if (!report.series.empty()) {
    std::cout << "\nAdd --tables to see every figure.\n";
  }
  std::cout.flush();
}

}  // namespace transom::report
