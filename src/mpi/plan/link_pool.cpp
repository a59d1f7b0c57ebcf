#include "mpi/plan/link_pool.hpp"

#include "core/util/text.hpp"
#include "mpi/runtime/node_memory.hpp"

#include <algorithm>

namespace transom::detail::halo {
namespace {

int largest_tag() {
  int* value = nullptr;
  int found = 0;
  TRANSOM_MPI(MPI_Comm_get_attr, MPI_COMM_WORLD, MPI_TAG_UB, &value, &found);
  constexpr int guaranteed = 32767;
  return found != 0 ? *value : guaranteed;
}

}  // namespace

std::shared_ptr<SharedFile> Switchboard::file() {
  const int needs_new = all_files_.empty() || (file_ && file_->is_near_size_limit()) ? 1 : 0;
  if (std::ranges::max(team_.gather_on_node(needs_new)) == 0) return file_;

  file_ = SharedFile::open(team_, SharedFile::Kind::anonymous);
  if (!file_) file_ = SharedFile::open(team_, SharedFile::Kind::named);
  if (!file_ && team_.own_index() == 0) {
    warn(concat("halos go by MPI's messages even within host ", host_name(),
                ", as its ranks cannot share a file in ", shm_directory().string()));
  }
  std::erase_if(all_files_, [](const auto& one) { return one.expired(); });
  all_files_.emplace_back(file_);
  return file_;
}

std::vector<Cable*> Switchboard::connect(std::span<const int> ranks) {
  if (comms_.empty() || next_tag_ + Cable::tags > largest_tag()) {
    Comm comm;
    team_.collectively([&](MPI_Request* request) {
      TRANSOM_MPI(MPI_Comm_idup, team_.comm(), comm.out(), request);
    });
    TRANSOM_MPI(MPI_Comm_set_errhandler, comm.get(), MPI_ERRORS_RETURN);
    comms_.push_back(std::move(comm));
    next_tag_ = 0;
  }
  const auto tag = static_cast<int>(std::exchange(next_tag_, next_tag_ + Cable::tags));
  sweep();

  const std::scoped_lock lock(mutex_);
  std::vector<Cable*> made;
  for (const int rank : ranks)
    made.push_back(&connected_.emplace_back(comms_.back().get(), rank, tag));
  return made;
}

void Switchboard::disconnect(Cable& cable) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(connected_, &cable, [](Cable& one) { return &one; });
  if (found == connected_.end()) return;
  leaving_.splice(leaving_.end(), connected_, found);
  if (team_.may_enter_mpi() && cable.wind_down()) leaving_.pop_back();
}

void Switchboard::disconnect_all() {
  {
    const std::scoped_lock lock(mutex_);
    leaving_.splice(leaving_.end(), connected_);
  }
  sweep();
}

void Switchboard::finish() {
  disconnect_all();
  team_.wait_to_the_end("the neighbours of a halo to hang up", [this] { return sweep(); });
  for (const auto& one : all_files_) {
    if (const auto held = one.lock()) held->free_all();
  }
}

std::vector<int> Switchboard::take_addressed() {
  const std::scoped_lock lock(mutex_);
  std::vector<int> ranks;
  for (std::list<Cable>* cables : {&connected_, &leaving_}) {
    for (Cable& cable : *cables) {
      if (std::exchange(cable.has_sent, false)) ranks.push_back(cable.rank());
    }
  }
  return ranks;
}

bool Switchboard::sweep() {
  const std::scoped_lock lock(mutex_);
  leaving_.remove_if([](Cable& cable) { return cable.wind_down(); });
  return leaving_.empty();
}

}  // namespace transom::detail::halo
