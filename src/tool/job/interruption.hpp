#pragma once

#include <functional>
#include <string>
#include <thread>

namespace transom::tool {

/// While it lives, Ctrl-C or SIGTERM makes its thread call a handler, and then end the process.
/// At most one may live at a time.
class Interruption {
 public:
  /// Receives the name of the signal.
  using Handler = std::function<void(const std::string& signal)>;

  /// A rank with an empty handler sleeps for a few seconds instead. The launcher would otherwise
  /// kill the rank that is still saving the results.
  explicit Interruption(Handler on_signal);

  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

 private:
  std::jthread thread_;
};

}  // namespace transom::tool
