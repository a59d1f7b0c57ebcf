#include "support/spy.hpp"

#include "mpi/comm/team.hpp"
#include "mpi/runtime/mpi_call.hpp"
#include "mpi/transport/batch/wire.hpp"
#include "support/delay.hpp"

#include <mpi.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>
#include <set>

// NOLINTBEGIN(readability-identifier-naming): only ThreadSanitizer's runtime defines these.
extern "C" [[gnu::weak]] void AnnotateIgnoreWritesBegin(const char* file, int line);
extern "C" [[gnu::weak]] void AnnotateIgnoreWritesEnd(const char* file, int line);
// NOLINTEND(readability-identifier-naming)

namespace transom::test::spy {
namespace {

struct State {
  Counts counts;
  std::map<MPI_Win, bool> locked;
  std::set<MPI_Comm> communicators;
};

std::atomic<unsigned> plain_collectives = 0;
std::atomic<bool> next_window_fails = false;
std::atomic<bool> windows_are_refused = false;
std::atomic<void* (*)(const void*)> to_device = nullptr;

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

int tested(int code, const int* is_complete) {
  if (*is_complete != 0) static_cast<void>(plain_collectives.load(std::memory_order_acquire));
  return code;
}

/// Hides from ThreadSanitizer what MPI writes during one of the library's polls, in which none of
/// the library's own code runs. The poll may fill another thread's receive. Each word that the
/// other thread then reads would make a report, and suppressing those takes minutes for a large
/// message.
template <class Poll>
int unwatched(Poll poll) {
  if (&AnnotateIgnoreWritesBegin == nullptr || !detail::MpiCall::is_under_way()) return poll();
  AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  const int code = poll();
  AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
  return code;
}

std::span<const std::byte> bytes_of(const void* data, int count, MPI_Datatype type) {
  int size = 0;
  PMPI_Type_size(type, &size);
  return {static_cast<const std::byte*>(data),
          static_cast<std::size_t>(count) * static_cast<std::size_t>(size)};
}

/// A collective's first message travels with the batches, but is not counted as one.
bool is_batch(std::span<const std::byte> message) {
  detail::wire::MessageHeader header;
  if (message.size() >= sizeof header) std::memcpy(&header, message.data(), sizeof header);
  return header.kind != detail::wire::MessageHeader::posted_call;
}

int one_sided(delay::Call call) {
  record([&](State& state) {
    ++state.counts.one_sided;
    state.counts.bytes_sent += call.source.size();
    if (call.source.size() >= 8192) state.counts.last_large_source = call.source.data();
  });
  return delay::submit(std::move(call));
}

void* reached(const void* memory) {
  const auto reach = to_device.load();
  return reach != nullptr ? reach(memory) : const_cast<void*>(memory);
}

using Kind = delay::Call::Kind;

}  // namespace

Counts counts() {
  return record([](State& state) {
    state.counts.windows_live = state.locked.size();
    state.counts.communicators_live = state.communicators.size();
    return state.counts;
  });
}

void order_with_messages() {
  const std::scoped_lock as_every_send_does(mutex);
  plain_collectives.fetch_add(1, std::memory_order_release);
}

void fail_next_window() { next_window_fails = true; }

RefusedWindows::RefusedWindows() { windows_are_refused = true; }
RefusedWindows::~RefusedWindows() { windows_are_refused = false; }

CudaAwareness::CudaAwareness(void* (*reach)(const void*)) { to_device = reach; }
CudaAwareness::~CudaAwareness() { to_device = nullptr; }

bool CudaAwareness::is_on() { return to_device != nullptr; }

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

int MPI_Win_allocate_shared(MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void* base,
                            MPI_Win* win) {
  if (next_window_fails.exchange(false)) return MPI_ERR_NO_MEM;
  return window_made(PMPI_Win_allocate_shared(size, unit, info, comm, base, win), win, size);
}

int MPI_Win_create(void* base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm,
                   MPI_Win* win) {
  if (windows_are_refused) return MPI_ERR_WIN;
  if (info != MPI_INFO_NULL) record([](State& state) { ++state.counts.windows_with_hints; });
  return window_made(PMPI_Win_create(base, size, unit, info, comm, win), win, size);
}

int MPI_Win_create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win* win) {
  if (windows_are_refused) return MPI_ERR_WIN;
  return window_made(PMPI_Win_create_dynamic(info, comm, win), win, sysconf(_SC_PAGESIZE));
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
  delay::before_flush(delay::all_ranks, win);
  return PMPI_Win_unlock_all(win);
}

