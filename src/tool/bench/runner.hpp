#pragma once

#include "tool/bench/results.hpp"
#include "tool/bench/stage.hpp"

#include <memory>

namespace transom::bench {

/// Measures cases on a group of ranks. It has a stage for the default route and the rivals, and one
/// for each other route that can be had. All its calls are collective.
class Runner {
 public:
  Runner(MPI_Comm ranks, bool crowded, const Options& options);

  /// The route between the first rank and the last.
  [[nodiscard]] Route default_route() const noexcept { return default_route_; }

  /// Gives each contender `rounds` turns at one case, in rotation, so that a noisy moment hits them
  /// alike. The scores are the first rank's. A transfer that arrives wrong ends the job.
  [[nodiscard]] Row measure(const Pattern& pattern, const Size& size, int rounds);

 private:
  Stage main_;
  Route default_route_;
  std::array<std::unique_ptr<Stage>, routes.size()> others_;
  std::array<std::string, routes.size()> obstacles_;
};

}  // namespace transom::bench
