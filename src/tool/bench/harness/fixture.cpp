#include "tool/bench/harness/fixture.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/runtime/node_memory.hpp"
#include "mpi/window/open_mpi_4.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

/// Returns why MPI cannot create a window on `comm`, or nothing if it can.
std::string try_window(MPI_Comm comm) {
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  Word* base = nullptr;
  MPI_Win win = MPI_WIN_NULL;
  const int code = MPI_Win_allocate(4096, 1, MPI_INFO_NULL, comm, &base, &win);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
  int failed = code != MPI_SUCCESS ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, comm);
  if (failed != 0)
    return std::string("this MPI cannot make a window over these ranks") +
           (detail::open_mpi_4::is_in_use() ? "; try --mca osc sm,pt2pt" : "");
  MPI_Win_free(&win);
  return {};
}

}  // namespace

Fixture::Fixture(MPI_Comm ranks, bool oversubscribed, const Options& given,
                 std::optional<Route> route)
    : options(given),
      comm(ranks),
      area(ranks, {.route = route, .progress_thread = given.progress_thread}),
      dma(area),
      rank(area.rank()),
      peer(area.size() - 1 - rank),
      barrier_flag_(area.allocate<Word>(1, {.alignment = 128})),
      has_baselines_(!route),
      oversubscribed_(oversubscribed),
      one_node_(std::ssize(area.node_ranks()) == area.size()),
      window_failure_(given.skip_reason(name_of(Variant::one_sided))) {
  if (has_baselines_ && window_failure_.empty()) window_failure_ = try_window(ranks);
  for (int other = 0; one_node_ && has_baselines_ && other < area.size(); ++other) {
    if (other != rank) peer_flags_.push_back(barrier_flag_.span(other).data());
  }
}

std::string Fixture::skip_reason(Variant variant) const {
  if (variant != Variant::transom && !has_baselines_) return "it runs on another stage";
  if (variant == Variant::lower_bound && !one_node_ && !options.is_on_device())
    return "loads and stores do not cross nodes";
  return variant == Variant::one_sided ? window_failure_ : std::string();
}

double Fixture::allreduce_max(double own) const {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_MAX, comm, &request);
  detail::complete(request, {rank}, "the other ranks of the benchmark");
  return own;
}

void Fixture::passive_barrier(Variant variant) {
  const bool needs_progress =
      area.route(peer) == Route::message || area.route(peer) == Route::gasnet;
  if (variant != Variant::transom || !needs_progress) {
    MPI_Barrier(comm);
    return;
  }
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(comm, &request);
  dma.wait(request);
}

void Fixture::flag_barrier() {
  std::atomic_ref(*barrier_flag_.data()).store(++barriers_, std::memory_order_release);
  for (Word* flag : peer_flags_) wait_flag(*flag, barriers_);
}

MpiWindow::MpiWindow(const Fixture& fixture, std::size_t words, Sync sync)
    : starts_(static_cast<std::size_t>(fixture.area.size())), peer_(fixture.peer) {
  if (!fixture.skip_reason(Variant::one_sided).empty()) return;
  const std::size_t page = detail::page_size();
  const std::size_t bytes = detail::align_up(words * sizeof(Word), page) + page;

  // MPI would create a window that exceeds the free memory, and then hang or crash.
  const std::size_t local_ranks = fixture.area.node_ranks().size();
  const detail::MemoryLimit room = detail::memory_limit_for_window(local_ranks);
  int fits = bytes * local_ranks <= room.bytes ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &fits, 1, MPI_INT, MPI_MIN, fixture.comm);
  if (fits == 0) throw OutOfMemory("no room for the one-sided rival's window: " + room.limit);

  std::byte* base = nullptr;
  MPI_Win_allocate(static_cast<MPI_Aint>(bytes), 1, MPI_INFO_NULL, fixture.comm, &base, win_.out());
  const std::uintptr_t first = detail::align_up(detail::address_of(base), page);
  words_ = {detail::to_pointer<Word>(first), words};
  std::ranges::fill(words_, 0);
  if (sync == Sync::lock_all) {
    epoch_ = detail::lock_all(handle());
    this->sync();
  }
  auto start = static_cast<MPI_Aint>(first - detail::address_of(base));
  MPI_Allgather(&start, 1, MPI_AINT, starts_.data(), 1, MPI_AINT, fixture.comm);
}

}  // namespace transom::bench
