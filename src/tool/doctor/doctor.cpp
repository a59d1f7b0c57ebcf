#include "tool/doctor/doctor.hpp"

#include "core/util/launcher.hpp"
#include "core/util/settings.hpp"
#include "core/util/text.hpp"
#include "mpi/area/area_impl.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/comm/reductions.hpp"
#include "mpi/runtime/installation.hpp"
#include "mpi/transport/factory.hpp"
#include "tool/doctor/checks.hpp"
#include "tool/doctor/hosts.hpp"
#include "tool/job/job.hpp"
#include "tool/job/watchdog.hpp"
#include "tool/report/files.hpp"

#include <iostream>

namespace transom::doctor {
namespace {

/// Completes "the route is taken, as", for one that `auto` has chosen.
const char* reason_for(Route route, const detail::AreaContext& context) {
  if (route == Route::shared) return "the ranks can map each other's memory";
  const detail::Window& window = *context.pool.window(0);
  if (window.handle() == MPI_WIN_NULL) return "MPI cannot make a window between nodes";
  if (!window.has_passive_progress().has_value())
    return "its one-sided calls are unsafe with threads or a timeout";
  if (route == Route::message)
    return "a one-sided put was seen to wait for its target, so a message is faster";
  return context.pool.has_passive_progress()
             ? "a one-sided put was seen to need no help from its target. Signals and strided puts "
               "go as messages"
             : "this MPI has no progress hook. Puts and signals go as messages first, since a "
               "one-sided put was seen to wait for its target";
}

using detail::concat;

constexpr std::array mpi_levels{MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED,
                                MPI_THREAD_MULTIPLE};

int wanted_level(const Options& options) {
  const auto* const named = std::ranges::find(thread_levels, options.thread_level);
  if (named != thread_levels.end())
    return mpi_levels.at(static_cast<std::size_t>(named - thread_levels.begin()));
  try {
    const bool needs_threads =
        detail::read_switch("TRANSOM_PROGRESS_THREAD") == true || detail::are_gates_set();
    return needs_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  } catch (const InvalidArgument&) {  // The checks will meet this error again and report it.
    return MPI_THREAD_SINGLE;
  }
}

std::string provided_level() {
  int level = 0;
  TRANSOM_MPI(MPI_Query_thread, &level);
  return thread_levels.at(
      static_cast<std::size_t>(std::ranges::find(mpi_levels, level) - mpi_levels.begin()));
}

/// Runs the checks and prints the report. All its steps are collective.
class Doctor {
 public:
  Doctor(const detail::Team& team, const Options& options)
      : options_(options),
        team_(team),
        report_{detail::mpi_name(), provided_level(), team_.size()},
        watchdog_(options.time_limit, prints_ ? hang_handler() : nullptr) {
    for (const std::string_view name : detail::setting_names) {
      if (const auto value = detail::read_text(name.data())) report_.settings.emplace(name, *value);
    }
  }

  [[nodiscard]] bool run() {
    if (const auto mismatch = detail::launcher_mismatch()) add(failure_from("", *mismatch, ""));
    attempt("surveying the hosts", [&] {
      auto hosts = gather_hosts(team_);
      update_report([&] { report_.hosts = std::move(hosts); });
    });
    if (attempt("building an area", [&] { check_defaults(); })) check_routes();
    const auto lock = watchdog_.lock();
    if (prints_) print_report();
    return !prints_ || report_.is_healthy();
  }

 private:
  /// Runs a step that throws on all ranks or on none. Returns whether it succeeded.
  template <class Step>
  bool attempt(const char* work, Step step) {
    watchdog_.begin(work);
    try {
      step();
      return true;
    } catch (const Error& error) {
      add(failure_from(concat(work, " failed"), error.what(),
                       "Check that plain MPI programs run here"));
      return false;
    }
  }

