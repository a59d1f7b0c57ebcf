#include "core/copy/kernels/kernels.hpp"
#include "tool/bench/driver/bench.hpp"
#include "tool/bench/driver/json.hpp"
#include "tool/report/text.hpp"

#include <transom/version.hpp>

#include <nlohmann/json.hpp>

#include <iomanip>
#include <iostream>

namespace transom::bench {
namespace {

constexpr int label_width = 26;
constexpr int local_value_width = 10;
constexpr int local_ratio_width = 8;

void measure_local(LocalCase& local_case, int rounds) {
  local_case.entries = local_case.set_up();
  for (const LocalVariant& entry : local_case.entries) entry.take_sample();  // Warms it up.
  sample_interleaved(local_case.entries, rounds);
  for (LocalVariant& entry : local_case.entries) entry.take_sample = {};  // Frees its arrays.
}

void print(const LocalPattern& pattern, const LocalCase& local_case) {
  using report::format_number;
  using std::setw;
  const LocalVariant& own = local_case.entries.front();
  if (&local_case == &pattern.cases.front()) {
    std::cout << '\n'
              << pattern.name << ": " << pattern.description << '\n'
              << setw(label_width) << name_of(pattern.unit);
    for (const LocalVariant& entry : local_case.entries)
      std::cout << setw(local_value_width + (&entry == &own ? 0 : local_ratio_width)) << entry.name;
    std::cout << '\n';
  }
  std::cout << setw(label_width) << local_case.label;
  for (const LocalVariant& entry : local_case.entries) {
    std::cout << setw(local_value_width)
              << format_number(in_unit(pattern.unit, entry.samples.median()));
    if (&entry != &own)
      std::cout << setw(local_ratio_width)
                << format_number(speedup(own.samples, entry.samples).value()) + "x";
  }
  std::cout << std::endl;
}

}  // namespace

void run_local(const Options& options) {
  std::vector<LocalPattern> patterns = make_local_plan(options);
  options.outputs.check();
  std::cout << "Transom " << version << " in one process, " << detail::kernels().name
            << " kernels.\nEach figure is a median of turns taken in rotation. Each ratio is "
               "Transom's speed over the column's.\n";
  for (LocalPattern& pattern : patterns) {
    for (LocalCase& local_case : pattern.cases) {
      measure_local(local_case, options.rounds);
      print(pattern, local_case);
    }
  }
  write_results(to_json(patterns), options.outputs);
}

}  // namespace transom::bench
