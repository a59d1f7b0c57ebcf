#include "core/util/arithmetic.hpp"
#include "core/util/settings.hpp"
#include "core/util/text.hpp"
#include "mpi/runtime/progress_hook.hpp"
#include "tool/doctor/doctor_report.hpp"

#include <set>

namespace transom::doctor {
namespace {

using detail::concat;

void add_warning(DoctorReport& report, std::string what, std::string remedy) {
  report.problems.push_back({Problem::Severity::warning, std::move(what), std::move(remedy)});
}

/// Adds one warning for all affected hosts, because a job may have thousands.
template <class Predicate, class Describe>
void check_hosts(DoctorReport& report, Predicate is_affected, Describe describe) {
  const auto first = std::ranges::find_if(report.hosts, is_affected);
  if (first == report.hosts.end()) return;
  const auto others = std::ranges::count_if(report.hosts, is_affected) - 1;
  Problem problem = describe(*first);
  add_warning(report,
              concat("on ", first->node.host, others > 0 ? concat(" and ", others, " more") : "",
                     ", ", problem.what),
              problem.remedy);
}

void diagnose_hosts(DoctorReport& report) {
  const auto fixed = [](const char* what, const char* remedy) {
    return [=](const Host&) { return Problem{Problem::Severity::warning, what, remedy}; };
  };
  const auto is_oversubscribed = [](const Host& host) {
    return host.node.processors < host.node.ranks.size();
  };
  const auto is_unbound = [&](const Host& host) {
    std::set<std::string> bindings;
    for (const auto& rank : host.node.ranks) bindings.insert(rank.processors);
    return host.node.ranks.size() > 1 && bindings.size() == 1 && !is_oversubscribed(host);
  };
  const auto is_low_on_memory = [](const Host& host) {
    return host.hardware.window_room_bytes < 64 * detail::mib * host.node.ranks.size();
  };
  check_hosts(report, is_oversubscribed,
              fixed("there are more ranks than processors, so waits are slow",
                    "Start fewer ranks on a host, or ask the scheduler for more cores"));
  check_hosts(report, is_unbound,
              fixed("the ranks are not bound, and may move away from their memory",
                    "Give mpiexec --bind-to core, or srun --cpu-bind=cores"));
  check_hosts(report, is_low_on_memory, [](const Host& host) {
    return failure_from("there is little room for buffers", host.hardware.window_limit,
                        "Free some memory");
  });
  if (std::ranges::any_of(report.hosts,
                          [](const Host& host) { return !host.hardware.gpus.empty(); })) {
    check_hosts(
        report, [](const Host& host) { return host.hardware.gpus.empty(); },
        fixed("no GPU is seen, so there can be no device area",
              "Check CUDA_VISIBLE_DEVICES there"));
  }
}

std::string workaround_for(const CheckResult& outcome) {
  if (outcome.memory == "device" || outcome.memory == "pinned" || outcome.memory == "managed") {
    return "Check the GPU with nvidia-smi, and try TRANSOM_ORDERING=events and "
           "TRANSOM_ROUTE=message";
  }
  return outcome.route == "message" ? "Try TRANSOM_KERNELS=portable, and then another MPI"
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

void diagnose(DoctorReport& report) {
  for (const std::string& name : detail::unknown_settings()) {
    add_warning(report, concat(name, " is no setting, and is ignored"),
                concat("Unset it, or use one of ", detail::join(detail::setting_names)));
  }
  if (report.ranks == 1 && report.is_healthy()) {
    add_warning(report, "there is one rank, so nothing between ranks was tried",
                "Start it as \"mpiexec -n 2 transom doctor\"");
  }
  diagnose_hosts(report);
  if (report.busy_target && !report.busy_target->put_completes) {
    const bool needs_transom = report.between_nodes && report.between_nodes->route == "message" &&
                               !detail::progress_hook::is_available();
    add_warning(
        report,
        needs_transom ? "a put waits until its target is in a Transom call"
                      : "a put waits until its target makes a call",
        concat("Set TRANSOM_PROGRESS_THREAD=on and ask MPI for MPI_THREAD_MULTIPLE, or call "
               "Engine::progress() in long computations"));
  }
  for (const CheckResult& outcome : report.copies) {
    if (outcome.result != CheckResult::Status::failed) continue;
    report.problems.push_back(
        failure_from(concat("copies of ", outcome.memory, " memory by ", outcome.route, " failed"),
                     outcome.reason, workaround_for(outcome)));
  }
  std::ranges::stable_sort(report.problems, std::greater(), &Problem::severity);
}

}  // namespace transom::doctor
