#pragma once

#include "tool/bench/harness/fixture.hpp"
#include "tool/bench/harness/results.hpp"
#include "tool/job/watchdog.hpp"

#include <functional>
#include <memory>

namespace transom::bench {

/// A group of ranks that measure together. It has one fixture for the default route and the
/// baselines, and one for each other available route. All its calls are collective.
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

  /// Returns null if the route is skipped.
  [[nodiscard]] Fixture* fixture(Route route) noexcept;
  [[nodiscard]] const std::string& skip_reason(Route route) const;

  /// A case calls these in order. `require_memory` throws OutOfMemory unless a few such arrays fit.
  void begin_case(std::string_view pattern, std::string_view size);
  void require_memory(std::size_t bytes) const;
  void trim();

  /// Runs `work` after a barrier, and ends the job if it throws. Transom's progress hook is paused
  /// for a baseline, so that its MPI calls do not pay for the hook.
  /// Returns whether some rank lost its core meanwhile, unless the ranks share cores anyway.
  bool take_sample(std::string_view variant, bool is_baseline, const std::function<void()>& work);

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
