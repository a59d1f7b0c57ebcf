// The command line of `transom`.
#include "core/util/launcher.hpp"
#include "core/util/quantities.hpp"
#include "tool/bench/driver/bench.hpp"
#include "tool/bench/driver/plan.hpp"
#include "tool/doctor/doctor.hpp"
#include "tool/report/document.hpp"
#include "tool/report/formats.hpp"

#include <transom/error.hpp>
#include <transom/version.hpp>

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>

namespace {

constexpr int usage_error = 2;

using transom::detail::is_first_process;

/// Adds an option for a duration. A number without a unit is refused unless `bare_unit` is set.
template <class Time>
CLI::Option* add_time(CLI::App& command, const std::string& flag, Time& time,
                      const std::string& help,
                      std::optional<std::chrono::nanoseconds> bare_unit = {}) {
  const auto read = [&time, flag, bare_unit](const std::string& text) {
    const auto found = transom::detail::parse_duration(text, bare_unit);
    if (!found || found->count() == 0) {
      throw CLI::ValidationError(
          flag, "\"" + text + "\" is not a time above 0. Write it as 200us, 1.5ms or 30s");
    }
    time = *found;
  };
  return command.add_option_function<std::string>(flag, read, help)->type_name("TIME");
}

void add_formats(CLI::App& command, transom::report::Outputs& outputs) {
  command.add_option("--csv", outputs.csv, "Write a line for each figure")->type_name("FILE");
  command.add_option("--html", outputs.html, "Write one page with verdicts and plots")
      ->type_name("FILE");
}

void add_own_case(CLI::App& bench, transom::bench::Options& options) {
  const std::array halo{
      bench.add_option("--grid", options.grids, "Cells on each rank, such as 64x64x32 or 64^3")
          ->delimiter(',')
          ->type_name("GRID,..."),
      bench.add_option("--split", options.split, "Ranks along each axis, such as 2x2x1")
          ->type_name("GRID"),
      bench.add_option("--width", options.width, "Layers of ghosts")->check(CLI::Range(1, 1000)),
      bench.add_option("--fields", options.fields, "Fields of doubles")
          ->check(CLI::Range(1, 1000))};
  for (CLI::Option* option : halo) {
    option->group("Your own case")->each([&options](const std::string&) {
      options.has_own_halo = true;
    });
  }
  add_time(bench, "--compute", options.compute, "Computation in each whole step, such as 200us")
      ->group("Your own case");
}

void add_bench(CLI::App& app, transom::bench::Options& options) {
  CLI::App& bench = *app.add_subcommand(
      "bench", "Measure Transom against plain MPI, one-sided and two-sided. Takes about 30 s.");
  bench.footer("Run it under your MPI's launcher: mpiexec -n 2 transom bench\n\nPatterns:\n" +
               transom::bench::describe_patterns());
  bench.add_option("-p,--pattern", options.patterns, "Run only these patterns")
      ->delimiter(',')
      ->type_name("NAME,...");
  bench.add_option("-s,--size", options.sizes, "Run these sizes, such as 8,64k,1MiB")
      ->delimiter(',')
      ->type_name("SIZE,...");
  bench.add_option("--max-size", options.max_size, "Leave out larger sizes")->type_name("SIZE");
  bench.add_option("--rounds", options.rounds, "Turns that each contender gets at a case")
      ->check(CLI::Range(1, 10000))
      ->capture_default_str();
  add_time(bench, "--time-limit", options.time_limit,
           "After this a turn counts as hung; by default 2min", std::chrono::seconds(1));
  bench.add_option("--skip", options.skipped, "Leave out these contenders")
      ->delimiter(',')
      ->transform(
          CLI::IsMember({"auto",         "shared",     "rma",           "message",  "gasnet",
                         "nccl",         "one-sided",  "two-sided",     "floor",    "CUDA-aware",
                         "Isend/Irecv",  "persistent", "neighbourhood", "by-axis",  "put+fence",
                         "put+lock-all", "answered",   "Alltoall",      "in-place", "shared-window",
                         "PETSc"},
                        CLI::ignore_case)
              .description(""))
      ->type_name("NAME,...");
  bench.add_flag("--progress-thread", options.progress_thread,
                 "Start MPI with MPI_THREAD_MULTIPLE, and run the progress thread");
  bench
      .add_option("--memory", options.memory,
                  "On a device: halo, ping-pong, bandwidth, face and fence")
      ->transform(CLI::IsMember({"host", "device"}, CLI::ignore_case))
      ->capture_default_str();
  bench.add_flag("--gates", options.gates, "Order staged device copies by gates, not by events");
  bench.add_flag("--cuda-aware", options.cuda_aware,
                 "Add the rival that gives MPI device pointers");
  bench.add_flag("--device-pointers", options.device_pointers, "Have Transom do so too");
  add_own_case(bench, options);
  CLI::Option& local = *bench.add_flag("--local", options.local,
                                       "Without MPI or a launcher: pool, transpose and box");
  for (const char* other : {"--size", "--max-size", "--progress-thread", "--memory", "--gates",
                            "--cuda-aware", "--device-pointers", "--time-limit", "--skip", "--grid",
                            "--split", "--width", "--fields", "--compute"}) {
    local.excludes(other);
  }
  bench.add_option("--json", options.outputs.json, "Write all results, for compare and report")
      ->type_name("FILE");
  add_formats(bench, options.outputs);
}

void add_doctor(CLI::App& app, transom::doctor::Options& options) {
  CLI::App& doctor = *app.add_subcommand(
      "doctor", "Check that Transom works under this launcher, and say what would mend it.");
  doctor.footer("Run it as you run your program: mpiexec -n 2 transom doctor");
  doctor
      .add_option("--thread-level", options.thread_level, "The one that your program asks MPI for")
      ->transform(CLI::IsMember(transom::doctor::thread_levels, CLI::ignore_case));
  add_time(doctor, "--time-limit", options.time_limit,
           "After this a step counts as hung; by default 1min", std::chrono::seconds(1));
  doctor.add_option("--json", options.json, "Print JSON in place of the text, or write it to FILE")
      ->expected(0, 1)
      ->default_str("-")
      ->type_name("[FILE]");
}

void add_readers(CLI::App& app, std::array<std::string, 2>& files,
                 transom::report::Outputs& outputs) {
  using namespace transom::report;
  CLI::App& differences =
      *app.add_subcommand("compare", "Show what changed between two runs of bench.");
  differences.add_option("A.json", files[0], "The run before")->required()->type_name("");
  differences.add_option("B.json", files[1], "The run after")->required()->type_name("");
  differences.callback([&files] {
    const Report before = parse_report(load(files[0]));
    const Report after = parse_report(load(files[1]));
    if (is_first_process()) compare(std::cout, before, after);
  });

  CLI::App& again = *app.add_subcommand("report", "Give the verdicts and formats of a stored run.");
  again.add_option("RUN.json", files[0], "From bench --json")->required()->type_name("");
  add_formats(again, outputs);
  again.callback([&] {
    if (!is_first_process()) return;
    outputs.check(files[0]);
    write_results(load(files[0]), outputs);
  });
}

int run(int argc, char** argv) {
  CLI::App app("Shared buffers and asynchronous remote copies for MPI programs.", "transom");
  app.set_version_flag("--version", "transom " + std::string(transom::version));
  app.fallthrough()->require_subcommand(0, 1);
  transom::bench::Options options;
  add_bench(app, options);
  transom::doctor::Options doctor;
  add_doctor(app, doctor);
  std::array<std::string, 2> files;
  add_readers(app, files, options.outputs);

  transom::bench::Plan plan;
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A subcommand");
    if (app.got_subcommand("doctor")) return transom::doctor::run(doctor);
    if (!app.got_subcommand("bench")) return EXIT_SUCCESS;
    if (options.local) {
      if (is_first_process()) transom::bench::run_local(options);
      return EXIT_SUCCESS;
    }
    plan = transom::bench::make_plan(options);
  } catch (const CLI::ParseError& error) {
    // If the other ranks failed too, the launcher might kill the first before it has printed.
    if (!is_first_process()) return EXIT_SUCCESS;
    return app.exit(error) == 0 ? EXIT_SUCCESS : usage_error;
  } catch (const transom::InvalidArgument& error) {
    if (!is_first_process()) return EXIT_SUCCESS;
    std::cerr << error.what() << '\n';
    return usage_error;
  }
  return transom::bench::run(plan, options);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
