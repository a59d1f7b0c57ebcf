#include "tool/report/document.hpp"

#include "core/util/text.hpp"
#include "tool/report/text.hpp"

#include <transom/error.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>

namespace transom::report {
namespace {

using detail::concat;

/// Replaces control characters, which a terminal would interpret.
std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return text;
}

std::string text_at(const Json& object, const char* key, const std::string& otherwise = {}) {
  return printable(object.value(key, otherwise));
}

Entry read_entry(const std::string& name, Family family, const Json& cell) {
  Entry entry{printable(name), family, {}, text_at(cell, "skipped")};
  if (cell.contains("skipped")) return entry;
  const auto positive = [&](const char* key, const char* otherwise) {
    const auto value = cell.at(cell.contains(key) ? key : otherwise).get<double>();
    if (value < 1e-30 || value > 1e30)
      throw InvalidArgument(concat("the ", key, " of ", entry.name, " is no figure"));
    return value;
  };
  entry.statistics = {.median = positive("median", "median"),
                      .better_quartile = positive("better_quartile", "best"),
                      .worse_quartile = positive("worse_quartile", "worst"),
                      .best = positive("best", "best"),
                      .worst = positive("worst", "worst"),
                      .samples = cell.at("turns").get<std::size_t>(),
                      .p99 = {},
                      .overlap = {}};
  if (cell.contains("p99")) entry.statistics->p99 = positive("p99", "p99");
  if (cell.contains("overlap"))
    entry.statistics->overlap = std::clamp(cell["overlap"].get<double>(), 0.0, 1.0);
  return entry;
}

Family family_of(const Json& cell) {
  const auto* const known = std::ranges::find(family_names, text_at(cell, "family"));
  return known == family_names.end() ? Family::non_mpi
                                     : static_cast<Family>(known - family_names.begin());
}

std::vector<Entry> entries_of_step(const Json& step, const Json& /*document*/) {
  std::vector<Entry> entries;
  for (const auto& [name, cell] : step.at("contenders").items())
    entries.push_back(read_entry(name, family_of(cell), cell));
  return entries;
}

std::vector<Entry> entries_of_case(const Json& one, const Json& document) {
  const std::string route = text_at(one, "route", text_at(document, "route"));
  std::vector<Entry> entries{read_entry(route, Family::transom, one.at("transom"))};
  if (one.contains("routes")) {
    for (const auto& [name, cell] : one["routes"].items()) {
      if (name != route) entries.push_back(read_entry(name, Family::other_route, cell));
    }
  }
  const auto add = [&](const char* key, const char* name, Family family) {
    if (one.contains(key)) entries.push_back(read_entry(name, family, one[key]));
  };
  add("two_sided", "two-sided", Family::two_sided);
  add("cuda_aware", "CUDA-aware", Family::two_sided);
  add("one_sided", "one-sided", Family::one_sided);
  add("floor", "floor", Family::non_mpi);
  if (one.contains("rivals")) {
    for (const auto& [name, cell] : one["rivals"].items())
      entries.push_back(read_entry(name, family_of(cell), cell));
  }
  return entries;
}

std::vector<Entry> entries_of_local(const Json& one, const Json& /*document*/) {
  std::vector<Entry> entries{read_entry("Transom", Family::transom, one.at("transom"))};
  for (const auto& [name, cell] : one.at("rivals").items())
    entries.push_back(read_entry(name, family_of(cell), cell));
  return entries;
}

void add_case(Report& report, const Json& one, const Json& document, std::vector<Entry> entries) {
  const std::string pattern = printable(one.at("pattern").get<std::string>());
  const bool has_mpi = document.contains("mpi");
  const Json hosts = document.value("hosts", Json::array({""}));
  const int ranks = one.value("ranks", has_mpi ? 2 : 0);
  const int nodes = one.value("nodes", hosts.empty() || hosts.front() == hosts.back() ? 1 : 2);
  auto series = std::ranges::find_if(report.series, [&](const Series& known) {
    return known.pattern == pattern && known.ranks == ranks && known.nodes == nodes;
  });
  if (series == report.series.end()) {
    const std::string description =
        text_at(document.value("patterns", Json::object()), pattern.c_str());
    series = report.series.insert(
        series,
        {pattern, description, printable(one.at("unit").get<std::string>()), ranks, nodes, {}});
  }
  const auto bytes = one.value("bytes", std::size_t{0});
  const std::string size = size_text(bytes, one.value("skew", std::size_t{0}));
  series->cases.push_back(
      {text_at(one, "case", size), text_at(one, "detail"), bytes, std::move(entries)});
}

void add_environment(Report& report, const Json& document) {
  const auto add = [&](const char* name, const std::string& text) {
    if (!text.empty()) report.environment.emplace_back(name, printable(text));
  };
  const auto join = [](const Json& list, const char* between, auto text_of) {
    constexpr std::size_t most_shown = 16;
    std::string text;
    for (std::size_t i = 0; i < std::min(list.size(), most_shown); ++i)
      text += concat(i == 0 ? "" : between, text_of(list.at(i)));
    return list.size() > most_shown
               ? concat(text, between, "and ", list.size() - most_shown, " more")
               : text;
  };
  add("Transom", text_at(document, "transom"));
  add("MPI", text_at(document, "mpi"));
  add("Ranks", document.contains("ranks") ? concat(document["ranks"].get<int>()) : "");
  add("Hosts", join(document.value("hosts", Json::array()), ", ",
                    [](const Json& host) { return host.get<std::string>(); }));
  add("Binding", join(document.value("binding", Json::array()), "; ", [&](const Json& node) {
        return join(node.at("ranks"), "; ", [](const Json& rank) {
          return concat("rank ", rank.at("rank").get<int>(), " on ", text_at(rank, "processors"));
        });
      }));
  add("Default route", text_at(document, "route"));
  add("Kernels", text_at(document, "kernels"));
  add("Device", text_at(document.value("device", Json::object()), "name"));
  add("Ordering", text_at(document.value("device", Json::object()), "ordering"));
  add("Computation",
      document.contains("compute_us")
          ? format_number(document["compute_us"].get<double>()) + " us in each whole step"
          : "");
  add("Progress thread", document.value("progress_thread", false) ? "on" : "");
  add("Crowding", document.value("crowded", false) ? "some ranks share a core" : "");
}

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::error_code ignored;
  const int code = !file ? errno : std::filesystem::is_directory(path, ignored) ? EISDIR : 0;
  if (code != 0)
    throw InvalidArgument(concat("cannot read \"", path, "\": ", detail::system_error_text(code)));
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

/// Returns the JSON library's message without its error code.
std::string reason_of(const Json::exception& error) {
  const std::string_view text = error.what();
  return printable(std::string(text.substr(text.find(']') + 2, 200)));
}

}  // namespace

