#pragma once

#include "core/util/completion_source.hpp"
#include "mpi/area/check/race_detector.hpp"
#include "mpi/engine/check/deferred_request.hpp"
#include "mpi/engine/engine_impl.hpp"

#include <transom/area/signal.hpp>

#include <atomic>
#include <deque>
#include <map>
#include <mutex>

namespace transom::detail::checking {

/// Stands in front of an EngineImpl in the checked mode, and takes the same calls. It holds each
/// request back as a DeferredRequest, and throws CheckError for the faults that it finds.
///
/// Another engine's fence completes these requests too, on any thread, so they have a lock. A call
/// may hold it while it waits for other ranks to make progress, but not for them to make a call.
class CheckedEngine final : public CompletionSource, public HeldRequests {
 public:
  /// Null outside the checked mode. Destroy the result before `engine`. That retires it, and hands
  /// it to the RaceDetector if puts are still in flight.
  [[nodiscard]] static std::shared_ptr<CheckedEngine> in_front_of(EngineImpl& engine);

  CheckedEngine(RaceDetector& detector, EngineImpl& engine)
      : detector_(detector), engine_(&engine), rank_(detector.context.team.rank()) {}

  /// Runs `body`, which makes one of the calls below for the application.
  template <class Body>
  auto run_call(const CallInfo& call, Body body) {
    const CallLocks locks = enter(call);
    require_working_mpi();
    try {
      if constexpr (std::is_void_v<decltype(body())>) {
        body();
        report();
      } else {
        const auto result = body();
        report();
        return result;
      }
    } catch (const Error& error) {
      // Unwinding may destroy the requests' local memory before it destroys the engine.
      if (leaves_requests_sound(error)) free_local_sides(all_memory);
      throw;
    }
  }

  Request submit(const Transfer& given);
  Request start(const PlannedTransfer& transfer);
  void all_reduce(const ViewDescriptor& values, Operation operation);
  std::uint64_t update(const GlobalPtr& target, std::size_t count, const AtomicOp& how);
  void notify(int rank, const Signal& signal);
  void wait(const Signal& signal, std::uint64_t count);
  [[nodiscard]] bool test(const Signal& signal, std::uint64_t count);
  void flush();
  void flush(int rank);
  void fence();
  void progress();
  MPI_Status wait(MPI_Request& request);

  bool test(int rank, SequenceNumber sequence) override;
  void wait(int rank, SequenceNumber sequence) override;
  void wait_source(int rank, SequenceNumber sequence) override;

  void complete_for_area() override;
  void wait_until_unused(const CopyPlan::Bounds& memory) override;

 private:
  /// The requests to one rank.
  struct PeerRequests {
    std::map<SequenceNumber, DeferredRequest> requests;
    SequenceNumber last_signalled = 0;
  };

  /// A signal that `rank` has yet to wait for, and the requests to it in (`after`, `last`].
  struct Signalled {
    AccessTable::Id id;  // in the AccessTable; 0 if it is not there
    int rank;
    SequenceNumber after;
    SequenceNumber last;
    BufferRefs counter{};  // keeps the counter's memory from being reused
  };

  struct CallLocks {
    std::unique_lock<std::mutex> of_engine;
    std::unique_lock<std::mutex> of_requests;
  };

  [[nodiscard]] CallLocks enter(const CallInfo& call);
  template <class Step>
  auto without_lock(Step step);
  template <class Step>
  void deferring_remote_errors(Step step);
  Request defer(int rank, const PlannedTransfer& transfer, bool signal_follows);
  void require_current(const GlobalPtr& ptr);
  void fence_all(DeferredRequest::Fault& fault);
  void report();

  /// Returns whether puts are still in flight. It warns of faults, as it runs in a destructor.
  [[nodiscard]] bool retire();

  [[nodiscard]] DeferredRequest* find(int rank, SequenceNumber sequence);
  void complete(int rank, SequenceNumber sequence);
  void complete_all();
  void forget_through(SequenceNumber last, DeferredRequest::Fault& fault);
  void free_local_sides(const CopyPlan::Bounds& memory);
  void review_signalled();
  void check_sources(const Signalled& signalled);
  void check_signalled(std::optional<SequenceNumber> only = {});
  void end_oldest_signal();
  void mark_seen(const Signal& signal, std::uint64_t count);
  void collect_remote_accesses(SequenceNumber last, std::vector<MemoryAccess>& accesses);

  template <class Visit>
  void for_each_request(Visit visit);
  template <class Visit>
  void for_each_request(const Signalled& signalled, Visit visit);

  RaceDetector& detector_;  // only while the area is open
  EngineImpl* engine_;      // null once retired
  int rank_;
  std::uint32_t number_ = 0;

  std::mutex in_use_;
  std::mutex requests_mutex_;
  std::mutex call_mutex_;  // for `call_`, which a second thread reads for its error
  Caller call_;

  std::atomic<bool> is_retired_ = false;

  std::map<int, PeerRequests> peers_;
  SequenceNumber last_sequence_ = 0;
  SequenceNumber last_issued_ = 0;
  std::size_t weight_ = 0;  // roughly the bytes taken by requests since there were none
  std::deque<Signalled> signalled_;
  bool is_latest_signal_new_ = false;
  std::uint64_t signals_ = 0;
  DeferredRequest::Fault fault_;
  HeapStamps::Stamp stamp_ = 0;  // the destination of the get in `require_current`
};

}  // namespace transom::detail::checking
