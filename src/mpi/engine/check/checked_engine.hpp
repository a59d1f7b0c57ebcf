#pragma once

#include "core/util/completion_source.hpp"
#include "mpi/area/check/race_detector.hpp"
#include "mpi/engine/check/deferred_request.hpp"

#include <transom/area/signal.hpp>

#include <atomic>
#include <deque>
#include <map>
#include <mutex>

namespace transom::detail::checking {

/// Stands in front of an EngineState in the checked mode, and takes the same calls. It holds each
/// request back as a Job, and throws CheckError for the faults that it finds.
///
/// Another engine's fence completes its jobs, on any thread. So they have a lock, which no call
/// keeps while it waits for other ranks to do more than serve.
class Inspector final : public Tracker {
 public:
  Inspector(Checker& checker, EngineState& engine, std::uint32_t number)
      : checker_(checker), engine_(&engine), rank_(checker.fabric.team.rank()), number_(number) {}

  /// Runs `body`, which makes one of the calls below for the application.
  template <class Body>
  auto attend(const Call& call, Body body) {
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
      if (leaves_requests_sound(error)) free_near_ends(all_memory);
      throw;
    }
  }

  Request copy(Verb verb, const Region& to, const Region& from, const Signal* signal);
  Request copy(Verb verb, const Run& run, const Signal* signal);
  Request accumulate(const Region& to, const Region& from, Scalar scalar, Op op);
  Request accumulate(const Run& run, Scalar scalar, Op op);
  std::uint64_t update(const Place& target, std::size_t count, const Update& how);
  void notify(int rank, const Signal& signal);
  void wait(const Signal& signal, std::uint64_t count);
  [[nodiscard]] bool test(const Signal& signal, std::uint64_t count);
  void flush();
  void fence();
  void progress();
  MPI_Status wait(MPI_Request& request);

  bool test(int rank, Ticket ticket) override;
  void wait(int rank, Ticket ticket) override;
  void wait_source(int rank, Ticket ticket) override;

  /// The engine is going. Returns whether puts are left on their way. These two warn of faults.
  [[nodiscard]] bool retire();
  void complete_for_area();

  /// As Channel's.
  void give_back(const CopyPlan::Bounds& memory);

 private:
  /// The requests to one rank.
  struct Lane {
    std::map<Ticket, Job> jobs;
    Ticket last_signalled = 0;
  };

  /// The jobs of a lane between two tickets, whose target has yet to wait for a signal.
  struct Signalled {
    ClaimTable::Id flag;
    int rank;
    Ticket after;
    Ticket last;
    Pins counter{};  // so that no other signal takes its place
  };

  struct Turn {
    std::unique_lock<std::mutex> of_engine;
    std::unique_lock<std::mutex> of_jobs;
  };

  [[nodiscard]] Turn enter(const Call& call);
  template <class Step>
  auto without_lock(Step step);
  template <class Step>
  void keeping_refusals(Step step);
  void require_current(const Place& place);
  void fence_all(Job::Fault& fault);
  void report();
  void require_alive(const Region& region) const;
  void require_alive(const Place& place, std::size_t bytes) const;
  Request admit(const Job::Order& order, const Signal* signal);
  [[nodiscard]] Job* find(int rank, Ticket ticket);
  void complete(int rank, Ticket ticket);
  void complete_all();
  void forget_through(Ticket last, Job::Fault& fault);
  void push();
  void free_near_ends(const CopyPlan::Bounds& memory);
  void review_signalled();
  void inspect(const Signalled& signalled);
  void inspect_signalled(std::optional<Ticket> only = {});
  void end(const Signalled& signalled);
  void see(const Signal& signal, std::uint64_t count);
  void collect_far_claims(Ticket last, std::vector<Claim>& claims);

  template <class Visit>
  void for_each_job(Visit visit);
  template <class Visit>
  void for_each_job(const Signalled& signalled, Visit visit);

  Checker& checker_;     // only while the area is open
  EngineState* engine_;  // null once retired
  int rank_;
  std::uint32_t number_;

  std::mutex in_use_;
  std::mutex jobs_mutex_;
  std::mutex call_mutex_;  // as a second thread reports what the first is doing
  Author call_;
  bool keeps_copy_ = false;
  std::atomic<bool> is_retired_ = false;

  std::map<int, Lane> lanes_;
  Ticket last_ticket_ = 0;
  Ticket last_pushed_ = 0;
  std::size_t weight_ = 0;  // of the jobs since there were none
  std::deque<Signalled> signalled_;
  bool is_latest_signal_new_ = false;
  std::uint64_t signals_ = 0;
  Job::Fault fault_;
  HeapStamps::Stamp stamp_ = 0;  // where another rank's is read to
};

}  // namespace transom::detail::checking
