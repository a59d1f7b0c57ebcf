#pragma once

#include <ucontext.h>

#include <cstddef>
#include <functional>

namespace transom::sim {

/// A stack on which a kernel's thread can stop, at a barrier or in a spin. Fibers are kept for
/// reuse, and are used under the Machine's lock, by any thread.
class Fiber {
 public:
  /// Returns a fiber that will run `body`, which must not throw. It is free again once that
  /// returns.
  [[nodiscard]] static Fiber& start(std::function<void()> body);

  /// Runs it until it yields, or ends, which gives true.
  bool resume();

  /// Returns from the `resume` of the running fiber.
  static void yield();

 private:
  Fiber();
  static void run();

  ucontext_t context_{};
  ucontext_t caller_{};
  std::byte* stack_;
  std::function<void()> body_;

  // For the sanitizers.
  const void* caller_stack_ = nullptr;
  std::size_t caller_stack_bytes_ = 0;
  void* identity_ = nullptr;
  void* caller_identity_ = nullptr;
};

}  // namespace transom::sim
