#include "core/text.hpp"
#include "tool/doctor/doctor_report.hpp"
#include "tool/report/text.hpp"

#include <transom/version.hpp>

namespace transom::doctor {

using detail::bytes_text;
using detail::concat;
using detail::join;

NLOHMANN_JSON_SERIALIZE_ENUM(Trial::Result, {{Trial::Result::verified, "verified"},
                                             {Trial::Result::unavailable, "unavailable"},
                                             {Trial::Result::failed, "failed"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Problem::Severity, {{Problem::Severity::warning, "warning"},
                                                 {Problem::Severity::failure, "failure"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RouteChoice, route, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BusyTarget, rank, put_completes, put_seconds, busy_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, route, memory, result, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Problem, severity, what, remedy)

namespace {

std::string row(std::string topic, const std::string& text) {
  topic.resize(std::max<std::size_t>(topic.size() + 1, 18), ' ');
  return concat(topic, text, "\n");
}

std::string describe(const Host& host) {
  const Equipment& has = host.equipment;
  std::vector<std::string> ranks;
  std::vector<std::string> nodes;
  for (const auto& rank : host.node.ranks)
    ranks.push_back(concat(rank.number, " on ", rank.processors));
  for (const NumaNode& node : has.numa_nodes)
    nodes.push_back(concat(node.number, " with ", bytes_text(node.bytes)));
  return concat("\nHost ", host.node.host, "\n",
                row("  Ranks", concat(join(ranks), " (processors)")),
                row("  /dev/shm", concat(bytes_text(has.shm_free_bytes), " free; buffers can take ",
                                         bytes_text(has.window_room_bytes))),
                row("  NUMA nodes", join(nodes)),
                row("  GPUs", has.gpus.empty() ? "none: " + has.why_no_gpu : join(has.gpus)));
}

std::string describe(const BusyTarget& busy) {
  return concat("a put to rank ", busy.rank,
                busy.put_completes ? " completes" : " does not complete",
                " while that is busy: it took ", report::figure(busy.put_seconds * 1000), " of ",
                report::figure(busy.busy_seconds * 1000), " ms");
}

/// A row for each run of trials with one route and one outcome.
std::string describe(const std::vector<Trial>& trials) {
  std::string text;
  for (auto next = trials.begin(); next != trials.end();) {
    const Trial& first = *next;
    std::vector<std::string> kinds;
    for (; next != trials.end() && next->route == first.route && next->reason == first.reason;
         ++next) {
      kinds.push_back(next->memory);
    }
    text += row("  " + first.route,
                concat(nlohmann::json(first.result).get<std::string>(), ": ",
                       first.result == Trial::Result::unavailable ? first.reason : join(kinds)));
  }
  return text.empty() ? text : "\nCopies\n" + text;
}

}  // namespace

std::string to_text(const Findings& findings) {
  constexpr std::size_t most_hosts = 8;
  std::vector<std::string> settings;
  for (const auto& [name, value] : findings.settings) settings.push_back(concat(name, "=", value));
  std::string text =
      concat(row("Transom", std::string(version)), row("MPI", findings.mpi),
             row("Thread level", findings.thread_level), row("Ranks", concat(findings.ranks)),
             row("Settings", settings.empty() ? "none" : join(settings)));
  for (std::size_t i = 0; i < std::min(findings.hosts.size(), most_hosts); ++i)
    text += describe(findings.hosts[i]);
  if (findings.hosts.size() > most_hosts) {
    text += concat("\n--json has the other ", findings.hosts.size() - most_hosts, " hosts.\n");
  }
  text += "\n";
  for (const auto& [topic, choice] : {std::pair("Within a node", findings.on_node),
                                      std::pair("Between nodes", findings.between_nodes)}) {
    if (choice) text += row(topic, concat(choice->route, ", as ", choice->reason));
  }
  if (findings.busy_target) text += row("Busy target", describe(*findings.busy_target));
  text += describe(findings.copies);
  for (const Problem& problem : findings.problems) {
    text += concat("\n", problem.severity == Problem::Severity::failure ? "FAILURE: " : "Warning: ",
                   problem.what, ".\n  ", problem.remedy, ".\n");
  }
  return concat(text, findings.is_healthy() ? "\nNothing failed.\n" : "");
}

std::string to_json_text(const Findings& findings) {
  using Json = nlohmann::json;
  const auto or_null = [](const auto& part) { return part ? Json(*part) : Json(); };
  Json hosts = Json::array();
  for (const Host& host : findings.hosts) {
    Json& entry = hosts.emplace_back(host.equipment);
    entry["name"] = host.node.host;
    for (const auto& rank : host.node.ranks) {
      entry["ranks"].push_back({{"rank", rank.number}, {"processors", rank.processors}});
    }
  }
  const Json document{{"format", "transom-doctor"},
                      {"format_version", 1},
                      {"transom", version},
                      {"healthy", findings.is_healthy()},
                      {"mpi", findings.mpi},
                      {"thread_level", findings.thread_level},
                      {"ranks", findings.ranks},
                      {"settings", findings.settings},
                      {"hosts", hosts},
                      {"on_node", or_null(findings.on_node)},
                      {"between_nodes", or_null(findings.between_nodes)},
                      {"busy_target", or_null(findings.busy_target)},
                      {"copies", findings.copies},
                      {"problems", findings.problems}};
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace transom::doctor
