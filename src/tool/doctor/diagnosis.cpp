#include "tool/doctor/diagnosis.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/settings.hpp"
#include "core/util/text.hpp"
#include "mpi/runtime/progress_hook.hpp"

#include <set>

namespace transom::doctor {
namespace {

using detail::concat;

void add_warning(Findings& findings, std::string what, std::string remedy) {
  findings.problems.push_back({Problem::Severity::warning, std::move(what), std::move(remedy)});
}

/// Once for all the hosts of which it is true, as a job may have thousands.
template <class Predicate, class Describe>
void check_hosts(Findings& findings, Predicate is_ill, Describe describe) {
  const auto first = std::ranges::find_if(findings.hosts, is_ill);
  if (first == findings.hosts.end()) return;
  const auto others = std::ranges::count_if(findings.hosts, is_ill) - 1;
  Problem problem = describe(*first);
  add_warning(findings,
              concat("on ", first->node.host, others > 0 ? concat(" and ", others, " more") : "",
                     ", ", problem.what),
              problem.remedy);
}

void diagnose_hosts(Findings& findings) {
  const auto fixed = [](const char* what, const char* remedy) {
    return [=](const Host&) { return Problem{Problem::Severity::warning, what, remedy}; };
  };
  const auto is_crowded = [](const Host& host) {
    return host.node.processors < host.node.ranks.size();
  };
  const auto is_unbound = [&](const Host& host) {
    std::set<std::string> bindings;
    for (const auto& rank : host.node.ranks) bindings.insert(rank.processors);
    return host.node.ranks.size() > 1 && bindings.size() == 1 && !is_crowded(host);
  };
  const auto is_short = [](const Host& host) {
    return host.equipment.window_room_bytes < 64 * detail::mib * host.node.ranks.size();
  };
  check_hosts(findings, is_crowded,
              fixed("there are more ranks than processors, so waits are slow",
                    "Start fewer ranks on a host, or ask the scheduler for more cores"));
  check_hosts(findings, is_unbound,
              fixed("the ranks are not bound, and may move away from their memory",
                    "Give mpiexec --bind-to core, or srun --cpu-bind=cores"));
  check_hosts(findings, is_short, [](const Host& host) {
    return failure_from("there is little room for buffers", host.equipment.window_limit,
                        "Free some memory");
  });
  if (std::ranges::any_of(findings.hosts,
                          [](const Host& host) { return !host.equipment.gpus.empty(); })) {
    check_hosts(
        findings, [](const Host& host) { return host.equipment.gpus.empty(); },
        fixed("no GPU is seen, so there can be no device area",
              "Check CUDA_VISIBLE_DEVICES there"));
  }
}

std::string way_round(const Trial& trial) {
  if (trial.memory == "device" || trial.memory == "pinned" || trial.memory == "managed") {
    return "Check the GPU with nvidia-smi, and try TRANSOM_ORDERING=events and "
           "TRANSOM_ROUTE=message";
  }
  return trial.route == "message" ? "Try TRANSOM_KERNELS=portable, and then another MPI"
                                  : "Set TRANSOM_ROUTE=message";
}

}  // namespace

Problem failure_from(const std::string& context, std::string_view message,
                     const std::string& otherwise) {
  message = detail::without_prefix(message);
  const std::size_t stop = message.rfind(". ");
  return {Problem::Severity::failure,
          concat(context, context.empty() ? "" : ": ", message.substr(0, stop)),
          stop == std::string_view::npos ? otherwise : std::string(message.substr(stop + 2))};
}

void diagnose(Findings& findings) {
  for (const std::string& name : detail::unknown_settings()) {
    add_warning(findings, concat(name, " is no setting, and is ignored"),
                concat("Unset it, or use one of ", detail::join(detail::setting_names)));
  }
  if (findings.ranks == 1 && findings.is_healthy()) {
    add_warning(findings, "there is one rank, so nothing between ranks was tried",
                "Start it as \"mpiexec -n 2 transom doctor\"");
  }
  diagnose_hosts(findings);
  if (findings.busy_target && !findings.busy_target->put_completes) {
    const bool needs_transom = findings.between_nodes &&
                               findings.between_nodes->route == "message" &&
                               !detail::progress_hook::is_available();
    add_warning(
        findings,
        needs_transom ? "a put waits until its target is in a Transom call"
                      : "a put waits until its target makes a call",
        concat("Set TRANSOM_PROGRESS_THREAD=on and ask MPI for MPI_THREAD_MULTIPLE, or call "
               "Engine::progress() in long computations"));
  }
  for (const Trial& trial : findings.copies) {
    if (trial.result != Trial::Result::failed) continue;
    findings.problems.push_back(
        failure_from(concat("copies of ", trial.memory, " memory by ", trial.route, " failed"),
                     trial.reason, way_round(trial)));
  }
  std::ranges::stable_sort(findings.problems, std::greater(), &Problem::severity);
}

}  // namespace transom::doctor
