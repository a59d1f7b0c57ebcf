#include "mpi/plan/link_pool.hpp"

#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/runtime/node_memory.hpp"

#include <algorithm>

namespace transom::detail::plan {
namespace {

int largest_tag() {
  int* value = nullptr;
  int found = 0;
  TRANSOM_MPI(MPI_Comm_get_attr, MPI_COMM_WORLD, MPI_TAG_UB, &value, &found);
  constexpr int guaranteed = 32767;
  return found != 0 ? *value : guaranteed;
}

}  // namespace

LinkPool& LinkPool::of(AreaImpl& area) {
  if (auto* const found = area.extension<LinkPool>()) return *found;
  area.attach(std::make_shared<LinkPool>(area.context("a plan")));
  return *area.extension<LinkPool>();
}

std::shared_ptr<SharedFile> LinkPool::file() {
  const int needs_new = all_files_.empty() || (file_ && file_->is_near_size_limit()) ? 1 : 0;
  if (std::ranges::max(gather_on_node(team_, needs_new)) == 0) return file_;

  file_ = SharedFile::open(team_);
  if (!file_ && team_.node_rank() == 0) {
    warn(concat("plans go by MPI's messages even within host ", host_name(),
                ", as its ranks cannot share a file in ", shm_directory().string()));
  }
  std::erase_if(all_files_, [](const auto& one) { return one.expired(); });
  all_files_.emplace_back(file_);
  return file_;
}

std::vector<P2pLink*> LinkPool::connect(std::span<const int> ranks) {
  if (comms_.empty() || next_tag_ + P2pLink::tags > largest_tag()) {
    Comm comm;
    run_collective(team_, [&](MPI_Request* request) {
      TRANSOM_MPI(MPI_Comm_idup, team_.comm(), comm.out(), request);
    });
    TRANSOM_MPI(MPI_Comm_set_errhandler, comm.get(), MPI_ERRORS_RETURN);
    comms_.push_back(std::move(comm));
    next_tag_ = 0;
  }
  const auto tag = static_cast<int>(std::exchange(next_tag_, next_tag_ + P2pLink::tags));
  sweep();

  const std::scoped_lock lock(mutex_);
  std::vector<P2pLink*> made;
  for (const int rank : ranks)
    made.push_back(&connected_.emplace_back(comms_.back().get(), rank, tag));
  return made;
}

void LinkPool::disconnect(P2pLink& p2p) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(connected_, &p2p, [](P2pLink& one) { return &one; });
  if (found == connected_.end()) return;
  closing_.splice(closing_.end(), connected_, found);
  if (team_.may_enter_mpi() && p2p.drain()) closing_.pop_back();
}

void LinkPool::disconnect_all() {
  {
    const std::scoped_lock lock(mutex_);
    closing_.splice(closing_.end(), connected_);
  }
  sweep();
}

void LinkPool::tear_down(const char* /*reason*/) {
  disconnect_all();
  team_.wait_to_the_end("the neighbours of a plan to close their links",
                        [this] { return sweep(); });
  for (const auto& one : all_files_) {
    if (const auto held = one.lock()) held->free_all();
  }
}

/// Nothing acknowledges a plan's messages, but the reply to a later batch shows that they arrived.
bool LinkPool::is_quiet() {
  if (!team_.spans_nodes()) return true;
  if (!team_.may_enter_mpi()) return false;
  for (const int rank : take_destinations()) am_.ping(rank);
  return true;
}

std::vector<int> LinkPool::take_destinations() {
  const std::scoped_lock lock(mutex_);
  std::vector<int> ranks;
  for (std::list<P2pLink>* p2p_links : {&connected_, &closing_}) {
    for (P2pLink& p2p : *p2p_links) {
      if (std::exchange(p2p.has_sent, false)) ranks.push_back(p2p.rank());
    }
  }
  return ranks;
}

bool LinkPool::sweep() {
  const std::scoped_lock lock(mutex_);
  closing_.remove_if([](P2pLink& p2p) { return p2p.drain(); });
  return closing_.empty();
}

}  // namespace transom::detail::plan
