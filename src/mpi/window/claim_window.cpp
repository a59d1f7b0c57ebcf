#include "mpi/window/claim_window.hpp"

#include "core/memory/pages.hpp"
#include "core/util/arithmetic.hpp"
#include "mpi/window/open_mpi_4.hpp"

#include <atomic>
#include <cstddef>

namespace transom::detail {

ClaimWindow::ClaimWindow(const Team& team) : team_(team) {
  Info hints;
  all_or_none(team, [&] {
    quota_.emplace();
    const std::size_t bytes = static_cast<std::size_t>(team.size()) * sizeof(Words);
    words_ = OwnPages::allocate(align_up(bytes, page_size()), alignof(Words));
    hints = hints_for_network_atomics();
  });
  const std::span memory = words_->memory();
  const open_mpi_4::WinCreateLock lock(team);
  win_ = make_window(team, team.comm(), "MPI_Win_create", [&](MPI_Win* win) {
    return MPI_Win_create(memory.data(), std::ssize(memory), 1, hints.get(), team.comm(), win);
  });
  all_or_none(team, [&] {
    require_unified_model(win_.get());
    epoch_ = lock_all(win_.get());
  });
}

bool ClaimWindow::claim(int origin, std::uint64_t sequence) noexcept {
  Words& words = words_of(origin);
  const std::atomic_ref executed(words.executed);
  const std::uint64_t before = executed.load(std::memory_order_relaxed);
  executed.store(before + 1);
  if (std::atomic_ref(words.revoked).load() < sequence) return true;
  executed.store(before, std::memory_order_release);
  return false;
}

void ClaimWindow::release(int origin, std::uint64_t sequence) noexcept {
  std::atomic_ref(words_of(origin).executed).store(2 * sequence, std::memory_order_release);
}

std::uint64_t ClaimWindow::revoke(int target, std::uint64_t last) const {
  fetch(target, offsetof(Words, revoked), MPI_REPLACE, last);
  for (;;) {
    const std::uint64_t executed = fetch(target, offsetof(Words, executed), MPI_NO_OP, 0);
    if (executed % 2 == 0) return executed / 2;
  }
}

ClaimWindow::Words& ClaimWindow::words_of(int origin) const noexcept {
  return to_pointer<Words>(address_of(words_->memory().data()))[origin];
}

std::uint64_t ClaimWindow::fetch(int target, std::size_t word, MPI_Op op,
                                 std::uint64_t operand) const {
  const std::size_t at = static_cast<std::size_t>(team_.rank()) * sizeof(Words) + word;
  std::uint64_t held = 0;
  or_end_job(uncancellable, [&] {
    TRANSOM_MPI(MPI_Fetch_and_op, &operand, &held, MPI_UINT64_T, target, static_cast<MPI_Aint>(at),
                op, epoch_.get());
    flush_window(team_, probed(target));
  });
  return held;
}

}  // namespace transom::detail
