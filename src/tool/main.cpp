// The command line of `transom`.
#include "core/util/launcher.hpp"
#include "core/util/quantities.hpp"
#include "core/util/text.hpp"
#include "tool/bench/driver/bench.hpp"
#include "tool/bench/driver/plan.hpp"
#include "tool/bench/driver/provenance.hpp"
#include "tool/doctor/doctor.hpp"
#include "tool/job/terminal.hpp"
#include "tool/report/compare.hpp"
#include "tool/report/document.hpp"

#include <transom/error.hpp>
#include <transom/version.hpp>

#include <CLI/CLI.hpp>

#include <charconv>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <string_view>

namespace {

constexpr int usage_error = 2;
constexpr int gate_found_slowdown = 4;
constexpr int gate_could_not_check = 5;

using transom::detail::is_first_process;

/// These leave it to an option's own help to say which values it takes.
CLI::Validator one_of(const std::vector<std::string>& names) {
  return CLI::IsMember(names, CLI::ignore_case).description("");
}

CLI::Validator from_one_to(int most) { return CLI::Range(1, most).description(""); }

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

/// CLI11 takes the next word as the value, even if that is an option. It also takes an empty one.
const CLI::Validator file_name(
    [](const std::string& name) -> std::string {
      if (name.empty()) return "the file's name is empty";
      if (!name.starts_with('-')) return {};
      return "a file's name must follow, not \"" + name + "\". If that is the name, write ./" +
             name;
    },
    "");

void add_output(CLI::App& command, transom::report::Outputs& outputs,
                transom::report::Display& display, bool with_json) {
  command.option_defaults()->group("Output");
  command.add_flag("--tables", display.tables, "Print every figure after the summary");
  const auto choose_colour = [&display](const std::string& when) {
    display.in_colour =
        when == "always" || (when == "auto" && transom::tool::prints_to_terminal() &&
                             !transom::detail::read_text("NO_COLOR"));
  };
  command.add_option_function<std::string>("--color", choose_colour, "auto, always or never")
      ->transform(one_of({"auto", "always", "never"}))
      ->type_name("WHEN");
  command.preparse_callback([choose_colour](std::size_t) { choose_colour("auto"); });
  const auto add_file = [&](const char* flag, std::string& name, const char* help) {
    command.add_option(flag, name, help)->check(file_name)->type_name("FILE");
  };
  add_file("--html", outputs.html, "Write one page with the summary, plots and tables");
  add_file("--csv", outputs.csv, "Write a line for each figure");
  if (with_json) add_file("--json", outputs.json, "Write all results, for compare and report");
}

void add_own_case(CLI::App& bench, transom::bench::Options& options) {
  bench.option_defaults()->group("Your own case");
  const auto add = [&](const char* flag, auto& value, const char* type, const char* help) {
    return bench.add_option(flag, value, help)
        ->type_name(type)
        ->each([&options](const std::string&) { options.has_own_halo = true; });
  };
  add("--grid", options.grids, "GRID,", "A halo's cells on each rank, such as 64x64x32 or 64^3")
      ->delimiter(',');
  add("--split", options.split, "GRID", "Its ranks along each axis, such as 2x2x1");
  add("--width", options.width, "N", "Its layers of ghosts")->check(from_one_to(1000));
  add("--fields", options.fields, "N", "Its fields of doubles")->check(from_one_to(1000));
  add_time(bench, "--compute", options.compute, "Computation in each whole step, such as 200us");
}

void add_device_options(CLI::App& bench, transom::bench::Options& options) {
  bench.option_defaults()->group("GPUs");
  bench.add_option("--memory", options.memory, "host, or device for the patterns that GPUs have")
      ->transform(one_of({"host", "device"}))
      ->type_name("KIND");
  bench.add_flag("--gates", options.gates, "Order staged copies by gates, not by events");
  bench.add_flag("--device-pointers", options.device_pointers,
                 "Make Transom pass device pointers to MPI");
  bench.add_flag("--cuda-aware", options.cuda_aware, "Add the baseline that does so");
}

void add_bench(CLI::App& app, transom::bench::Options& options) {
  CLI::App& bench =
      *app.add_subcommand("bench", "Measure Transom against plain MPI, one-sided and two-sided.");
  bench.footer("Run it under your MPI's launcher: mpiexec -n 2 transom bench\n\nPatterns:\n" +
               transom::bench::describe_patterns());
  bench.add_option("-p,--pattern", options.patterns, "Run only these patterns")
      ->delimiter(',')
      ->type_name("NAME,");
  bench.add_option("-s,--size", options.sizes, "Run these sizes, such as 8,64k,1MiB")
      ->delimiter(',')
      ->type_name("SIZE,");
  bench.add_option("--max-size", options.max_size, "Leave out larger sizes")->type_name("SIZE");
  bench.add_option("--rounds", options.rounds, "Samples of each variant; by default 9")
      ->check(from_one_to(10000))
      ->type_name("N");
  add_time(bench, "--time-limit", options.time_limit,
           "After this a sample counts as hung; by default 2min", std::chrono::seconds(1));
  bench.add_option("--skip", options.skipped, "Leave out these routes or baselines")
      ->delimiter(',')
      ->transform(
          one_of({"auto",          "shared",       "rma",           "message",  "gasnet",
                  "nccl",          "one-sided",    "two-sided",     "floor",    "CUDA-aware",
                  "Isend/Irecv",   "persistent",   "neighbourhood", "by-axis",  "datatypes",
                  "put+fence",     "put+lock-all", "answered",      "Alltoall", "in-place",
                  "shared-window", "PETSc"}))
      ->type_name("NAME,");
  bench.add_flag("--progress-thread", options.progress_thread,
                 "Run the progress thread, at MPI_THREAD_MULTIPLE");
  bench.add_flag("--local", options.local, "Measure pool, transpose and box, without MPI");
  add_output(bench, options.outputs, options.display, true);
  add_own_case(bench, options);
  add_device_options(bench, options);

  // CLI11's own `excludes` would repeat the list beside every option in the help.
  bench.callback([&] {
    for (const char* other : {"--size", "--max-size", "--progress-thread", "--memory", "--gates",
                              "--cuda-aware", "--device-pointers", "--time-limit", "--skip",
                              "--grid", "--split", "--width", "--fields", "--compute"}) {
      if (options.local && bench.count(other) > 0) throw CLI::ExcludesError("--local", other);
    }
  });
}

void add_doctor(CLI::App& app, transom::doctor::Options& options) {
  CLI::App& doctor = *app.add_subcommand(
      "doctor", "Check that Transom works under this launcher, and say what would mend it.");
  doctor.footer("Run it as you run your program: mpiexec -n 2 transom doctor");
  doctor
      .add_option("--thread-level", options.thread_level,
                  "Your program's: single, funneled, serialized or multiple")
      ->transform(CLI::IsMember(transom::doctor::thread_levels, CLI::ignore_case).description(""))
      ->type_name("LEVEL");
  add_time(doctor, "--time-limit", options.time_limit,
           "After this a step counts as hung; by default 1min", std::chrono::seconds(1));
  doctor.add_option("--json", options.json, "Print JSON in place of the text, or write it to FILE")
      ->expected(0, 1)
      ->default_str("-")
      ->type_name("[FILE]");
}

/// The options of `compare` and `report`.
struct ReaderOptions {
  std::array<std::string, 2> files;
  std::optional<double> slowdown_limit;
  transom::report::Outputs outputs;
  transom::report::Display display;
};

/// Reads "15%" or "1.15x" as a factor. A bare number could mean either.
double parse_slowdown(const std::string& given) {
  const std::string_view text = transom::detail::trimmed(given);
  double number = 0;
  const char* const end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  const std::string_view unit = transom::detail::trimmed({end, text.data() + text.size()});
  const bool is_factor = unit == "x" || unit == "X" || unit == "\u00d7";
  const double factor = unit == "%" ? 1 + number / 100 : is_factor ? number : 0;
  if (factor > 1 && std::isfinite(factor)) return factor;
  throw CLI::ValidationError("--fail-above",
                             "\"" + given + "\" is not a slowdown. Write it as 15% or 1.15x");
}

void add_readers(CLI::App& app, ReaderOptions& options) {
  CLI::App& compare =
      *app.add_subcommand("compare", "Show what changed between two runs of bench.");
  compare.add_option("A.json", options.files[0], "The run before")->required()->type_name("");
  compare.add_option("B.json", options.files[1], "The run after")->required()->type_name("");
  compare
      .add_option_function<std::string>(
          "--fail-above",
          [&options](const std::string& text) { options.slowdown_limit = parse_slowdown(text); },
          "Fail on this much slowdown, such as 20% or 1.2x")
      ->type_name("SLOWDOWN");

  CLI::App& report = *app.add_subcommand("report", "Show a stored run again, or convert it.");
  report.add_option("RUN.json", options.files[0], "From bench --json")->required()->type_name("");
  add_output(report, options.outputs, options.display, false);
}

int run_compare(const ReaderOptions& options) {
  using namespace transom::report;
  const Report before = load(options.files[0]);
  const Report after = load(options.files[1]);
  compare(std::cout, before, after);
  if (!options.slowdown_limit) return EXIT_SUCCESS;
  const Gate gate = check_slowdown(std::cout, before, after, *options.slowdown_limit);
  return gate == Gate::passed   ? EXIT_SUCCESS
         : gate == Gate::slower ? gate_found_slowdown
                                : gate_could_not_check;
}

void run_report(const ReaderOptions& options) {
  options.outputs.check(options.files[0]);
  const transom::report::Report report = transom::report::load(options.files[0]);
  options.display.print(report);
  options.outputs.write(report, "");
}

int run(int argc, char** argv) {
  CLI::App app("Shared buffers and asynchronous remote copies for MPI programs.", "transom");
  app.set_version_flag("--version", "transom " + std::string(transom::version));
  app.fallthrough()->require_subcommand(0, 1);
  transom::bench::Options options;
  options.command = transom::bench::command_line({argv, argv + argc});
  add_bench(app, options);
  transom::doctor::Options doctor;
  add_doctor(app, doctor);
  ReaderOptions reader;
  add_readers(app, reader);

  transom::bench::Plan plan;
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A subcommand");
    if (app.got_subcommand("doctor")) return transom::doctor::run(doctor);
    if (!app.got_subcommand("bench") || options.local) {
      if (!is_first_process()) return EXIT_SUCCESS;
      if (app.got_subcommand("compare")) return run_compare(reader);
      options.local ? transom::bench::run_local(options) : run_report(reader);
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
  // A closed pipe or a limit on file sizes then fails one write, and the other results are saved.
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);
  try {
    const int code = run(argc, argv);
    // The reader of a pipe may stop when it has seen enough.
    if (std::cout.flush() || std::filesystem::is_fifo("/dev/stdout")) return code;
    throw transom::Error("cannot write to the standard output");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
