#include "tool/doctor/doctor.hpp"

#include "core/util/launcher.hpp"
#include "core/util/settings.hpp"
#include "core/util/text.hpp"
#include "mpi/area/area_impl.hpp"
#include "mpi/comm/reductions.hpp"
#include "mpi/runtime/installation.hpp"
#include "mpi/transport/factory.hpp"
#include "tool/doctor/device.hpp"
#include "tool/doctor/diagnosis.hpp"
#include "tool/doctor/hosts.hpp"
#include "tool/job.hpp"
#include "tool/report/outputs.hpp"
#include "tool/watchdog.hpp"

#include <iostream>

namespace transom::doctor {
namespace {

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
  } catch (const InvalidArgument&) {  // which the examination will find again
    return MPI_THREAD_SINGLE;
  }
}

std::string provided_level() {
  int level = 0;
  TRANSOM_MPI(MPI_Query_thread, &level);
  return thread_levels.at(
      static_cast<std::size_t>(std::ranges::find(mpi_levels, level) - mpi_levels.begin()));
}

/// All its steps are collective.
class Examination {
 public:
  Examination(const detail::Team& team, const Options& options)
      : options_(options),
        team_(team),
        findings_{detail::mpi_name(), provided_level(), team_.size()},
        watchdog_(options.time_limit, speaks_ ? hang_reporter() : nullptr) {
    for (const std::string_view name : detail::setting_names) {
      if (const auto value = detail::read_text(name.data()))
        findings_.settings.emplace(name, *value);
    }
  }

  [[nodiscard]] bool perform() {
    if (const auto mismatch = detail::launcher_mismatch()) add(failure_from("", *mismatch, ""));
    attempt("surveying the hosts", [&] {
      auto hosts = survey_hosts(team_);
      note([&] { findings_.hosts = std::move(hosts); });
    });
    if (attempt("building an area", [&] { try_defaults(); })) try_routes();
    const auto lock = watchdog_.hold();
    if (speaks_) conclude();
    return !speaks_ || findings_.is_healthy();
  }

 private:
  /// For a step that throws on all ranks or none.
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

  /// What a program gets that gives no options.
  void try_defaults() {
    WindowAreaOptions options{.timeout = no_timeout, .check = false};
    team_.all_or_none([&] {
      asked_ = detail::requested_route({});
      static_cast<void>(detail::read_switch("TRANSOM_CHECK"));
      static_cast<void>(detail::are_gates_set());
      // A timeout can change the route, but here only the watchdog is to end a wait.
      if (detail::read_limit("TRANSOM_TIMEOUT")) options.timeout = std::chrono::years(1);
      // The library's own warning would say what the diagnosis does.
      options.progress_thread = detail::read_switch("TRANSOM_PROGRESS_THREAD");
      if (!options.progress_thread && !team_.allows_any_thread()) options.progress_thread = false;
    });
    WindowArea area(MPI_COMM_WORLD, options);
    const auto choice = [&](int rank) {
      const Route route = area.route(rank);
      const bool has_window =
          detail::Access::inside(area)->context("the doctor").pool.window(0)->handle() !=
          MPI_WIN_NULL;
      return RouteChoice{std::string(to_string(route)),
                         asked_ == route          ? "TRANSOM_ROUTE asks for it"
                         : route == Route::shared ? "the ranks can map each other's memory"
                         : route == Route::rma    ? "MPI makes windows between nodes"
                         : has_window ? "its one-sided calls are unsafe with threads or a timeout"
                                      : "MPI cannot make a window between nodes"};
    };
    const bool is_far = team_.node_ranks().front() != 0;
    const auto far = static_cast<int>(
        team_.allreduce_max(detail::MinMax(is_far ? static_cast<std::uint64_t>(team_.rank()) : 0))
            .most());
    note([&] {
      if (team_.node_ranks().size() > 1) findings_.on_node = choice(team_.node_ranks().back());
      if (far != 0) findings_.between_nodes = choice(far);
    });
    if (team_.size() > 1) {
      watchdog_.begin("a put to a busy target");
      const BusyTarget busy = try_busy_target(area, far != 0 ? far : team_.size() - 1);
      note([&] { findings_.busy_target = busy; });
    }
    area.close();
  }

  void try_routes() {
    std::vector<Exercise> exercises = host_exercises();
    std::vector<Exercise> on_device;
    attempt("choosing GPUs", [&] { on_device = device_exercises(); });
    std::ranges::copy(on_device, std::back_inserter(exercises));
    // Across nodes, only `auto` has the shared route.
    if (!team_.spans_nodes()) {
      try_route(Route::shared, exercises);
    } else if (!asked_ || !detail::is_host_route(*asked_)) {
      try_route(std::nullopt, exercises);
    }
    if (team_.size() == 1) return;
    for (const Route route : detail::built_routes()) {
      if (route == Route::shared) continue;
      if (detail::is_host_route(route)) {
        try_route(route, exercises);
      } else if (!on_device.empty()) {
        try_route(route, on_device);
      }
    }
  }

  void try_route(std::optional<Route> route, const std::vector<Exercise>& exercises) {
    const std::string name(route ? to_string(*route) : "auto");
    std::optional<WindowArea> area;
    for (const Exercise& exercise : exercises) {
      watchdog_.begin(concat("copying ", exercise.memory, " memory by ", name));
      Trial trial{name, exercise.memory, Trial::Result::verified};
      try {
        if (!area) area.emplace(MPI_COMM_WORLD, trial_options(route));
        team_.all_or_none([&] { exercise.run(*area); });
      } catch (const Error& error) {
        trial.reason = detail::without_prefix(error.what());
        const bool lacks_means = dynamic_cast<const RouteUnavailable*>(&error) != nullptr;
        trial.result =
            lacks_means && route != asked_ ? Trial::Result::unavailable : Trial::Result::failed;
      }
      note([&] { findings_.copies.push_back(trial); });
    }
    if (area) attempt("closing an area", [&] { area->close(); });
  }

  /// The watchdog may be reading.
  template <class Change>
  void note(Change change) {
    const auto lock = watchdog_.hold();
    change();
  }
  void add(Problem problem) {
    note([&] { findings_.problems.push_back(std::move(problem)); });
  }

  tool::Watchdog::Report hang_reporter() {
    return [this](const std::string& what, const std::string& /*contender*/) {
      findings_.problems.push_back(
          {Problem::Severity::failure, what,
           what.find("by message") == std::string::npos
               ? "Set TRANSOM_ROUTE=message; on a slow machine, raise --time-limit"
               : "Check that plain MPI programs run here; on a slow machine, raise --time-limit"});
      conclude();
    };
  }

  void conclude() {
    diagnose(findings_);
    const bool prints_json = options_.json == "-";
    std::cout << (prints_json ? to_json_text(findings_) : to_text(findings_)) << std::flush;
    if (!prints_json && !options_.json.empty())
      report::write(to_json_text(findings_), options_.json);
  }

  const Options& options_;
  const detail::Team& team_;
  /// Under the wrong launcher every process is rank 0.
  const bool speaks_ = team_.rank() == 0 && (team_.size() > 1 || detail::is_first_process());
  std::optional<Route> asked_;  // by TRANSOM_ROUTE
  Findings findings_;
  tool::Watchdog watchdog_;
};

}  // namespace

int run(const Options& options) {
  return tool::run_job(wanted_level(options), options.time_limit, [&](const detail::Team& team) {
    return Examination(team, options).perform();
  });
}

}  // namespace transom::doctor
