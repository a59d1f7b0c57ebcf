#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace transom::tool {

/// Reports work that hangs. Nothing can bring a rank back from an MPI call, so the watchdog's
/// thread calls a handler that reports the results so far, and then ends the process and the job.
class Watchdog {
 public:
  static constexpr int exit_code = 3;

  /// Receives a sentence that says what hung, and the variant that was running, if any.
  using HangHandler = std::function<void(const std::string& what, const std::string& variant)>;

  /// The watchdog does nothing if `on_hang` is empty.
  Watchdog(std::chrono::nanoseconds limit, HangHandler on_hang);

  /// Both of these restart the time limit.
  void begin(std::string work);
  void set_variant(std::string_view variant);

  /// The handler does not run while this lock is held.
  [[nodiscard]] std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }

 private:
  using Clock = std::chrono::steady_clock;

  void watch(const std::stop_token& stop);

  std::chrono::nanoseconds limit_;
  HangHandler on_hang_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::string work_ = "setting up";
  std::string variant_;
  Clock::time_point deadline_ = Clock::now() + limit_;
  std::jthread thread_;  // It is declared last, so that it is joined first.
};

}  // namespace transom::tool
