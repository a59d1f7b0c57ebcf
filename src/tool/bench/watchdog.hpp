#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace transom::bench {

/// Makes a result of a case that does not end. Nothing can bring a rank back from an MPI call, so
/// its thread has the results so far reported, and then ends the process, and with it the job.
class Watchdog {
 public:
  static constexpr int exit_code = 3;

  /// Watches only if it has a `report`, which is told what hung.
  Watchdog(std::chrono::nanoseconds limit, std::function<void(const std::string&)> report);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

  /// Both start the clock again.
  void begin(std::string work);
  void blame(std::string_view contender);

  /// While it is held, nothing is reported.
  [[nodiscard]] std::unique_lock<std::mutex> hold() { return std::unique_lock(mutex_); }

 private:
  using Clock = std::chrono::steady_clock;

  void watch();

  std::chrono::nanoseconds limit_;
  std::function<void(const std::string&)> report_;
  std::mutex mutex_;
  std::condition_variable stopped_;
  bool is_stopping_ = false;
  std::string work_ = "setting up";
  std::string contender_;
  Clock::time_point deadline_ = Clock::now() + limit_;
  std::thread thread_;
};

}  // namespace transom::bench
