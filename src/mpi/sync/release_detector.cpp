#include "mpi/sync/release_detector.hpp"

#include <transom/dma/detail/progress.hpp>

#include <mutex>
#include <vector>

namespace transom::detail {
namespace {

struct Listing {
  std::mutex mutex;
  std::vector<Abandonment*> all;
  std::atomic<bool> has_news = false;  // that no poll has seen
  std::atomic<std::size_t> pending = 0;
};

/// Never destroyed, as an area may have static storage.
Listing& listing() {
  static auto* const instance = new Listing;
  return *instance;
}

}  // namespace

Abandonment::Abandonment(const Team& team, Agreement& agreement, Discard discard)
    : team_(team), agreement_(agreement), discard_(std::move(discard)) {
  {
    const std::scoped_lock lock(listing().mutex);
    listing().all.push_back(this);
  }
  pass_on_news();
}

void Abandonment::announce() noexcept {
  is_announced_ = true;
  listing().has_news = true;
  pass_on_news();
}

void Abandonment::pass_on_news() noexcept {
  try {
    if (listing().has_news) poll_all();
  } catch (const MpiError&) {  // which this rank's next call throws
  }
}

bool Abandonment::is_any_pending() noexcept { return listing().pending != 0; }

/// It never blocks on the lock, as the last hold on an area may end while a thread serves. Whoever
/// has the lock looks again instead.
void Abandonment::poll_all() {
  Listing& known = listing();
  do {
    const std::unique_lock lock(known.mutex, std::try_to_lock);
    if (!lock) return;
    known.has_news = false;
    for (Abandonment* const one : known.all) one->advance();
  } while (known.has_news);
}

void Abandonment::advance() {
  if (!is_announced_ || is_over_) return;
  if (!team_.spans_nodes()) {
    is_over_ = true;
    if (!agreement_.let_go()) return;
    for (std::size_t i = 0; i < team_.neighbours().size(); ++i) discard_(i);
    return;
  }
  if (!pending_) {
    pending_.emplace();
    ++listing().pending;
    calls_until_chores = 1;
  }
  if (!may_do_chores() || !team_.may_enter_mpi() || mpi_failure != nullptr) return;
  join_barrier();
  if (!is_complete(barrier_)) return;
  is_over_ = true;
  pending_.reset();
  --listing().pending;
  discard_(team_.own_index());
}

void Abandonment::join_barrier() {
  if (!std::exchange(has_joined_, true)) TRANSOM_MPI(MPI_Ibarrier, team_.comm(), &barrier_);
}

void Abandonment::finish() {
  unlist();
  pass_on_news();
  if (!team_.spans_nodes()) return;
  join_barrier();
  complete(barrier_, team_.waiter(), "the other ranks to free an area");
}

void Abandonment::unlist() noexcept {
  const std::scoped_lock lock(listing().mutex);
  std::erase(listing().all, this);
  if (!pending_) return;
  pending_.reset();
  --listing().pending;
}

}  // namespace transom::detail