  /// Finds the routes that a program gets with default options.
  void check_defaults() {
    WindowAreaOptions options{.timeout = no_timeout, .check = false};
    detail::all_or_none(team_, [&] {
      requested_route_ = detail::requested_route({});
      static_cast<void>(detail::read_switch("TRANSOM_CHECK"));
      static_cast<void>(detail::are_gates_set());
      static_cast<void>(detail::are_words_set());
      // A timeout can change the route, so one is set, but only the watchdog may end a wait.
      if (detail::read_limit("TRANSOM_TIMEOUT")) options.timeout = std::chrono::years(1);
      // This silences the library's warning, which the diagnosis would repeat.
      options.progress_thread = detail::read_switch("TRANSOM_PROGRESS_THREAD");
      if (!options.progress_thread && !team_.allows_any_thread()) options.progress_thread = false;
    });
    WindowArea area(MPI_COMM_WORLD, options);
    const auto choice = [&](int rank) {
      const Route route = area.route(rank);
      const detail::AreaContext& context = detail::Access::inside(area)->context("the doctor");
      return RouteChoice{std::string(to_string(route)), requested_route_ == route
                                                            ? "TRANSOM_ROUTE asks for it"
                                                            : reason_for(route, context)};
    };
    const bool on_other_node = team_.node_ranks().front() != 0;
    const detail::MinMax own(on_other_node ? static_cast<std::uint64_t>(team_.rank()) : 0);
    const auto remote_rank = static_cast<int>(detail::allreduce_max(team_, own).most());
    update_report([&] {
      if (team_.node_ranks().size() > 1) report_.on_node = choice(team_.node_ranks().back());
      if (remote_rank != 0) report_.between_nodes = choice(remote_rank);
    });
    if (team_.size() > 1) {
      watchdog_.begin("a put to a busy target");
      const BusyTarget busy =
          check_busy_target(area, remote_rank != 0 ? remote_rank : team_.size() - 1);
      update_report([&] { report_.busy_target = busy; });
    }
    area.close();
  }

  void check_routes() {
    std::vector<CopyCheck> checks = host_checks();
    std::vector<CopyCheck> on_device;
    attempt("choosing GPUs", [&] { on_device = device_checks(); });
    std::ranges::copy(on_device, std::back_inserter(checks));
    // In a job that spans nodes, only `auto` uses the shared route.
    if (!team_.spans_nodes()) {
      check_route(Route::shared, checks);
    } else if (!requested_route_ || !detail::is_host_route(*requested_route_)) {
      check_route(std::nullopt, checks);
    }
    if (team_.size() == 1) return;
    for (const Route route : detail::built_routes()) {
      if (route == Route::shared) continue;
      if (detail::is_host_route(route)) {
        check_route(route, checks);
      } else if (!on_device.empty()) {
        check_route(route, on_device);
      }
    }
  }

  void check_route(std::optional<Route> route, const std::vector<CopyCheck>& checks) {
    const std::string name(route ? to_string(*route) : "auto");
    std::optional<WindowArea> area;
    for (const CopyCheck& check : checks) {
      watchdog_.begin(concat("copying ", check.memory, " memory by ", name));
      CheckResult outcome{name, check.memory, CheckResult::Status::verified};
      try {
        if (!area) area.emplace(MPI_COMM_WORLD, check_area_options(route));
        detail::all_or_none(team_, [&] { check.run(*area); });
      } catch (const Error& error) {
        outcome.reason = detail::without_prefix(error.what());
        const bool is_unavailable = dynamic_cast<const RouteUnavailable*>(&error) != nullptr;
        outcome.result = is_unavailable && route != requested_route_
                             ? CheckResult::Status::unavailable
                             : CheckResult::Status::failed;
      }
      update_report([&] { report_.copies.push_back(outcome); });
    }
    if (area) attempt("closing an area", [&] { area->close(); });
  }

  /// Takes the watchdog's lock, because its thread reads the report after a hang.
  template <class Change>
  void update_report(Change change) {
    const auto lock = watchdog_.lock();
    change();
  }
  void add(Problem problem) {
    update_report([&] { report_.problems.push_back(std::move(problem)); });
  }

  tool::Watchdog::HangHandler hang_handler() {
    return [this](const std::string& what, const std::string& /*variant*/) {
      report_.problems.push_back(
          {Problem::Severity::failure, what,
           what.find("by message") == std::string::npos
               ? "Set TRANSOM_ROUTE=message; on a slow machine, raise --time-limit"
               : "Check that plain MPI programs run here; on a slow machine, raise --time-limit"});
      print_report();
    };
  }

  void print_report() {
    diagnose(report_);
    const bool prints_json = options_.json == "-";
    std::cout << (prints_json ? to_json_text(report_) : to_text(report_)) << std::flush;
    if (!prints_json && !options_.json.empty()) report::write(to_json_text(report_), options_.json);
  }

  const Options& options_;
  const detail::Team& team_;
  /// Under the wrong launcher every process is rank 0, and only one of them should print.
  const bool prints_ = team_.rank() == 0 && (team_.size() > 1 || detail::is_first_process());
  std::optional<Route> requested_route_;  // This comes from TRANSOM_ROUTE.
  DoctorReport report_;
  tool::Watchdog watchdog_;
};

}  // namespace

int run(const Options& options) {
  return tool::run_job(wanted_level(options), options.time_limit,
                       [&](const detail::Team& team) { return Doctor(team, options).run(); });
}

}  // namespace transom::doctor
