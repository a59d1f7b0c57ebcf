#include "tool/job/interruption.hpp"

#include "core/util/text.hpp"

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

namespace transom::tool {
namespace {

sem_t signal_or_end;
std::atomic<int> caught_signal;

void catch_signal(int number) {
  caught_signal = number;
  sem_post(&signal_or_end);
}

void handle_by(void (*handler)(int)) {
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, handler);
}

void await_signal(const Interruption::Handler& on_signal) {
  while (sem_wait(&signal_or_end) != 0) {
  }
  const int number = caught_signal;
  if (number == 0) return;
  try {
    on_signal ? on_signal(number == SIGINT ? "SIGINT" : "SIGTERM")
              : std::this_thread::sleep_for(std::chrono::seconds(5));
  } catch (const std::exception& error) {
    detail::warn(error.what());
  }
  std::_Exit(128 + number);
}

}  // namespace

Interruption::Interruption(Handler on_signal) {
  sem_init(&signal_or_end, 0, 0);
  thread_ = std::jthread(await_signal, std::move(on_signal));
  handle_by(catch_signal);
}

Interruption::~Interruption() {
  handle_by(SIG_DFL);
  sem_post(&signal_or_end);
}

}  // namespace transom::tool