int MPI_Win_flush(int rank, MPI_Win win) {
  if (delay::drops_flushes()) return MPI_SUCCESS;
  delay::before_flush(rank, win);
  return PMPI_Win_flush(rank, win);
}

int MPI_Win_flush_all(MPI_Win win) {
  delay::before_flush(delay::all_ranks, win);
  return PMPI_Win_flush_all(win);
}

int MPI_Win_flush_local(int rank, MPI_Win win) {
  delay::before_local_flush(rank, win);
  return PMPI_Win_flush_local(rank, win);
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* made) {
  return communicator_made(PMPI_Comm_dup(comm, made), made);
}

int MPI_Comm_idup(MPI_Comm comm, MPI_Comm* made, MPI_Request* request) {
  return communicator_made(PMPI_Comm_idup(comm, made, request), made);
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
  record([&](State& state) { state.counts.bytes_reduced += bytes_of(out, count, type).size(); });
  return collective(PMPI_Iallreduce(in, out, count, type, op, comm, request));
}

int MPI_Iallgather(const void* in, int in_count, MPI_Datatype in_type, void* out, int count,
                   MPI_Datatype type, MPI_Comm comm, MPI_Request* request) {
  record([&](State& state) { state.counts.bytes_gathered += bytes_of(out, count, type).size(); });
  return collective(PMPI_Iallgather(in, in_count, in_type, out, count, type, comm, request));
}

int MPI_Ialltoall(const void* in, int in_count, MPI_Datatype in_type, void* out, int count,
                  MPI_Datatype type, MPI_Comm comm, MPI_Request* request) {
  record([](State& state) { ++state.counts.all_to_alls; });
  return collective(PMPI_Ialltoall(in, in_count, in_type, out, count, type, comm, request));
}

int MPI_Ialltoallv(const void* in, const int* in_counts, const int* in_starts, MPI_Datatype in_type,
                   void* out, const int* counts, const int* starts, MPI_Datatype type,
                   MPI_Comm comm, MPI_Request* request) {
  record([](State& state) { ++state.counts.all_to_alls; });
  return collective(
      PMPI_Ialltoallv(in, in_counts, in_starts, in_type, out, counts, starts, type, comm, request));
}

int MPI_Comm_compare(MPI_Comm one, MPI_Comm other, int* likeness) {
  record([](State& state) { ++state.counts.comparisons; });
  return PMPI_Comm_compare(one, other, likeness);
}

int MPI_Group_compare(MPI_Group one, MPI_Group other, int* likeness) {
  record([](State& state) { ++state.counts.comparisons; });
  return PMPI_Group_compare(one, other, likeness);
}

int MPI_Issend(const void* data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
               MPI_Request* request) {
  record([](State& state) { ++state.counts.synchronous_sends; });
  return PMPI_Issend(data, count, type, rank, tag, comm, request);
}

int MPI_Ibcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm,
               MPI_Request* request) {
  return collective(PMPI_Ibcast(data, count, type, root, comm, request));
}

int MPI_Isend(const void* data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
              MPI_Request* request) {
  record([&](State& state) {
    ++state.counts.messages;
    if (tag == detail::batch_tag && !is_batch(bytes_of(data, count, type))) return;
    state.counts.bytes_sent += bytes_of(data, count, type).size();
    if (tag == detail::batch_tag) ++state.counts.batches;
    if (tag != detail::rendezvous_put_tag && tag != detail::rendezvous_get_tag) return;
    ++state.counts.rendezvous;
    state.counts.last_large_source = data;
  });
  return PMPI_Isend(reached(data), count, type, rank, tag, comm, request);
}

