#pragma once

#include "tool/bench/harness/fixture.hpp"
#include "tool/bench/harness/results.hpp"
#include "tool/job/watchdog.hpp"

#include <functional>
#include <memory>

namespace transom::bench {

/// A group of ranks that measures. It has a stage for the default route and the rivals, and one for
/// each other route that can be had. All its calls are collective.
class Venue {
 public:
  Venue(detail::Comm ranks, const Options& options, tool::Watchdog& watchdog);

  [[nodiscard]] const Group& group() const noexcept { return group_; }
  [[nodiscard]] const Options& options() const noexcept { return main_.options; }
  [[nodiscard]] tool::Watchdog& watchdog() const noexcept { return watchdog_; }
  [[nodiscard]] Stage& main() noexcept { return main_; }

  /// Null if there is an obstacle.
  [[nodiscard]] Stage* stage(Route route) noexcept;
  [[nodiscard]] const std::string& obstacle(Route route) const;

  /// These surround a case. The second throws OutOfMemory unless a few arrays of that size fit.
  void begin(std::string_view pattern, std::string_view size);
  void require_room(std::size_t bytes) const;
  void trim();

  /// Runs a contender's turn once all ranks are here. If that throws, the job ends. A rival's
  /// MPI calls do not pay for Transom's progress hook.
  void take_turn(std::string_view contender, bool is_rival, const std::function<void()>& turn);

 private:
  detail::Comm comm_;
  tool::Watchdog& watchdog_;
  Group group_;
  Stage main_;
  std::array<std::unique_ptr<Stage>, detail::route_count> others_;
  std::array<std::string, detail::route_count> obstacles_;
  std::string case_;
};

}  // namespace transom::bench
