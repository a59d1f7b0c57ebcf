#include "tool/bench/driver/bench.hpp"
#include "tool/bench/driver/json.hpp"
#include "tool/bench/driver/recorder.hpp"

namespace transom::bench {
namespace {

void measure_local(LocalCase& local_case, int rounds) {
  local_case.entries = local_case.set_up();
  for (const LocalVariant& entry : local_case.entries) entry.work();  // Warms it up.
  sample_interleaved(local_case.entries, rounds);
  for (LocalVariant& entry : local_case.entries) entry.work = {};  // Frees its arrays.
}

}  // namespace

void run_local(const Options& options) {
  std::vector<LocalPattern> patterns = make_local_plan(options);
  options.check_outputs();
  std::size_t cases = 0;
  for (const LocalPattern& pattern : patterns) cases += pattern.cases.size();
  Recorder recorder(begin_document(options), cases, options);
  const tool::Interruption interruption(recorder.signal_handler());
  for (LocalPattern& pattern : patterns) {
    for (LocalCase& local_case : pattern.cases) {
      recorder.begin_case(pattern.name, local_case.label);
      measure_local(local_case, options.rounds);
      recorder.add(to_json(pattern, local_case));
    }
  }
  recorder.finish();
}

}  // namespace transom::bench
