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
/// Another engine's fence completes its jobs, on any thread. So they have a lock, which no call
/// keeps while it waits for other ranks to do more than serve.
class CheckedEngine final : public CompletionSource, public HeldRequests {
 public:
  /// Null outside the checked mode. Drop the result before the engine: that retires it, and leaves
  /// it to the area if puts are still on their way.
  [[nodiscard]] static std::shared_ptr<CheckedEngine> in_front_of(EngineImpl& engine);

  CheckedEngine(RaceDetector& detector, EngineImpl& engine)
      : detector_(detector), engine_(&engine), rank_(detector.context.team.rank()) {}

  /// Runs `body`, which makes one of the calls below for the application.
  template <class Body>
  auto run_call(const CallInfo& call, Body body) {
    const Turn turn = enter(call);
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
      // Unwinding may take them before it takes the engine.
      if (leaves_requests_sound(error)) free_local_sides(all_memory);
      throw;
    }
  }

  Request submit(const Transfer& transfer);
  std::uint64_t update(const GlobalPtr& target, std::size_t count, const AtomicOp& how);
  void notify(int rank, const Signal& signal);
  void wait(const Signal& signal, std::uint64_t count);
  [[nodiscard]] bool test(const Signal& signal, std::uint64_t count);
  void flush();
  void fence();
  void progress();
  MPI_Status wait(MPI_Request& request);

  bool test(int rank, SequenceNumber sequence) override;
  void wait(int rank, SequenceNumber sequence) override;
  void wait_source(int rank, SequenceNumber sequence) override;

  void complete_for_area() override;
  void give_back(const CopyPlan::Bounds& memory) override;

 private:
  /// Returns whether puts are left on their way. It warns of faults.
  [[nodiscard]] bool retire();
  /// The requests to one rank.
  struct PeerRequests {
    std::map<SequenceNumber, DeferredRequest> requests;
    SequenceNumber last_signalled = 0;
  };

  /// The jobs of a lane between two tickets, whose target has yet to wait for a signal.
  struct Signalled {
    AccessTable::Id flag;
    int rank;
    SequenceNumber after;
    SequenceNumber last;
    BufferRefs counter{};  // so that no other signal takes its place
  };

  struct Turn {
    std::unique_lock<std::mutex> of_engine;
    std::unique_lock<std::mutex> of_requests;
  };

  [[nodiscard]] Turn enter(const CallInfo& call);
  template <class Step>
  auto without_lock(Step step);
  template <class Step>
  void deferring_remote_errors(Step step);
  void require_current(const GlobalPtr& ptr);
  void fence_all(DeferredRequest::Fault& fault);
  void report();

  [[nodiscard]] DeferredRequest* find(int rank, SequenceNumber sequence);
  void complete(int rank, SequenceNumber sequence);
  void complete_all();
  void forget_through(SequenceNumber last, DeferredRequest::Fault& fault);
  void submit_pending();
  void free_local_sides(const CopyPlan::Bounds& memory);
  void review_signalled();
  void inspect(const Signalled& signalled);
  void inspect_signalled(std::optional<SequenceNumber> only = {});
  void end(const Signalled& signalled);
  void see(const Signal& signal, std::uint64_t count);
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
  std::mutex call_mutex_;  // as a second thread reports what the first is doing
  Caller call_;

  std::atomic<bool> is_retired_ = false;

  std::map<int, PeerRequests> peers_;
  SequenceNumber last_sequence_ = 0;
  SequenceNumber last_pushed_ = 0;
  std::size_t weight_ = 0;  // of the jobs since there were none
  std::deque<Signalled> signalled_;
  bool is_latest_signal_new_ = false;
  std::uint64_t signals_ = 0;
  DeferredRequest::Fault fault_;
  HeapStamps::Stamp stamp_ = 0;  // where another rank's is read to
};

}  // namespace transom::detail::checking
