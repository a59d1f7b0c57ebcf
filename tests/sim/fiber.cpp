#include "sim/fiber.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <vector>

// A sanitizer must be told of each change of stack. These are null without one.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** saved, const void* stack,
                                                  std::size_t bytes);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* saved, const void** stack,
                                                   std::size_t* bytes);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace transom::sim {
namespace {

constexpr std::size_t stack_bytes = std::size_t{256} << 10U;

Fiber* running = nullptr;

std::vector<Fiber*>& free_fibers() {
  static auto* const all = new std::vector<Fiber*>;
  return *all;
}

/// Returns what the fiber that is left needs once it runs again.
void* leave_for(const void* stack, std::size_t bytes, void* identity) {
  void* saved = nullptr;
  if (__sanitizer_start_switch_fiber != nullptr)
    __sanitizer_start_switch_fiber(&saved, stack, bytes);
  if (identity != nullptr) __tsan_switch_to_fiber(identity, 0);
  return saved;
}

void arrive(void* saved, const void** stack_left, std::size_t* bytes_left) {
  if (__sanitizer_finish_switch_fiber != nullptr)
    __sanitizer_finish_switch_fiber(saved, stack_left, bytes_left);
}

}  // namespace

Fiber::Fiber()
    : stack_(static_cast<std::byte*>(mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
  if (stack_ == MAP_FAILED || getcontext(&context_) != 0)
    std::abort();  // NOLINT(performance-no-int-to-ptr)
  context_.uc_stack = {.ss_sp = stack_, .ss_flags = 0, .ss_size = stack_bytes};
  makecontext(&context_, run, 0);
  if (__tsan_create_fiber != nullptr) identity_ = __tsan_create_fiber(0);
}

Fiber& Fiber::start(std::function<void()> body) {
  if (free_fibers().empty()) free_fibers().push_back(new Fiber);
  Fiber& fiber = *free_fibers().back();
  free_fibers().pop_back();
  fiber.body_ = std::move(body);
  return fiber;
}

void Fiber::run() {
  Fiber& self = *running;
  arrive(nullptr, &self.caller_stack_, &self.caller_stack_bytes_);
  for (;; yield()) {
    self.body_();
    self.body_ = nullptr;
  }
}

bool Fiber::resume() {
  running = this;
  if (identity_ != nullptr) caller_identity_ = __tsan_get_current_fiber();
  void* const saved = leave_for(stack_, stack_bytes, identity_);
  swapcontext(&caller_, &context_);
  arrive(saved, nullptr, nullptr);
  if (body_) return false;
  free_fibers().push_back(this);
  return true;
}

void Fiber::yield() {
  Fiber& self = *running;
  void* const saved =
      leave_for(self.caller_stack_, self.caller_stack_bytes_, self.caller_identity_);
  swapcontext(&self.context_, &self.caller_);
  arrive(saved, &self.caller_stack_, &self.caller_stack_bytes_);
}

}  // namespace transom::sim
