#include "tool/report/document.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "tool/report/text.hpp"

#include <transom/error.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

namespace transom::report {
namespace {

using detail::concat;

constexpr std::size_t most_series = 500;
constexpr std::size_t most_variants = 64;
constexpr std::size_t longest_name = 100;

/// Returns null if the key is absent. Unlike `value`, it copies nothing.
const Json& optional_at(const Json& object, const char* key) {
  static const Json absent;
  return object.contains(key) ? object[key] : absent;
}

std::string text_at(const Json& object, const char* key, const std::string& otherwise = {}) {
  return printable(object.contains(key) ? object[key].get<std::string>() : otherwise);
}

Entry read_entry(const std::string& name, Family family, const Json& cell) {
  Entry entry{printable(name, longest_name), family, {}, text_at(cell, "skipped")};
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
                      .overlap = {},
                      .disturbed = cell.value("disturbed", std::size_t{0})};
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
  const std::string pattern = printable(one.at("pattern").get<std::string>(), longest_name);
  const bool has_mpi = document.contains("mpi");
  const Json& hosts = optional_at(document, "hosts");
  const int ranks = one.value("ranks", has_mpi ? 2 : 0);
  const int nodes = one.value("nodes", hosts.empty() || hosts.front() == hosts.back() ? 1 : 2);
  auto series = std::ranges::find_if(report.series, [&](const Series& known) {
    return known.pattern == pattern && known.ranks == ranks && known.nodes == nodes;
  });
  if (series == report.series.end()) {
    if (report.series.size() == most_series)
      throw InvalidArgument(concat("it has more than ", most_series, " patterns"));
    const std::string description = text_at(optional_at(document, "patterns"), pattern.c_str());
    series = report.series.insert(
        series,
        {pattern, description, printable(one.at("unit").get<std::string>()), ranks, nodes, {}});
  }
  const auto bytes = one.value("bytes", std::size_t{0});
  const std::string size = size_text(bytes, one.value("skew", std::size_t{0}));
  series->cases.push_back({printable(text_at(one, "case", size), longest_name),
                           text_at(one, "detail"), bytes, std::move(entries)});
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
  add("Date", text_at(document, "date"));
  add("Command", text_at(document, "command"));
  add("Transom", text_at(document, "transom"));
  add("Compiler", text_at(document, "compiler"));
  add("MPI", text_at(document, "mpi"));
  add("Processor", text_at(document, "processor"));
  add("Ranks", document.contains("ranks") ? concat(document["ranks"].get<int>()) : "");
  add("Hosts", join(optional_at(document, "hosts"), ", ",
                    [](const Json& host) { return host.get<std::string>(); }));
  add("Binding", join(optional_at(document, "binding"), "; ", [&](const Json& node) {
        return join(node.at("ranks"), "; ", [](const Json& rank) {
          return concat("rank ", rank.at("rank").get<int>(), " on ", text_at(rank, "processors"));
        });
      }));
  add("Default route", text_at(document, "route"));
  add("Kernels", text_at(document, "kernels"));
  add("Device", text_at(optional_at(document, "device"), "name"));
  add("Ordering", text_at(optional_at(document, "device"), "ordering"));
  add("Computation",
      document.contains("compute_us")
          ? format_number(document["compute_us"].get<double>()) + " us in each whole step"
          : "");
  add("Progress thread", document.value("progress_thread", false) ? "on" : "");
  add("Crowding", document.value("crowded", false) ? "some ranks share a core" : "");
  for (const auto& [name, value] : optional_at(document, "settings").items())
    report.settings.emplace_back(printable(name), printable(value.get<std::string>()));
}

void add_cautions(Report& report, const Json& document) {
  const auto add = [&](bool applies, const std::string& text) {
    if (applies) report.cautions.push_back(text);
  };
  add(document.value("checked", false),
      "TRANSOM_CHECK is set, which makes Transom many times slower. Unset it to measure speed.");
  add(!value_in(report.settings, "TRANSOM_TRACE").empty(),
      "TRANSOM_TRACE is set, which slows every request of Transom. Unset it to measure speed.");
  for (const char* name : {"TRANSOM_ROUTE", "TRANSOM_KERNELS"}) {
    const std::string value = value_in(report.settings, name);
    add(!value.empty() && detail::in_lower_case(value) != "auto",
        concat(name, "=", value, " is set, so these are not the figures of Transom's own choice."));
  }
  add(!document.value("optimized", true),
      "This command was compiled without optimization, which slows Transom more than MPI.");
  add(document.value("progress_thread", false),
      "The progress thread ran, and drove MPI for the baselines too.");
  add(document.value("crowded", false),
      "Some ranks share a core, so this measures the scheduler too.");
  add(optional_at(optional_at(document, "device"), "shared") == true,
      "Ranks share one GPU, so this measures its switching between processes too.");
}

std::string memory_text(const Json& memory) {
  if (memory.contains("skipped"))
    return concat("Memory was not measured: ", text_at(memory, "skipped"), ".");
  const auto number = [&](const char* key) { return memory.at(key).get<std::size_t>(); };
  const auto growth = memory.at("resident_growth_bytes").get<std::ptrdiff_t>();
  return concat(
      "An idle area holds ", detail::bytes_text(number("idle_bytes")), ", and ",
      number("live_buffers"), " buffers of 4 KiB take ", number("windows"), " windows. Over ",
      number("rounds"), " rounds of allocating and freeing, resident memory ",
      growth < 0 ? "shrank" : "grew", " by ", detail::bytes_text(detail::magnitude(growth)), ".");
}

std::string partial_text(const Json& document) {
  if (!document.contains("partial")) return text_at(document, "hang");
  const Json& partial = document["partial"];
  return concat("the run finished ", partial.at("finished").get<std::size_t>(), " of ",
                partial.at("planned").get<std::size_t>(), " cases, as ",
                text_at(partial, "reason"));
}

void check_variants(const Series& series) {
  std::set<std::string_view> names;
  for (const Case& one : series.cases) {
    for (const Entry& entry : one.entries) names.insert(entry.name);
  }
  if (names.size() > most_variants)
    throw InvalidArgument(concat(series.pattern, " has more than ", most_variants, " variants"));
}

}  // namespace

Report parse_report(const Json& document) {
  Report report{.environment = {}, .series = {}, .partial = partial_text(document)};
  add_environment(report, document);
  add_cautions(report, document);
  if (document.contains("memory")) report.memory = memory_text(document["memory"]);
  using Reader = std::vector<Entry> (*)(const Json&, const Json&);
  std::size_t cases = 0;
  for (const auto& [key, read] : {std::pair<const char*, Reader>{"steps", entries_of_step},
                                  {"cases", entries_of_case},
                                  {"local", entries_of_local}}) {
    const Json& list = optional_at(document, key);
    if ((cases += list.size()) > most_cases)
      throw InvalidArgument(concat("it has more than ", most_cases, " cases"));
    for (const Json& one : list) add_case(report, one, document, read(one, document));
  }
  std::ranges::for_each(report.series, check_variants);
  return report;
}

}  // namespace transom::report
