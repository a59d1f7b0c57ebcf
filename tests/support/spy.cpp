#include "support/spy.hpp"

#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>

namespace transom::test::spy {
namespace {

struct State {
  Counts counts;
  std::map<MPI_Win, bool> locked;
  std::set<MPI_Comm> communicators;
  std::size_t unflushed = 0;
};

std::atomic<bool> next_window_fails = false;

std::mutex mutex;
State seen;

template <class Change>
auto record(Change change) {
  const std::scoped_lock lock(mutex);
  return change(seen);
}

int window_made(int code, const MPI_Win* win, MPI_Aint size) {
  record([&](State& state) {
    if (code != MPI_SUCCESS) return;
    ++state.counts.windows_made;
    state.locked[*win] = false;
    if (size == 0 || size % sysconf(_SC_PAGESIZE) != 0) ++state.counts.offences;
  });
  return code;
}

int communicator_made(int code, const MPI_Comm* comm) {
  record([&](State& state) {
    ++state.counts.collectives;
    if (code == MPI_SUCCESS && *comm != MPI_COMM_NULL) state.communicators.insert(*comm);
  });
  return code;
}

int collective(int code) {
  record([](State& state) { ++state.counts.collectives; });
  return code;
}

int one_sided(int code) {
  record([](State& state) {
    ++state.counts.one_sided;
    state.counts.most_unflushed = std::max(state.counts.most_unflushed, ++state.unflushed);
  });
  return code;
}

}  // namespace

Counts counts() {
  return record([](State& state) {
    state.counts.windows_live = state.locked.size();
    state.counts.communicators_live = state.communicators.size();
    return state.counts;
  });
}

void fail_next_window() { next_window_fails = true; }

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

int MPI_Win_allocate_shared(MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void* base,
                            MPI_Win* win) {
  if (next_window_fails.exchange(false)) return MPI_ERR_NO_MEM;
  return window_made(PMPI_Win_allocate_shared(size, unit, info, comm, base, win), win, size);
}

int MPI_Win_create(void* base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm,
                   MPI_Win* win) {
  return window_made(PMPI_Win_create(base, size, unit, info, comm, win), win, size);
}

int MPI_Win_free(MPI_Win* win) {
  record([&](State& state) {
    const auto known = state.locked.find(*win);
    if (known == state.locked.end() || known->second) ++state.counts.offences;
    state.counts.windows_freed += state.locked.erase(*win);
  });
  return PMPI_Win_free(win);
}

int MPI_Win_lock_all(int assertion, MPI_Win win) {
  record([&](State& state) { state.locked.at(win) = true; });
  return PMPI_Win_lock_all(assertion, win);
}

int MPI_Win_unlock_all(MPI_Win win) {
  record([&](State& state) { state.locked.at(win) = false; });
  return PMPI_Win_unlock_all(win);
}

int MPI_Win_flush(int rank, MPI_Win win) {
  record([](State& state) { state.unflushed = 0; });
  return PMPI_Win_flush(rank, win);
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* made) {
  return communicator_made(PMPI_Comm_dup(comm, made), made);
}

int MPI_Comm_split(MPI_Comm comm, int colour, int key, MPI_Comm* made) {
  return communicator_made(PMPI_Comm_split(comm, colour, key, made), made);
}

int MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm* made) {
  return communicator_made(PMPI_Comm_split_type(comm, type, key, info, made), made);
}

int MPI_Comm_free(MPI_Comm* comm) {
  record([&](State& state) { state.communicators.erase(*comm); });
  return PMPI_Comm_free(comm);
}

int MPI_Barrier(MPI_Comm comm) { return collective(PMPI_Barrier(comm)); }

int MPI_Ibarrier(MPI_Comm comm, MPI_Request* request) {
  return collective(PMPI_Ibarrier(comm, request));
}

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  return collective(PMPI_Allreduce(in, out, count, type, op, comm));
}

int MPI_Iallreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                   MPI_Comm comm, MPI_Request* request) {
  return collective(PMPI_Iallreduce(in, out, count, type, op, comm, request));
}

int MPI_Ibcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm,
               MPI_Request* request) {
  return collective(PMPI_Ibcast(data, count, type, root, comm, request));
}

int MPI_Isend(const void* data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
              MPI_Request* request) {
  record([](State& state) { ++state.counts.messages; });
  return PMPI_Isend(data, count, type, rank, tag, comm, request);
}

int MPI_Put(const void* data, int count, MPI_Datatype type, int rank, MPI_Aint at, int target_count,
            MPI_Datatype target_type, MPI_Win win) {
  return one_sided(PMPI_Put(data, count, type, rank, at, target_count, target_type, win));
}

int MPI_Get(void* data, int count, MPI_Datatype type, int rank, MPI_Aint at, int target_count,
            MPI_Datatype target_type, MPI_Win win) {
  return one_sided(PMPI_Get(data, count, type, rank, at, target_count, target_type, win));
}

int MPI_Accumulate(const void* data, int count, MPI_Datatype type, int rank, MPI_Aint at,
                   int target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win) {
  return one_sided(
      PMPI_Accumulate(data, count, type, rank, at, target_count, target_type, op, win));
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

}  // namespace transom::test::spy
