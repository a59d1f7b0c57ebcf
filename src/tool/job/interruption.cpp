#include "tool/job/interruption.hpp"

#include "core/util/text.hpp"

#include <poll.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

namespace transom::tool {
namespace {

constexpr unsigned grace_seconds = 3;

sem_t signal_or_end;
std::atomic<int> caught_signal;

void catch_signal(int number) {
  caught_signal = number;
  sem_post(&signal_or_end);
}

void handle_by(void (*handler)(int)) {
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, handler);
}

/// After a mere exit code, MPICH's launcher may report success.
void die_of(int number) {
  handle_by(SIG_DFL);
  std::raise(number);
}

void sleep_and_die(int number) {
  poll(nullptr, 0, 1000 * grace_seconds);
  die_of(number);
}

void await_signal(const Interruption::Handler& on_signal) {
  while (sem_wait(&signal_or_end) != 0) {
  }
  const int number = caught_signal;
  if (number == 0) return;
  alarm(grace_seconds);  // which ends the process if the handler cannot write
  try {
    on_signal(number == SIGINT ? "SIGINT" : "SIGTERM");
  } catch (const std::exception& error) {
    detail::warn(error.what());
  }
  die_of(number);
}

}  // namespace

Interruption::Interruption(Handler on_signal) {
  sem_init(&signal_or_end, 0, 0);
  if (on_signal) thread_ = std::jthread(await_signal, std::move(on_signal));
  handle_by(thread_.joinable() ? catch_signal : sleep_and_die);
}

Interruption::~Interruption() {
  handle_by(SIG_DFL);
  sem_post(&signal_or_end);
}

}  // namespace transom::tool
