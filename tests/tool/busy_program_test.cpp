#include "tool/bench/harness/busy_program.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <memory>
#include <thread>

namespace transom::bench {
namespace {

/// Waits until this process has no child in the process group.
void reap_group(pid_t group) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (std::chrono::steady_clock::now() < deadline) {
    if (waitpid(-group, nullptr, WNOHANG) < 0) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  ADD_FAILURE() << "a busy program is still running";
  kill(-group, SIGKILL);
}

TEST(BusyPrograms, EndWithTheirOwner) {
  auto program = std::make_unique<BusyProgram>();
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), 0);
  program.reset();
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
}

TEST(BusyPrograms, EndWhenTheirParentIsKilled) {
  // Orphans become this process's children, so that it can wait for them.
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) GTEST_SKIP() << "this system has no subreapers";
  for (const int lifetime : {0, 50}) {
    const pid_t parent = fork();
    ASSERT_GE(parent, 0);
    if (parent == 0) {
      setpgid(0, 0);
      const BusyProgram program;
      std::this_thread::sleep_for(std::chrono::milliseconds(lifetime));
      kill(getpid(), SIGKILL);
    }
    setpgid(parent, parent);
    reap_group(parent);
  }
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

}  // namespace
}  // namespace transom::bench
