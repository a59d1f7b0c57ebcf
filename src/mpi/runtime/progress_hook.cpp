#include "mpi/runtime/progress_hook.hpp"

#include "mpi/runtime/handles.hpp"
#include "mpi/runtime/pacer.hpp"
#include "mpi/runtime/progress.hpp"
#include "mpi/runtime/quirks.hpp"

#include <transom/error.hpp>
#include <transom/layout/detail/view_descriptor.hpp>

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <span>
#include <utility>

namespace transom::detail::progress_hook {
namespace {

using Clock = Pacer::Clock;
using namespace std::chrono_literals;

/// Progress costs a poll of the network, which should hardly slow the application's own messages.
/// So the hook polls at every turn only while there is traffic.
constexpr Clock::duration between_polls = 30us;
constexpr Clock::duration alert_for = 200us;

/// This is high, so that an application that seldom enters MPI clears its backlog.
constexpr int most_polls = 256;

// The headers that the library was built with may be older than these calls.
using OpalCallback = int (*)();
using OpalRegister = int (*)(OpalCallback);
using AsyncStart = int (*)(int (*poll)(void* thing), void* state, int stream);
constexpr int null_stream = 0x3c000000;
enum AsyncOutcome : int { pending, done };

std::atomic<bool> is_installed = false;
std::atomic<unsigned> suspensions = 0;
thread_local bool is_inside = false;
TRANSOM_STATIC_TLS constinit thread_local std::uint32_t turns_left = 1;
TRANSOM_STATIC_TLS constinit thread_local long last_tick = 0;

template <class Function>
Function find(const char* name) {
  return reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name));
}

OpalRegister opal_register() { return find<OpalRegister>("opal_progress_register"); }

/// At `MPI_THREAD_MULTIPLE`, MPICH 5.0 calls back under a lock that any MPI call takes again.
AsyncStart async_start() {
  const quirks::Library& library = quirks::Library::running();
  if (library.family != quirks::Family::mpich || library.release < 5) return nullptr;
  int level = 0;
  TRANSOM_MPI(MPI_Query_thread, &level);
  return level == MPI_THREAD_MULTIPLE ? nullptr : find<AsyncStart>("MPIX_Async_start");
}

/// The coarse clock ticks every few milliseconds, and is several times cheaper than the exact one.
bool has_ticked() noexcept {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::exchange(last_tick, now.tv_nsec) != now.tv_nsec;
}

/// Returns how many polls found something.
[[gnu::noinline]] int progress() noexcept {
  thread_local Pacer pacer;
  thread_local Clock::time_point alert_until;
  if (!pacer.is_due(turns_left) || is_inside || mpi_failure != nullptr) return 0;
  is_inside = true;
  int found = 0;
  or_end_job("other ranks could not be served inside an MPI call", [&] {
    while (found < most_polls && progress_all() == ProgressResult::something) ++found;
  });
  is_inside = false;

  const Clock::time_point now = Clock::now();
  if (found != 0) alert_until = now + alert_for;
  if (now < alert_until) {
    turns_left = 1;
  } else {
    pacer.rest(now, between_polls);
  }
  return found;
}

/// Every MPI call of the application's pays for this.
int on_turn() noexcept {
  if (MpiCall::is_under_way() || suspensions.load(std::memory_order_relaxed) != 0 ||
      source_count() == 0) {
    return 0;
  }
  // After a tick, this may be the only turn for a long time.
  return has_ticked() || --turns_left == 0 ? progress() : 0;
}

/// MPICH's `MPI_Finalize` waits for all callbacks to end before it runs anything else of ours, and
/// no call says that it has begun. So this looks for it among the callers.
bool is_called_by_finalize() noexcept {
  static const std::span<const char> code = [] {
    Dl_info found{};
    void* symbol = nullptr;
    if (dladdr1(find<void*>("PMPI_Finalize"), &found, &symbol, RTLD_DL_SYMENT) == 0) {
      return std::span<const char>();
    }
    return std::span(static_cast<const char*>(found.dli_saddr),
                     static_cast<const ElfW(Sym)*>(symbol)->st_size);
  }();
  std::array<void*, 12> callers{};
  backtrace(callers.data(), callers.size());
  return std::ranges::any_of(callers, [](const void* caller) {
    return address_of(caller) - address_of(code.data()) < code.size();
  });
}

int on_async_poll(void* /*thing*/) {
  static unsigned turns = 0;
  if (++turns % 16384 == 0 && is_called_by_finalize()) is_installed = false;
  if (!is_installed) return done;
  on_turn();
  return pending;
}

}  // namespace

bool is_available() { return opal_register() != nullptr || async_start() != nullptr; }

void install() {
  if (is_installed.exchange(true)) return;
  const MpiCall call;
  if (const OpalRegister add = opal_register()) {
    if (add(on_turn) != 0) throw MpiError("opal_progress_register failed");
  } else if (const AsyncStart start = async_start()) {
    check(start(on_async_poll, nullptr, null_stream), "MPIX_Async_start");
  }
}

void remove() noexcept {
  if (!is_installed.exchange(false)) return;
  if (const auto unregister = find<OpalRegister>("opal_progress_unregister")) unregister(on_turn);
}

Suspension::Suspension() noexcept { ++suspensions; }

Suspension::~Suspension() { --suspensions; }

bool is_running() noexcept { return is_inside; }

}  // namespace transom::detail::progress_hook
