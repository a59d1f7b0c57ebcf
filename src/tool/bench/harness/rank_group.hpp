#pragma once

#include "tool/bench/harness/fixture.hpp"
#include "tool/bench/harness/results.hpp"
#include "tool/job/watchdog.hpp"

#include <functional>
#include <memory>

namespace transom::bench {

/// A group of ranks that measures. It has a stage for the default route and the rivals, and one for
/// each other route that can be had. All its calls are collective.
class RankGroup {
 public:
  /// With `--memory device`, a route is skipped if this throws Error for its area.
  using AreaCheck = void (*)(const WindowArea&, const Options&);

  RankGroup(detail::Comm ranks, const Options& options, tool::Watchdog& watchdog,
            AreaCheck check_device_area);

  [[nodiscard]] const GroupInfo& info() const noexcept { return info_; }
  [[nodiscard]] const Options& options() const noexcept { return default_.options; }
  [[nodiscard]] tool::Watchdog& watchdog() const noexcept { return watchdog_; }
  [[nodiscard]] Fixture& default_fixture() noexcept { return default_; }

  /// Null if there is an obstacle.
  [[nodiscard]] Fixture* fixture(Route route) noexcept;
  [[nodiscard]] const std::string& skip_reason(Route route) const;

  /// These surround a case. The second throws OutOfMemory unless a few arrays of that size fit.
  void begin_case(std::string_view pattern, std::string_view size);
  void require_memory(std::size_t bytes) const;
  void trim();

  /// Runs a contender's turn once all ranks are here. If that throws, the job ends. A rival's
  /// MPI calls do not pay for Transom's progress hook.
  void take_sample(std::string_view variant, bool is_baseline, const std::function<void()>& work);

 private:
  detail::Comm comm_;
  tool::Watchdog& watchdog_;
  GroupInfo info_;
  Fixture default_;
  std::array<std::unique_ptr<Fixture>, detail::route_count> by_route_;
  std::array<std::string, detail::route_count> skip_reasons_;
  std::string case_;
};

}  // namespace transom::bench
