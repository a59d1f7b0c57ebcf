#pragma once

#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace transom::bench {

/// A child process that spins on the processors that this thread may use. The destructor ends it,
/// and so does the system when this thread ends, even by SIGKILL.
class BusyProgram {
 public:
  BusyProgram() {
    const pid_t parent = getpid();
    child_ = fork();
    if (child_ == 0) spin(parent);
    if (child_ < 0) throw Error("cannot start a busy program: " + detail::system_error_text(errno));
  }

  BusyProgram(const BusyProgram&) = delete;
  BusyProgram& operator=(const BusyProgram&) = delete;

  ~BusyProgram() {
    kill(child_, SIGKILL);
    while (waitpid(child_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

 private:
  /// The parent has threads and MPI, so the child makes only system calls.
  [[noreturn]] static void spin(pid_t parent) {
    // The parent may have died before the child asked to die with it.
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) _exit(1);
    prctl(PR_SET_NAME, "transom-busy");
    for (;;) asm volatile("");
  }

  pid_t child_;
};

}  // namespace transom::bench
