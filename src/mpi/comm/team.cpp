#include "mpi/comm/team.hpp"

#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/runtime/progress.hpp"

#include <transom/error.hpp>

#include <sched.h>

#include <algorithm>
#include <climits>
#include <cstring>

namespace transom::detail {
namespace {

void check_usable(MPI_Comm comm) {
  if (comm == MPI_COMM_NULL) {
    throw InvalidArgument("an area needs a communicator, but was given MPI_COMM_NULL");
  }
  int is_inter = 0;
  TRANSOM_MPI(MPI_Comm_test_inter, comm, &is_inter);
  if (is_inter != 0) {
    throw InvalidArgument(
        "an area cannot be built on an intercommunicator. Use MPI_Intercomm_merge first");
  }
}

/// What a rank tells the others on its node.
struct NodeMember {
  std::int64_t rank;
  cpu_set_t processors;  // all, if the system does not say
};

NodeMember this_member(int rank) {
  NodeMember own{rank, {}};
  if (sched_getaffinity(0, sizeof own.processors, &own.processors) != 0)
    std::memset(&own.processors, UCHAR_MAX, sizeof own.processors);
  return own;
}

}  // namespace

Team::Team(MPI_Comm comm, std::optional<std::chrono::nanoseconds> timeout,
           const std::function<void()>& on_yield)
    : wait_policy_{.timeout = timeout} {
  check_usable(comm);
  TRANSOM_MPI(MPI_Comm_rank, comm, &wait_policy_.rank);
  TRANSOM_MPI(MPI_Query_thread, &level_);
  if (level_ == MPI_THREAD_SERIALIZED) MpiCall::serialize_all();
  allow_progress(allows_any_thread());

  // This wait for late ranks yields the core, so the blocking MPI calls after it are short.
  MPI_Request arrived = MPI_REQUEST_NULL;
  TRANSOM_MPI(MPI_Ibarrier, comm, &arrived);
  try {
    poll_until(
        wait_policy_, [&] { return is_complete(arrived); }, "the other ranks to build an area",
        on_yield);
  } catch (const Timeout& error) {
    end_job(uncancellable, error.what());
  }
  TRANSOM_MPI(MPI_Comm_dup, comm, comm_.out());
  TRANSOM_MPI(MPI_Comm_set_errhandler, comm_.get(), MPI_ERRORS_RETURN);
  TRANSOM_MPI(MPI_Comm_size, comm_.get(), &size_);
  find_node_ranks();
}

void Team::find_node_ranks() {
  TRANSOM_MPI(MPI_Comm_split_type, comm(), MPI_COMM_TYPE_SHARED, rank(), MPI_INFO_NULL,
              node_.out());
  int count = 0;
  TRANSOM_MPI(MPI_Comm_size, node_.get(), &count);
  node_ranks_.resize(static_cast<std::size_t>(count));
  cpu_set_t processors{};
  auto next = node_ranks_.begin();
  for (const NodeMember& member : gather_on_node(*this, this_member(rank()))) {
    *next++ = static_cast<int>(member.rank);
    CPU_OR(&processors, &processors, &member.processors);
  }
  wait_policy_.is_oversubscribed = count > CPU_COUNT(&processors);
  node_rank_ = node_rank_of(rank()).value_or(0);

  if (count == size_) {
    node_ = {};
  } else {
    TRANSOM_MPI(MPI_Comm_split, comm(), node_rank_ == 0 ? 0 : MPI_UNDEFINED, rank(),
                leaders_.out());
  }
}

std::optional<std::size_t> Team::search_node_ranks(int rank) const noexcept {
  const auto found = std::ranges::lower_bound(node_ranks_, rank);
  if (found == node_ranks_.end() || *found != rank) return std::nullopt;
  return static_cast<std::size_t>(found - node_ranks_.begin());
}

int Team::rank_of_leader(int leader) const {
  Group of_leaders;
  Group of_all;
  TRANSOM_MPI(MPI_Comm_group, leaders(), of_leaders.out());
  TRANSOM_MPI(MPI_Comm_group, comm(), of_all.out());
  int rank = 0;
  TRANSOM_MPI(MPI_Group_translate_ranks, of_leaders.get(), 1, &leader, of_all.get(), &rank);
  return rank;
}

int Team::compare(MPI_Comm other) const {
  Group own;
  Group theirs;
  TRANSOM_MPI(MPI_Comm_group, comm(), own.out());
  TRANSOM_MPI(MPI_Comm_group, other, theirs.out());
  int likeness = MPI_UNEQUAL;
  TRANSOM_MPI(MPI_Group_compare, own.get(), theirs.get(), &likeness);
  return likeness;
}

void Team::throw_wrong_thread(const char* operation) {
  throw InvalidState(concat(operation, " needs MPI, but ", thread_rule));
}

/// At `MPI_THREAD_SERIALIZED`, an area that needs no MPI keeps other threads off MpiCall's mutex.
void Team::progress() const {
  if (level_ != MPI_THREAD_SERIALIZED || is_builder() || state_->progress_source != nullptr)
    progress_or_probe();
}

void Team::progress_or_probe() const {
  if (progress_all() != ProgressResult::not_polled || !may_enter_mpi()) return;
  int found = 0;
  TRANSOM_MPI(MPI_Iprobe, MPI_ANY_SOURCE, never_sent_tag, comm(), &found, MPI_STATUS_IGNORE);
}

void Team::progress_own(PollMode mode) const {
  TRANSOM_STATIC_TLS thread_local unsigned turns = 0;
  ProgressSource* const first = ScopedProgressPriority::current();
  ProgressSource* const own = first != nullptr ? first : state_->progress_source.load();
  if (own == nullptr || ++turns % 64 == 0 || Backoff::is_core_contested())
    return progress_or_probe();
  postpone_progress();
  own->progress(mode == PollMode::batch ? 8 : 1);
}

}  // namespace transom::detail
