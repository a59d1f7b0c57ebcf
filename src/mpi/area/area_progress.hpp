#pragma once

#include "mpi/comm/progress_thread.hpp"
#include "mpi/comm/team.hpp"

#include <list>
#include <memory>
#include <optional>
#include <vector>

namespace transom::detail {

/// Collective. Whether MPI takes a progress hook on every rank.
[[nodiscard]] bool have_all_a_hook(const Team& team);

/// Sees to it that other ranks' requests on an area make progress on this rank.
class AreaProgress {
 public:
  /// `wants_thread` is the option of that name.
  AreaProgress(Team& team, std::optional<bool> wants_thread) noexcept
      : team_(team), wants_thread_(wants_thread) {}

  /// Adds a source that `start` will register. The area's own waits poll the last one most.
  void add(ProgressSource& source) { sources_.push_back(&source); }

  /// Collective, and may be repeated. If requests have had to become messages, it may start the
  /// progress thread.
  void start(bool needs_mpi, bool has_fallen_back);

  void stop_thread() noexcept { thread_.reset(); }

 private:
  Team& team_;
  std::optional<bool> wants_thread_;
  std::vector<ProgressSource*> sources_;
  std::list<ProgressRegistration> registrations_;
  std::shared_ptr<ProgressThread> thread_;
};

}  // namespace transom::detail
