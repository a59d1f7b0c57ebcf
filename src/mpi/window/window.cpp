#include "mpi/window/window.hpp"

#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/comm/reductions.hpp"
#include "mpi/window/open_mpi_4.hpp"
#include "mpi/window/passive_progress.hpp"

#include <transom/error.hpp>

#include <array>
#include <thread>

namespace transom::detail {
namespace {

quirks::WindowFaults faults_of(const Team& team, MPI_Win win) {
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  int length = 0;
  TRANSOM_MPI(MPI_Win_get_name, win, name.data(), &length);
  return {quirks::Library::running(),
          {name.data(), team.node_ranks().size() > 1, team.allows_any_thread()}};
}

}  // namespace

Window::Window(const Team& team, std::uint16_t id, const WindowConfig& config,
               const SegmentRequest& size)
    : id_(id), intended_route_(config.route) {
  if (config.segment_factory != nullptr) {
    custom_segment_ = config.segment_factory(team, size);
  } else {
    segment_.emplace(team, size);
  }
  own_ = segment()->own();
  base_ = address_of(own_.data());
  if (custom_segment_) return;
  if (!team.spans_nodes()) {
    all_or_none(team, [&] {
      epoch_ = lock_all(segment_->window());
      faults_ = faults_of(team, handle());
    });
  } else if (route_ == Route::rma) {
    create(team, config);
  }
}

Window::Window(const Team& team, std::uint16_t id, const Exposure& exposure)
    : id_(id),
      intended_route_(exposure.route),
      own_(exposure.array),
      base_(address_of(own_.data()) / alignof(std::max_align_t) * alignof(std::max_align_t)),
      dynamic_(exposure.dynamic) {
  if (own_.data() == nullptr) {  // a base of 0 would say that this rank cannot reach it
    base_ = address_of(this);
    own_ = {to_pointer(base_), 0};
  }
  if (dynamic_ == nullptr) return;
  try {
    all_or_none(team, [&] {
      faults_ = faults_of(team, handle());
      dynamic_->attach(id, own_);
      is_attached_ = true;
    });
  } catch (const Error&) {
    detach();
    throw;
  }
  bases_by_rank_ = gather_from_all<std::uint64_t>(team, base_);
}

Window::~Window() {
  const WeakRef last = std::exchange(self_, nullptr);
  while (!last.expired()) std::this_thread::yield();
  or_end_job("a window cannot be freed", [this] { detach(); });
}

void Window::revoke() const noexcept {
  is_revoked_ = true;
  if (dynamic_ != nullptr) dynamic_->revoke(id_);
}

void Window::detach() const {
  if (std::exchange(is_attached_, false)) dynamic_->detach(own_);
}

void Window::create(const Team& team, const WindowConfig& config) {
  Info hints;
  all_or_none(team, [&] {
    quota_.emplace();
    if (config.is_for_counters) hints = hints_for_network_atomics();
  });
  try {
    const open_mpi_4::WinCreateLock lock(team);
    created_ = make_window(team, team.comm(), "MPI_Win_create", [&](MPI_Win* win) {
      return MPI_Win_create(own_.data(), std::ssize(own_), 1, hints.get(), team.comm(), win);
    });
    all_or_none(team, [&] {
      require_unified_model(created_.get());
      epoch_ = lock_all(created_.get());
      faults_ = faults_of(team, handle());
    });
  } catch (const MpiError& error) {  // which every rank has
    epoch_ = {};
    created_ = {};
    quota_.reset();
    route_ = atomics_route_ = Route::message;
    if (config.may_fall_back) return;
    throw_no_window(error);
  }
  const bool is_unsafe =
      faults_.is_unsafe_for_threads || (faults_.has_blocking_calls && team.wait_policy().timeout);
  const bool may_run_elsewhere = team.is_threaded() || !quirks::executes_atomics_in_owners_calls();
  const auto [runs_elsewhere, for_atomics, for_all] = allreduce_max(
      team, std::array{AnyRank(may_run_elsewhere, team.rank()),
                       AnyRank(faults_.has_unsafe_atomics, team.rank()),
                       AnyRank(config.may_prefer_messages && is_unsafe, team.rank())});
  has_passive_progress_ =
      config.tries_passive_progress && !for_all
          ? detail::has_passive_progress(team, handle(), *to_pointer<std::uint64_t>(base_))
          : config.has_passive_progress;
  has_atomics_in_owners_calls_ = !runs_elsewhere && has_passive_progress_ == false;
  if (for_atomics) atomics_route_ = Route::message;
  if (for_all || (config.may_prefer_messages && has_passive_progress_ != true))
    intended_route_ = route_ = atomics_route_ = Route::message;
}

void throw_no_window(const Error& why) {
  throw RouteUnavailable(concat(without_prefix(why.what()),
                                ". The rma route needs that window. Leave the route unset to fall "
                                "back to messages",
                                open_mpi_4::window_advice()));
}

}  // namespace transom::detail
