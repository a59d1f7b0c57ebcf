#include "tool/job/interruption.hpp"

#include "core/util/text.hpp"

#include <poll.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

namespace transom::tool {
namespace {

constexpr unsigned grace_seconds = 10;

sem_t signal_or_end;
std::atomic<int> caught_signal;

void catch_signal(int number) {
  caught_signal = number;
  sem_post(&signal_or_end);
}

void sleep_and_exit(int number) {
  poll(nullptr, 0, 1000 * grace_seconds);
  std::_Exit(128 + number);
}

void handle_by(void (*handler)(int)) {
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, handler);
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
  std::_Exit(128 + number);
}

}  // namespace

Interruption::Interruption(Handler on_signal) {
  sem_init(&signal_or_end, 0, 0);
  if (on_signal) thread_ = std::jthread(await_signal, std::move(on_signal));
  handle_by(thread_.joinable() ? catch_signal : sleep_and_exit);
}

Interruption::~Interruption() {
  handle_by(SIG_DFL);
  sem_post(&signal_or_end);
}

}  // namespace transom::tool