int MPI_Irecv(void* data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
              MPI_Request* request) {
  if (tag == detail::rendezvous_put_tag || tag == detail::rendezvous_get_tag) {
    record([&](State& state) { state.counts.last_large_destination = data; });
  }
  return PMPI_Irecv(reached(data), count, type, rank, tag, comm, request);
}

int MPI_Test(MPI_Request* request, int* is_complete, MPI_Status* status) {
  return tested(unwatched([&] { return PMPI_Test(request, is_complete, status); }), is_complete);
}

int MPI_Testany(int count, MPI_Request* requests, int* index, int* is_complete,
                MPI_Status* status) {
  const auto test = [&] { return PMPI_Testany(count, requests, index, is_complete, status); };
  return tested(unwatched(test), is_complete);
}

int MPI_Iprobe(int rank, int tag, MPI_Comm comm, int* found, MPI_Status* status) {
  return unwatched([&] { return PMPI_Iprobe(rank, tag, comm, found, status); });
}

int MPI_Improbe(int rank, int tag, MPI_Comm comm, int* found, MPI_Message* message,
                MPI_Status* status) {
  const int code = unwatched([&] { return PMPI_Improbe(rank, tag, comm, found, message, status); });
  if (code == MPI_SUCCESS && *found != 0 && tag == detail::batch_tag) {
    record([](State& state) { ++state.counts.probed_batches; });
  }
  return code;
}

int MPI_Put(const void* data, int count, MPI_Datatype type, int rank, MPI_Aint at, int target_count,
            MPI_Datatype target_type, MPI_Win win) {
  return one_sided({Kind::put, rank, win, target_type, bytes_of(data, count, type),
                    [=](const void* source, MPI_Datatype remote_type) {
                      return PMPI_Put(source, count, type, rank, at, target_count, remote_type,
                                      win);
                    }});
}

int MPI_Get(void* data, int count, MPI_Datatype type, int rank, MPI_Aint at, int target_count,
            MPI_Datatype target_type, MPI_Win win) {
  if (count >= 8192) record([&](State& state) { state.counts.last_large_destination = data; });
  return one_sided(
      {Kind::get, rank, win, target_type, {}, [=](const void*, MPI_Datatype remote_type) {
         return PMPI_Get(data, count, type, rank, at, target_count, remote_type, win);
       }});
}

int MPI_Accumulate(const void* data, int count, MPI_Datatype type, int rank, MPI_Aint at,
                   int target_count, MPI_Datatype target_type, MPI_Op op, MPI_Win win) {
  return one_sided({Kind::accumulate, rank, win, target_type, bytes_of(data, count, type),
                    [=](const void* source, MPI_Datatype remote_type) {
                      return PMPI_Accumulate(source, count, type, rank, at, target_count,
                                             remote_type, op, win);
                    }});
}

int MPI_Fetch_and_op(const void* operand, void* held, MPI_Datatype type, int rank, MPI_Aint at,
                     MPI_Op op, MPI_Win win) {
  return one_sided({Kind::fetching_atomic, rank, win, type, {}, [=](const void*, MPI_Datatype) {
                      return PMPI_Fetch_and_op(operand, held, type, rank, at, op, win);
                    }});
}

int MPI_Compare_and_swap(const void* desired, const void* expected, void* held, MPI_Datatype type,
                         int rank, MPI_Aint at, MPI_Win win) {
  return one_sided({Kind::fetching_atomic, rank, win, type, {}, [=](const void*, MPI_Datatype) {
                      return PMPI_Compare_and_swap(desired, expected, held, type, rank, at, win);
                    }});
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

}  // namespace transom::test::spy
