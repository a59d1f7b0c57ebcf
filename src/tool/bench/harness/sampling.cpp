#include "tool/bench/harness/sampling.hpp"

#include <sys/resource.h>

#include <ctime>

namespace transom::bench {

constexpr Compilation timed_code{
#ifdef __clang__
    .compiler = __VERSION__,
#else
    .compiler = "GCC " __VERSION__,
#endif
#ifdef __OPTIMIZE__
    .is_optimized = true
#else
    .is_optimized = false
#endif
};

// The whole process counts, as its progress thread may share the core by design.
PreemptionMeter::Reading PreemptionMeter::Reading::now() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  timespec running{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &running);
  return {std::chrono::steady_clock::now().time_since_epoch(),
          std::chrono::seconds(running.tv_sec) + std::chrono::nanoseconds(running.tv_nsec),
          usage.ru_nivcsw};
}

bool PreemptionMeter::has_lost_core() const {
  const Reading end = Reading::now();
  return end.preemptions > start_.preemptions &&
         end.running - start_.running < 0.9 * (end.wall - start_.wall);
}

}  // namespace transom::bench
