#include "mpi/sync/release_detector.hpp"

#include <mutex>
#include <vector>

namespace transom::detail {
namespace {

struct DetectorList {
  std::mutex mutex;
  std::vector<ReleaseDetector*> all;
  std::atomic<bool> has_unreported = false;  // an announcement that no poll has seen
};

/// Never destroyed, as an area may have static storage.
DetectorList& detector_list() {
  static auto* const instance = new DetectorList;
  return *instance;
}

}  // namespace

ReleaseDetector::ReleaseDetector(const Team& team, CheckedCollectives& collectives, Discard discard)
    : team_(team), collectives_(collectives), discard_(std::move(discard)) {
  {
    const std::scoped_lock lock(detector_list().mutex);
    detector_list().all.push_back(this);
  }
  poll_if_announced();
}

void ReleaseDetector::announce() noexcept {
  is_announced_ = true;
  detector_list().has_unreported = true;
  poll_if_announced();
}

void ReleaseDetector::poll_if_announced() noexcept {
  try {
    if (detector_list().has_unreported) poll_all();
  } catch (const MpiError&) {  // which this rank's next call throws
  }
}

/// This never blocks on the lock, as a thread may release an area while it makes progress. The
/// thread that holds the lock polls again instead.
void ReleaseDetector::poll_all() {
  DetectorList& known = detector_list();
  do {
    const std::unique_lock lock(known.mutex, std::try_to_lock);
    if (!lock) return;
    known.has_unreported = false;
    for (ReleaseDetector* const one : known.all) one->advance();
  } while (known.has_unreported);
}

void ReleaseDetector::advance() {
  if (!is_announced_ || is_over_) return;
  if (!team_.spans_nodes()) {
    is_over_ = true;
    if (!collectives_.release()) return;
    for (std::size_t i = 0; i < team_.node_ranks().size(); ++i) discard_(i);
    return;
  }
  if (!pending_) pending_.emplace(poll_all);
  if (!may_progress() || !team_.may_enter_mpi() || mpi_failure != nullptr) return;
  join_barrier();
  if (!is_complete(barrier_)) return;
  is_over_ = true;
  pending_.reset();
  discard_(team_.node_rank());
}

void ReleaseDetector::join_barrier() {
  if (!std::exchange(has_joined_, true)) TRANSOM_MPI(MPI_Ibarrier, team_.comm(), &barrier_);
}

void ReleaseDetector::finish() {
  unlist();
  poll_if_announced();
  if (!team_.spans_nodes()) return;
  join_barrier();
  complete(barrier_, team_.wait_policy(), "the other ranks to free an area");
}

void ReleaseDetector::unlist() noexcept {
  const std::scoped_lock lock(detector_list().mutex);
  std::erase(detector_list().all, this);
  pending_.reset();
}

}  // namespace transom::detail
