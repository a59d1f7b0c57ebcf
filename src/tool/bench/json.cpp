#include "tool/bench/json.hpp"

#include "core/kernels/kernels.hpp"
#include "core/text.hpp"

#include <transom/error.hpp>
#include <transom/version.hpp>

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

namespace transom::bench {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;
using detail::concat;

constexpr int format_version = 1;

std::string cannot_write(const std::string& path, int code) {
  return concat("cannot write \"", path, "\": ", std::generic_category().message(code));
}

/// Where the text goes before it is renamed to `path`. A link, a device or a pipe is written to.
std::string draft_of(const std::string& path) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  return fs::exists(status) && !fs::is_regular_file(status) ? path : concat(path, ".", getpid());
}

Json to_json(const Score& score, Unit unit) {
  if (score.seconds.empty()) return {{"skipped", score.skipped}};
  return {{"median", in_unit(unit, score.median())},
          {"best", in_unit(unit, score.seconds.front())},
          {"worst", in_unit(unit, score.seconds.back())},
          {"turns", score.seconds.size()}};
}

Json to_json(const Row& row, const Setting& setting) {
  constexpr std::array keys{"transom", "one_sided", "two_sided", "floor", "cuda_aware"};
  const Unit unit = row.pattern->unit;
  Json entry{{"pattern", row.pattern->name},
             {"bytes", row.size.bytes},
             {"skew", row.size.skew},
             {"unit", name_of(unit)}};
  for (const Contender contender : setting.contenders()) {
    Json& cell = entry[keys.at(static_cast<std::size_t>(contender))] =
        to_json(row.of(contender), unit);
    const auto ratio = speedup(row.of(Contender::transom), row.of(contender));
    if (ratio && contender != Contender::transom) cell["transom_speedup"] = *ratio;
  }
  for (const Route route : routes)
    entry["routes"][std::string(to_string(route))] = to_json(row.of(route), unit);
  return entry;
}

Json to_json(const Footprint& footprint) {
  if (!footprint.skipped.empty()) return {{"skipped", footprint.skipped}};
  return {{"idle_bytes", footprint.idle_bytes},
          {"live_buffers", footprint.live_buffers},
          {"windows", footprint.windows},
          {"rounds", footprint.rounds},
          {"resident_growth_bytes", footprint.resident_growth}};
}

Json to_json(const Results& results) {
  const Setting& setting = results.setting;
  Json document{{"format", "transom-bench"},  {"format_version", format_version},
                {"transom", version},         {"mpi", setting.mpi},
                {"kernels", setting.kernels}, {"route", to_string(setting.route)},
                {"hosts", setting.hosts},     {"ranks", setting.ranks},
                {"crowded", setting.crowded}, {"progress_thread", setting.progress_thread},
                {"cases", Json::array()}};
  for (const Row& row : results.rows) document["cases"].push_back(to_json(row, setting));
  if (const auto& device = setting.device) {
    document["device"] = {{"name", device->name},
                          {"shared", device->is_shared},
                          {"ordering", device->gates ? "gates" : "events"},
                          {"device_pointers", device->device_pointers}};
  }
  if (results.footprint) document["memory"] = to_json(*results.footprint);
  return document;
}

Json to_json(const LocalPattern& pattern, const Contest& contest) {
  Json one{{"pattern", pattern.name}, {"case", contest.label}, {"unit", name_of(pattern.unit)}};
  const Entry& own = contest.entries.front();
  one["transom"] = to_json(own.score, pattern.unit);
  for (const Entry& rival : std::span(contest.entries).subspan(1)) {
    Json& cell = one["rivals"][rival.name] = to_json(rival.score, pattern.unit);
    cell["transom_speedup"] = speedup(own.score, rival.score).value();
  }
  return one;
}

void write(const Json& document, const std::string& path) {
  const std::string draft = draft_of(path);
  std::ofstream file(draft);
  file << document.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
  file.close();
  if (file && (draft == path || std::rename(draft.c_str(), path.c_str()) == 0)) return;
  const int code = errno;
  std::error_code ignored;
  if (draft != path) fs::remove(draft, ignored);
  throw Error(cannot_write(path, code));
}

}  // namespace

void check_writable(const std::string& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) throw InvalidArgument(cannot_write(path, EISDIR));
  if (fs::exists(path, ignored) && access(path.c_str(), W_OK) != 0) {
    throw InvalidArgument(cannot_write(path, errno));
  }
  const std::string draft = draft_of(path);
  if (draft == path) return;
  if (!std::ofstream(draft)) throw InvalidArgument(cannot_write(path, errno));
  fs::remove(draft, ignored);
}

void write_json(const Results& results, const std::string& path) { write(to_json(results), path); }

void write_json(const std::vector<LocalPattern>& patterns, const std::string& path) {
  Json document{{"format", "transom-bench"},
                {"format_version", format_version},
                {"transom", version},
                {"kernels", detail::kernels().name},
                {"cases", Json::array()}};
  for (const LocalPattern& pattern : patterns) {
    for (const Contest& contest : pattern.contests)
      document["local"].push_back(to_json(pattern, contest));
  }
  write(document, path);
}

}  // namespace transom::bench
