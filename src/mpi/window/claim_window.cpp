#include "mpi/window/claim_window.hpp"

#include "core/memory/pages.hpp"
#include "core/util/arithmetic.hpp"
#include "mpi/window/open_mpi_4.hpp"

#include <array>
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
  executed.store(before | is_claiming);
  if (std::atomic_ref(words.revoked).load() < sequence) return true;
  executed.store(before, std::memory_order_release);
  return false;
}

void ClaimWindow::release(int origin, std::uint64_t sequence, bool has_refused) noexcept {
  Words& words = words_of(origin);
  if (has_refused) std::atomic_ref(words.refused).store(sequence, std::memory_order_relaxed);
  const std::uint64_t flags = words.refused != 0 ? has_ever_refused : 0;
  std::atomic_ref(words.executed).store(sequence << flag_bits | flags, std::memory_order_release);
}

ClaimWindow::Outcome ClaimWindow::revoke(int target, std::uint64_t last) const {
  const auto read = [&](std::size_t word) { return fetch(target, word, MPI_NO_OP, 0); };
  fetch(target, offsetof(Words, revoked), MPI_REPLACE, last);
  std::uint64_t executed = is_claiming;
  while ((executed & is_claiming) != 0) executed = read(offsetof(Words, executed));
  return {executed >> flag_bits,
          (executed & has_ever_refused) != 0 ? read(offsetof(Words, refused)) : 0};
}

ClaimWindow::Words& ClaimWindow::words_of(int origin) const noexcept {
  return to_pointer<Words>(address_of(words_->memory().data()))[origin];
}

std::uint64_t ClaimWindow::fetch(int target, std::size_t word, MPI_Op op,
                                 std::uint64_t operand) const {
  const std::size_t at = static_cast<std::size_t>(team_.rank()) * sizeof(Words) + word;
  auto words =
      std::make_unique<std::array<std::uint64_t, 2>>(std::array{operand, std::uint64_t{0}});
  try {
    TRANSOM_MPI(MPI_Fetch_and_op, &words->front(), &words->back(), MPI_UINT64_T, target,
                static_cast<MPI_Aint>(at), op, epoch_.get());
    flush_window(team_, probed(target));
  } catch (...) {
    static_cast<void>(words.release());  // MPI may still use them
    throw;
  }
  return words->back();
}

}  // namespace transom::detail
