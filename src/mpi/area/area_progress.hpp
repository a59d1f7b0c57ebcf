#pragma once

#include "mpi/comm/progress_thread.hpp"
#include "mpi/comm/team.hpp"

#include <list>
#include <memory>
#include <optional>
#include <vector>

namespace transom::detail {

/// Collective. Whether a hook can be added to MPI's progress engine on every rank.
[[nodiscard]] bool all_have_progress_hook(const Team& team);

/// Registers an area's progress sources, and starts the progress thread if one is needed, so that
/// this rank executes other ranks' requests.
class AreaProgress {
 public:
  /// `wants_thread` is WindowAreaOptions::progress_thread.
  AreaProgress(Team& team, std::optional<bool> wants_thread) noexcept
      : team_(team), wants_thread_(wants_thread) {}

  /// Adds a source that `start` will register. The area's own waits poll the last one most.
  void add(ProgressSource& source) { sources_.push_back(&source); }

  /// Collective, and may be repeated. `has_fallen_back` says that MPI could not create a window, so
  /// that requests travel as messages. The progress thread is then the default, if MPI allows one.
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
