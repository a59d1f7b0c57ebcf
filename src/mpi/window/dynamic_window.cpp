#include "mpi/window/dynamic_window.hpp"

#include "mpi/comm/collectives.hpp"

#include <atomic>

namespace transom::detail {
namespace {

constexpr std::size_t guard_count = std::size_t{UINT16_MAX} + 1;

}  // namespace

DynamicWindow::DynamicWindow(const Team& team) : team_(team) {
  all_or_none(team, [&] {
    quota_.emplace();
    guards_ = OwnPages::allocate(guard_count * sizeof(Guard), alignof(Guard));
  });
  win_ = make_window(team, team.comm(), "MPI_Win_create_dynamic", [&](MPI_Win* win) {
    return MPI_Win_create_dynamic(MPI_INFO_NULL, team.comm(), win);
  });
  const std::span guards = guards_->memory();
  all_or_none(team, [&] {
    require_unified_model(win_.get());
    TRANSOM_MPI(MPI_Win_attach, win_.get(), guards.data(), std::ssize(guards));
    epoch_ = lock_all(win_.get());
  });
  guards_by_rank_ = gather_from_all<std::uint64_t>(team, address_of(guards.data()));
}

DynamicWindow::~DynamicWindow() {
  or_end_job("a window cannot be freed", [&] { detach(guards_->memory()); });
}

void DynamicWindow::attach(std::uint16_t id, std::span<std::byte> array) {
  own_guard(id) = {};
  if (!array.empty()) TRANSOM_MPI(MPI_Win_attach, handle(), array.data(), std::ssize(array));
}

void DynamicWindow::revoke(std::uint16_t id) noexcept {
  std::atomic_ref(own_guard(id).is_revoked).store(1);
}

bool DynamicWindow::is_in_use(std::uint16_t id) const noexcept {
  return std::atomic_ref(own_guard(id).users).load() != 0;
}

void DynamicWindow::detach(std::span<std::byte> array) const {
  if (!array.empty()) TRANSOM_MPI(MPI_Win_detach, handle(), array.data());
}

bool DynamicWindow::enter(int rank, std::uint16_t id) {
  static constexpr std::int64_t one_more = 1;
  count(rank, id, one_more);
  flush(rank);
  std::int64_t is_revoked = 0;
  or_end_job(uncancellable, [&] {
    TRANSOM_MPI(MPI_Get, &is_revoked, 1, MPI_INT64_T, rank,
                guard_at(rank, id) + MPI_Aint{offsetof(Guard, is_revoked)}, 1, MPI_INT64_T,
                handle());
    flush(rank);
  });
  return is_revoked == 0;
}

void DynamicWindow::leave(int rank, std::span<const std::uint16_t> ids) {
  static constexpr std::int64_t one_less = -1;
  for (const std::uint16_t id : ids) count(rank, id, one_less);
  flush(rank);
}

void DynamicWindow::flush(int rank) const { flush_window(team_, probed(rank)); }

DynamicWindow::Guard& DynamicWindow::own_guard(std::uint16_t id) const noexcept {
  return to_pointer<Guard>(address_of(guards_->memory().data()))[id];
}

MPI_Aint DynamicWindow::guard_at(int rank, std::uint16_t id) const noexcept {
  return static_cast<MPI_Aint>(guards_by_rank_[static_cast<std::size_t>(rank)] +
                               id * sizeof(Guard));
}

void DynamicWindow::count(int rank, std::uint16_t id, const std::int64_t& change) const {
  TRANSOM_MPI(MPI_Accumulate, &change, 1, MPI_INT64_T, rank, guard_at(rank, id), 1, MPI_INT64_T,
              MPI_SUM, handle());
}

}  // namespace transom::detail