Json load(const std::string& path) {
  const auto invalid_file = [&](const auto&... why) {
    return InvalidArgument(concat("\"", path, "\" ", why...));
  };
  constexpr const char* wanted = ". Give a file from transom bench --json";
  const std::string text = read_file(path);
  if (text.empty()) throw invalid_file("is empty", wanted);
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    throw invalid_file("is UTF-16. Save it as UTF-8");
  Json document;
  try {
    document = Json::parse(text);
  } catch (const Json::parse_error& error) {
    if (error.byte > text.size())
      throw invalid_file("is cut off after ", text.size(),
                         " bytes. Copy it again, or repeat the run");
    throw invalid_file("is not JSON: ", reason_of(error), wanted);
  } catch (const Json::exception& error) {
    throw invalid_file("is damaged: ", reason_of(error));
  }
  if (!document.is_object() || document.value("format", Json()) != format_name) {
    throw invalid_file("is JSON, but does not hold Transom's results", wanted);
  }
  try {
    const int version = document.at("format_version").get<int>();
    if (version <= format_version) {
      static_cast<void>(parse_report(document));
      return document;
    }
  } catch (const Json::exception& error) {
    throw invalid_file("is damaged: ", reason_of(error));
  } catch (const InvalidArgument& error) {
    throw invalid_file("is damaged: ", detail::without_prefix(error.what()));
  }
  throw invalid_file("has format version ", document["format_version"].dump(),
                     ", but this transom reads up to ", format_version, ". Use a newer one");
}

Report parse_report(const Json& document) {
  Report report{.environment = {}, .series = {}, .hang = text_at(document, "hang")};
  add_environment(report, document);
  using Reader = std::vector<Entry> (*)(const Json&, const Json&);
  for (const auto& [key, read] : {std::pair<const char*, Reader>{"steps", entries_of_step},
                                  {"cases", entries_of_case},
                                  {"local", entries_of_local}}) {
    if (!document.contains(key)) continue;
    for (const Json& one : document[key]) add_case(report, one, document, read(one, document));
  }
  return report;
}

}  // namespace transom::report
