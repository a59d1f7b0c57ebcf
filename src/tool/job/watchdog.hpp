#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace transom::tool {

/// Makes a result of a case that does not end. Nothing can bring a rank back from an MPI call, so
/// its thread has the results so far reported, and then ends the process, and with it the job.
class Watchdog {
 public:
  static constexpr int exit_code = 3;

  /// Is told what hung, in a sentence, and who was blamed.
  using HangHandler = std::function<void(const std::string& what, const std::string& variant)>;

  /// Watches only if it has a `report`.
  Watchdog(std::chrono::nanoseconds limit, HangHandler on_hang);

  /// Both start the clock again.
  void begin(std::string work);
  void set_variant(std::string_view variant);

  /// While it is held, nothing is reported.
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
  std::jthread thread_;  // It is last, so that it is joined before the members that it reads go.
};

}  // namespace transom::tool
