#pragma once

#include "core/text.hpp"
#include "mpi/area_state.hpp"

#include <transom/error.hpp>

#include <chrono>
#include <cstdint>
#include <optional>

namespace transom::detail {

/// Ends a wait for a signal that nobody is left to send.
class Vigil {
 public:
  Vigil(AreaState& area, std::uint64_t wanted) noexcept : area_(area), wanted_(wanted) {}

  /// For every turn of the wait, which has `had` so many signals. Throws PeerError.
  void keep(std::uint64_t had) {
    if (++turns_ % 1024 != 0) return;
    // Another thread of this rank could still send the signal, so it gets time to build an engine.
    constexpr auto grace = std::chrono::milliseconds(500);
    const bool is_deserted = area_.engines() == 1 && area_.fabric("wait").agreement.is_deserted();
    since_ = is_deserted ? std::optional(since_.value_or(Clock::now())) : std::nullopt;
    if (!since_ || Clock::now() - *since_ < grace) return;
    throw PeerError(concat("a wait for ", wanted_, " signals has had ", had,
                           ", and every other rank has entered MPI_Finalize"));
  }

 private:
  using Clock = std::chrono::steady_clock;

  AreaState& area_;
  std::uint64_t wanted_;
  unsigned turns_ = 0;
  std::optional<Clock::time_point> since_;
};

}  // namespace transom::detail
