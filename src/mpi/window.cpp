#include "mpi/window.hpp"

#include "core/arithmetic.hpp"
#include "core/text.hpp"
#include "mpi/node_memory.hpp"
#include "mpi/open_mpi_4.hpp"

#include <transom/error.hpp>

#include <thread>

namespace transom::detail {
namespace {

/// Buffers are read and written in place while MPI accesses them, which only one model allows.
void require_unified_model(MPI_Win win) {
  int* model = nullptr;
  int found = 0;
  TRANSOM_MPI(MPI_Win_get_attr, win, MPI_WIN_MODEL, &model, &found);
  if (found != 0 && *model != MPI_WIN_UNIFIED) {
    throw MpiError("this MPI keeps separate copies of a window's memory (MPI_WIN_SEPARATE)");
  }
}

/// Stands in for memory of no size, as several MPIs fail on an empty window.
std::span<std::byte> nowhere() {
  static auto* const page = new std::byte[2 * page_size()];
  return {to_pointer(align_up(address_of(page), page_size())), 0};
}

}  // namespace

Window::Window(const Team& team, std::uint16_t id, const Approach& approach, const ShareSize& size)
    : id_(id), approached_(approach.route) {
  if (approach.supplier != nullptr) {
    supplied_ = approach.supplier(team, size);
  } else {
    segment_.emplace(team, size);
  }
  own_ = shares()->own();
  base_ = address_of(own_.data());
  if (supplied_) return;
  if (!team.spans_nodes()) {
    team.together([&] { epoch_ = lock_all(segment_->window()); });
  } else if (route_ == Route::rma) {
    create(team, approach, own_.size());
  }
}

Window::Window(const Team& team, std::uint16_t id, const Approach& approach,
               std::span<std::byte> exposed)
    : id_(id),
      approached_(approach.route),
      own_(exposed.empty() ? nowhere() : exposed),
      base_(address_of(own_.data()) / page_size() * page_size()) {
  if (route_ != Route::rma) return;
  // Whole pages, which are mapped if any of their bytes is.
  const std::uintptr_t end = address_of(own_.data()) + std::max<std::size_t>(own_.size(), 1);
  create(team, approach, align_up(end, page_size()) - base_);
}

Window::~Window() {
  const Lease last = std::exchange(leased_, nullptr);
  while (!last.expired()) std::this_thread::yield();
}

void Window::create(const Team& team, const Approach& approach, std::size_t bytes) {
  team.together([&] { permit_.emplace(); });
  try {
    const open_mpi_4::CreationTurn turn(team);
    created_ = make_window(team, team.comm(), "MPI_Win_create", [&](MPI_Win* win) {
      return MPI_Win_create(to_pointer(base_), static_cast<MPI_Aint>(bytes), 1, MPI_INFO_NULL,
                            team.comm(), win);
    });
    team.together([&] {
      require_unified_model(created_.get());
      epoch_ = lock_all(created_.get());
    });
  } catch (const MpiError& error) {  // which every rank has
    epoch_ = {};
    created_ = {};
    permit_.reset();
    route_ = atomics_route_ = Route::message;
    if (approach.may_fall_back) return;
    throw RouteUnavailable(
        concat("the rma route needs a window, but ", without_prefix(error.what()),
               ". Leave the route unset to fall back to messages", open_mpi_4::window_advice));
  }
  if (open_mpi_4::has_unsafe_atomics(team, created_.get())) atomics_route_ = Route::message;
}

}  // namespace transom::detail
