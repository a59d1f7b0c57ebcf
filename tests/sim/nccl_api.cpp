// NCCL's point-to-point calls, on communicators that do not block. Between two ranks they match in
// order, without tags. A group is one operation of its stream, in which all proceed together.
#include "sim/api.hpp"
#include "sim/nccl_wire.hpp"

#include <nccl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <span>
#include <thread>

/// A call that is in progress goes on when the communicator is asked about it.
struct ncclComm {
  transom::sim::Harbour* harbour = nullptr;
  std::size_t rank = 0;
  std::size_t size = 0;
  int device = 0;
  std::function<bool(transom::sim::Machine&)> in_progress{};
  ncclResult_t error = ncclSuccess;
  transom::sim::Point latest{};  ///< Its operations run in order, whatever their streams.
  bool is_finalized = false;
  bool is_gone = false;
};

namespace transom::sim {
namespace {

struct Group {
  int depth = 0;
  ncclComm* comm = nullptr;
  CUstream_st* stream = nullptr;
  std::vector<Passage> passages{};
};

thread_local Group group;

/// As in NCCL before 2.26: the thread's next call must be on the one that was last in progress.
thread_local const ncclComm* unreaped = nullptr;

void reap(Machine& machine, const ncclComm* comm) {
  const ncclComm* const last = std::exchange(unreaped, nullptr);
  if (last != nullptr && last != comm && !last->is_gone && last->error == ncclSuccess) {
    machine.forbid("a call while the thread's last one, on another communicator, was not reaped");
  }
}

struct Meeting {
  pid_t process;
  int file;
};

/// They are never freed, so that a use after the end is found out.
std::list<ncclComm>& all_comms() {
  static auto* const all = new std::list<ncclComm>;
  return *all;
}

ncclResult_t nccl_call(const char* name, const std::function<void(Machine&)>& body,
                       Machine::Needs needs = Machine::Needs::context) {
  const cudaError_t before = Machine::last_error;
  const cudaError_t code = Machine::instance().call(name, body, needs);
  Machine::last_error = before;
  return code == cudaSuccess             ? ncclSuccess
         : code == cudaErrorInvalidValue ? ncclInvalidUsage
                                         : ncclUnhandledCudaError;
}

ncclResult_t as_progress(ncclResult_t result) {
  return result == ncclSuccess ? ncclInProgress : result;
}

ncclComm& usable(Machine& machine, ncclComm_t comm) {
  if (comm->is_gone || comm->is_finalized) machine.forbid("a communicator was used after its end");
  if (comm->in_progress) machine.forbid("a communicator was used while a call was in progress");
  if (comm->error != ncclSuccess) throw Failure{cudaErrorUnknown};
  reap(machine, comm);
  return *comm;
}

std::span<Harbour::Member> members_of(const ncclComm& comm) {
  return std::span(comm.harbour->members).first(comm.size);
}

bool have_all_joined(ncclComm& comm) {
  const auto members = members_of(comm);
  if (!std::ranges::all_of(members, [](const auto& one) { return one.has_joined.load(); }))
    return false;
  for (const Harbour::Member& member : members) {
    const auto is_twin = [&](const auto& one) {
      return one.host == member.host && one.device == member.device;
    };
    if (std::ranges::count_if(members, is_twin) > 1) comm.error = ncclInvalidUsage;
  }
  return true;
}

/// Of the passages on one wire, only the first moves. Returns whether none is left.
bool advance_all(Machine& machine, ncclComm& comm, std::vector<Passage>& passages) {
  if (comm.is_gone) return true;
  if (machine.breaks_nccl) comm.error = ncclRemoteError;
  if (comm.error != ncclSuccess) return false;
  Bus bus(machine.regions);
  std::set<const Wire*> busy;
  try {
    for (auto one = passages.begin(); one != passages.end();) {
      const bool is_complete = !busy.contains(one->wire) && one->advance(bus);
      if (!is_complete) busy.insert(one->wire);
      one = is_complete ? passages.erase(one) : std::next(one);
    }
  } catch (const Fault& fault) {
    machine.report("NCCL faulted: " + fault.what);
    comm.error = ncclInvalidUsage;
  }
  return passages.empty();
}

/// Nothing is in the stream until the communicator has been asked a few times.
void launch_later(Machine& machine, const Group& ended) {
  if (ended.comm == nullptr) return;
  ncclComm* const comm = ended.comm;
  unreaped = comm;
  comm->in_progress = [=, polls = machine.random() % 3](Machine& now) mutable {
    if (polls-- > 0) return false;
    const auto left = std::make_shared<std::vector<Passage>>(ended.passages);
    comm->latest = now.enqueue(
        *ended.stream, {.name = "a group of NCCL's",
                        .after = {comm->latest},
                        .is_open = [&now, comm, left] { return advance_all(now, *comm, *left); }});
    now.demand_soon(comm->latest);  // as a peer may be waiting
    return true;
  };
}

ncclResult_t add_passage(const char* name, Passage passage, ncclDataType_t type, int peer,
                         ncclComm_t handle, cudaStream_t stream) {
  const ncclResult_t result = nccl_call(name, [&](Machine& machine) {
    ncclComm& comm = usable(machine, handle);
    const auto other = static_cast<std::size_t>(peer);
    if (other >= comm.size || other == comm.rank) machine.forbid("NCCL was given a wrong peer");
    if (type != ncclUint8 || passage.bytes == 0) machine.forbid("only bytes are simulated");
    const auto region = machine.regions.find(passage.address, passage.bytes);
    if (!region || region->kind != Region::device || region->gpu != comm.device ||
        !region->holds(passage.address, passage.bytes)) {
      machine.forbid("NCCL was given memory that is not all its own device's");
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (stream == cudaStreamPerThread) machine.forbid("NCCL's thread has another default stream");
    CUstream_st& into = machine.stream(stream);
    if (group.comm != nullptr && (group.comm != &comm || group.stream != &into)) {
      machine.forbid("a group with several communicators or streams");
    }
    auto& wires = comm.harbour->wires;
    passage.wire = passage.sends ? &wires.at(comm.rank).at(other) : &wires.at(other).at(comm.rank);
    group.comm = &comm;
    group.stream = &into;
    group.passages.push_back(passage);
    if (group.depth == 0) launch_later(machine, std::exchange(group, {}));
  });
  if (result != ncclSuccess && handle->error != ncclSuccess) return handle->error;
  return group.depth == 0 ? as_progress(result) : result;
}

void end(Machine& machine, ncclComm& comm) {
  if (std::exchange(comm.is_gone, true)) machine.forbid("a communicator was ended twice");
  munmap(comm.harbour, sizeof(Harbour));
  --machine.communicators;
}

}  // namespace
}  // namespace transom::sim

using namespace transom::sim;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

ncclResult_t ncclGetVersion(int* version) {
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError    ? "a simulated network error"
         : result == ncclInvalidUsage ? "invalid usage"
                                      : "a simulated CUDA error";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return ""; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  return nccl_call(__func__, [&](Machine&) {
    const Meeting meeting{getpid(), make_file(sizeof(Harbour))};
    std::memcpy(id, &meeting, sizeof meeting);
  });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* made, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  return as_progress(nccl_call(__func__, [&](Machine& machine) {
    if (config->blocking != 0) machine.forbid("a communicator that blocks would serve nobody");
    if (std::cmp_greater(size, Harbour::most_ranks)) machine.forbid("too many ranks to simulate");
    reap(machine, nullptr);
    machine.wait_for_device();
    Meeting meeting{};
    std::memcpy(&meeting, &id, sizeof meeting);
    std::byte* const shared = map_peer_file(meeting.process, meeting.file, sizeof(Harbour));
    ncclComm* const comm = &all_comms().emplace_back();
    comm->harbour = reinterpret_cast<Harbour*>(shared);
    comm->rank = static_cast<std::size_t>(rank);
    comm->size = static_cast<std::size_t>(size);
    comm->device = Machine::device;
    comm->in_progress = [comm](Machine&) { return have_all_joined(*comm); };
    Harbour::Member& own = members_of(*comm)[comm->rank];
    own.host = host_id();
    own.device = comm->device;
    own.has_joined = true;
    ++machine.communicators;
    unreaped = *made = comm;
  }));
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  const auto ask = [&](Machine& machine) {
    if (comm->is_gone) machine.forbid("a communicator was used after its end");
    if (comm->in_progress && comm->in_progress(machine)) comm->in_progress = nullptr;
    *state = comm->in_progress ? ncclInProgress : comm->error;
  };
  return nccl_call(__func__, ask, Machine::Needs::nothing);
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* count) {
  const ncclResult_t result = nccl_call(
      __func__, [&](Machine& machine) { *count = static_cast<int>(usable(machine, comm).size); });
  return comm->error != ncclSuccess ? comm->error : result;
}

ncclResult_t ncclGroupStart() {
  return nccl_call(__func__, [](Machine&) { ++group.depth; });
}

ncclResult_t ncclGroupEnd() {
  const bool is_last = --group.depth <= 0;
  const Group ended = is_last ? std::exchange(group, {}) : Group{};
  const ncclResult_t result = nccl_call(__func__, [&](Machine& machine) {
    if (ended.depth < 0) machine.forbid("a group was ended that had not been started");
    launch_later(machine, ended);
  });
  return ended.comm != nullptr ? as_progress(result) : result;
}

ncclResult_t ncclSend(const void* from, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return add_passage(__func__, {nullptr, true, number_of(from), count}, type, peer, comm, stream);
}

ncclResult_t ncclRecv(void* to, std::size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return add_passage(__func__, {nullptr, false, number_of(to), count}, type, peer, comm, stream);
}

/// It only synchronizes, as that is all that Transom asks of it.
ncclResult_t ncclAllReduce(const void* from, void* to, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t /*op*/, ncclComm_t comm, cudaStream_t stream) {
  ncclResult_t result = nccl_call(__func__, [&](Machine& machine) {
    if (group.depth == 0 || from != to) machine.forbid("only a grouped barrier is simulated");
  });
  for (std::size_t other = 0; other < comm->size; ++other) {
    for (const bool sends : {true, false}) {
      if (other == comm->rank || result != ncclSuccess) continue;
      result = add_passage("a step of ncclAllReduce", {nullptr, sends, number_of(to), count}, type,
                           static_cast<int>(other), comm, stream);
    }
  }
  return result;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  return as_progress(nccl_call(__func__, [&](Machine& machine) {
    members_of(usable(machine, comm))[comm->rank].is_finalizing = true;
    comm->in_progress = [comm](Machine& now) {
      const auto is_finalizing = [](const auto& one) { return one.is_finalizing.load(); };
      return comm->is_finalized =
                 now.query(comm->latest) && std::ranges::all_of(members_of(*comm), is_finalizing);
    };
  }));
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  return nccl_call(__func__, [&](Machine& machine) {
    if (!comm->is_finalized) machine.forbid("a communicator was destroyed before it was finalized");
    machine.wait_for_device();
    end(machine, *comm);
  });
}

/// It waits for the other ranks of its host to abort, as NCCL's proxy thread may. It then ends its
/// own operations and, as it frees memory, waits for all other work on the device.
ncclResult_t ncclCommAbort(ncclComm_t comm) {
  const auto members = members_of(*comm);
  members[comm->rank].is_aborting = true;
  const auto holds_it_up = [&](const Harbour::Member& one) {
    return one.has_joined && one.host == members[comm->rank].host && !one.is_aborting;
  };
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (std::ranges::any_of(members, holds_it_up) && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::yield();
  }
  const auto finish = [&](Machine& machine) {
    if (std::ranges::any_of(members, holds_it_up))
      machine.forbid("deadlock: only some ranks abort");
    end(machine, *comm);
    try {
      machine.wait_for_device();
    } catch (const Failure& failure) {  // a lost context runs nothing more
      if (failure.code == cudaErrorLaunchTimeout) throw;
    }
  };
  return nccl_call(__func__, finish, Machine::Needs::nothing);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
