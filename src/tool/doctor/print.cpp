#include "core/util/text.hpp"
#include "tool/doctor/hosts.hpp"
#include "tool/report/text.hpp"

#include <transom/version.hpp>

namespace transom::doctor {

using detail::bytes_text;
using detail::concat;
using detail::join;

NLOHMANN_JSON_SERIALIZE_ENUM(CheckResult::Status,
                             {{CheckResult::Status::verified, "verified"},
                              {CheckResult::Status::unavailable, "unavailable"},
                              {CheckResult::Status::failed, "failed"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Problem::Severity, {{Problem::Severity::warning, "warning"},
                                                 {Problem::Severity::failure, "failure"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RouteChoice, route, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BusyTarget, rank, put_completes, put_seconds, busy_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CheckResult, route, memory, result, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Problem, severity, what, remedy)

namespace {

std::string row(std::string topic, const std::string& text) {
  topic.resize(std::max<std::size_t>(topic.size() + 1, 18), ' ');
  return concat(topic, text, "\n");
}

std::string describe(const Host& host) {
  const Hardware& hardware = host.hardware;
  std::vector<std::string> ranks;
  std::vector<std::string> nodes;
  for (const auto& rank : host.node.ranks)
    ranks.push_back(concat(rank.number, " on ", rank.processors));
  for (const NumaNode& node : hardware.numa_nodes)
    nodes.push_back(concat(node.number, " with ", bytes_text(node.bytes)));
  return concat(
      "\nHost ", host.node.host, "\n", row("  Ranks", concat(join(ranks), " (processors)")),
      row("  /dev/shm", concat(bytes_text(hardware.shm_free_bytes), " free; buffers can take ",
                               bytes_text(hardware.window_room_bytes))),
      row("  NUMA nodes", join(nodes)),
      row("  GPUs", hardware.gpus.empty() ? "none: " + hardware.why_no_gpu : join(hardware.gpus)));
}

std::string describe(const BusyTarget& busy) {
  return concat("a put to rank ", busy.rank,
                busy.put_completes ? " completes" : " does not complete",
                " while that is busy: it took ", report::format_number(busy.put_seconds * 1000),
                " of ", report::format_number(busy.busy_seconds * 1000), " ms");
}

/// Consecutive checks with the same route and outcome share a row.
std::string describe(const std::vector<CheckResult>& outcomes) {
  std::string text;
  for (auto next = outcomes.begin(); next != outcomes.end();) {
    const CheckResult& first = *next;
    std::vector<std::string> kinds;
    for (; next != outcomes.end() && next->route == first.route && next->reason == first.reason;
         ++next) {
      kinds.push_back(next->memory);
    }
    text +=
        row("  " + first.route,
            concat(nlohmann::json(first.result).get<std::string>(), ": ",
                   first.result == CheckResult::Status::unavailable ? first.reason : join(kinds)));
  }
  return text.empty() ? text : "\nCopies\n" + text;
}

}  // namespace

std::string to_text(const DoctorReport& report) {
  constexpr std::size_t most_hosts = 8;
  std::vector<std::string> settings;
  for (const auto& [name, value] : report.settings) settings.push_back(concat(name, "=", value));
  std::string text =
      concat(row("Transom", std::string(version)), row("MPI", report.mpi),
             row("Thread level", report.thread_level), row("Ranks", concat(report.ranks)),
             row("Settings", settings.empty() ? "none" : join(settings)));
  for (std::size_t i = 0; i < std::min(report.hosts.size(), most_hosts); ++i)
    text += describe(report.hosts[i]);
  if (report.hosts.size() > most_hosts) {
    text += concat("\n--json has the other ", report.hosts.size() - most_hosts, " hosts.\n");
  }
  text += "\n";
  for (const auto& [topic, choice] : {std::pair("Within a node", report.on_node),
                                      std::pair("Between nodes", report.between_nodes)}) {
    if (choice) text += row(topic, concat(choice->route, ", as ", choice->reason));
  }
  if (report.busy_target) text += row("Busy target", describe(*report.busy_target));
  text += describe(report.copies);
  for (const Problem& problem : report.problems) {
    text += concat("\n", problem.severity == Problem::Severity::failure ? "FAILURE: " : "Warning: ",
                   problem.what, ".\n  ", problem.remedy, ".\n");
  }
  return concat(text, report.is_healthy() ? "\nNothing failed.\n" : "");
}

std::string to_json_text(const DoctorReport& report) {
  using Json = nlohmann::json;
  const auto or_null = [](const auto& part) { return part ? Json(*part) : Json(); };
  Json hosts = Json::array();
  for (const Host& host : report.hosts) {
    Json& entry = hosts.emplace_back(host.hardware);
    entry["name"] = host.node.host;
    for (const auto& rank : host.node.ranks) {
      entry["ranks"].push_back({{"rank", rank.number}, {"processors", rank.processors}});
    }
  }
  const Json document{{"format", "transom-doctor"},
                      {"format_version", 1},
                      {"transom", version},
                      {"healthy", report.is_healthy()},
                      {"mpi", report.mpi},
                      {"thread_level", report.thread_level},
                      {"ranks", report.ranks},
                      {"settings", report.settings},
                      {"hosts", hosts},
                      {"on_node", or_null(report.on_node)},
                      {"between_nodes", or_null(report.between_nodes)},
                      {"busy_target", or_null(report.busy_target)},
                      {"copies", report.copies},
                      {"problems", report.problems}};
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace transom::doctor
