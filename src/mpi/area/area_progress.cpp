#include "mpi/area/area_progress.hpp"

#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/comm/reductions.hpp"
#include "mpi/runtime/progress_hook.hpp"

namespace transom::detail {
namespace {

void warn_of_messages() {
  static std::atomic<bool> has_warned = false;
  if (has_warned.exchange(true)) return;
  warn(
      "this MPI has neither usable windows here nor a progress hook, so requests travel as "
      "messages, which a rank serves only while it is in a Transom call. If a rank may block in "
      "plain MPI while others access it, wait with Engine::wait(MPI_Request&), or ask "
      "MPI_Init_thread for MPI_THREAD_MULTIPLE to get a progress thread. "
      "TRANSOM_PROGRESS_THREAD=off silences this");
}

}  // namespace

bool all_have_progress_hook(const Team& team) {
  bool has_one = false;
  all_or_none(team, [&] { has_one = progress_hook::is_available(); });
  return !allreduce_max(team, AnyRank(!has_one, team.rank()));
}

void AreaProgress::start(bool needs_mpi, bool has_fallen_back) {
  const bool needs_thread = wants_thread_.value_or(has_fallen_back && team_.allows_any_thread());
  if (registrations_.empty() && (needs_mpi || needs_thread)) {
    for (ProgressSource* const source : sources_) registrations_.emplace_back(*source);
    team_.set_progress_source(*sources_.back());
  }
  if (auto thread = ProgressThread::share(team_, needs_thread && !thread_))
    thread_ = std::move(thread);
  if (has_fallen_back && !all_have_progress_hook(team_) && team_.rank() == 0 && !wants_thread_ &&
      !needs_thread) {
    warn_of_messages();
  }
}

}  // namespace transom::detail
