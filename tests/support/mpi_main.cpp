// GoogleTest under MPI. Rank 0 reports for all, and no failure can hang the job.
//   --thread-level=single|funneled|serialized|multiple    the default is funneled
//   --time-limit=SECONDS                                  for each test; the default is 120
#include "mpi/window/passive_progress.hpp"
#include "support/world.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string>

namespace transom::test {
namespace {

/// What the alarm prints: the test, and the failures that this rank has not yet reported.
std::array<char, 4096> last_words{};

extern "C" void on_alarm(int /*signal*/) {
  std::size_t length = 0;
  while (last_words[length] != '\0') ++length;
  _exit(write(STDERR_FILENO, last_words.data(), length) < 0 ? 4 : 3);
}

class Reporter final : public ::testing::EmptyTestEventListener {
 public:
  Reporter(int rank, int size, unsigned time_limit)
      : rank_(rank), size_(size), time_limit_(time_limit) {
    PMPI_Comm_dup(MPI_COMM_WORLD, &comm_);
    std::signal(SIGALRM, on_alarm);
  }

 private:
  void OnTestStart(const ::testing::TestInfo& test) override {
    name_ = std::string(test.test_suite_name()) + "." + test.name();
    failures_.clear();
    prepare_last_words();
    alarm(time_limit_);
  }

  void OnTestPartResult(const ::testing::TestPartResult& result) override {
    if (!result.failed()) return;
    const char* const file = result.file_name() != nullptr ? result.file_name() : "?";
    failures_ +=
        tag() + file + ":" + std::to_string(result.line_number()) + ": " + result.message() + "\n";
    prepare_last_words();
    if (!result.fatally_failed()) return;
    // This rank has left the test, and the others would wait for it.
    std::fprintf(stderr, "%s%sending the job in %s\n", failures_.c_str(), tag().c_str(),
                 name_.c_str());
    usleep(200'000);  // or MPICH's launcher may end the job before it has passed that on
    MPI_Abort(MPI_COMM_WORLD, 1);
  }

  void OnTestEnd(const ::testing::TestInfo& /*test*/) override {
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank_ != 0) {
      PMPI_Isend(failures_.data(), static_cast<int>(failures_.size()), MPI_CHAR, 0, 0, comm_,
                 &request);
      finish(request);
    }
    for (int other = 1; rank_ == 0 && other < size_; ++other) {
      const std::string failures = receive_from(other);
      if (!failures.empty()) ADD_FAILURE() << failures;
    }
    PMPI_Ibarrier(comm_, &request);
    finish(request);
  }

  [[nodiscard]] std::string receive_from(int other) const {
    MPI_Status status{};
    for (int found = 0; MPI_Iprobe(other, 0, comm_, &found, &status), found == 0;) {
      std::this_thread::yield();
    }
    int length = 0;
    MPI_Get_count(&status, MPI_CHAR, &length);
    std::string text(static_cast<std::size_t>(length), ' ');
    MPI_Recv(text.data(), length, MPI_CHAR, other, 0, comm_, MPI_STATUS_IGNORE);
    return text;
  }

  void prepare_last_words() const {
    last_words = {};
    (tag() + name_ + " is out of time\n" + failures_)
        .copy(last_words.data(), last_words.size() - 1);
  }

  [[nodiscard]] std::string tag() const { return "[rank " + std::to_string(rank_) + "] "; }

  int rank_;
  int size_;
  unsigned time_limit_;
  MPI_Comm comm_ = MPI_COMM_NULL;
  std::string name_;
  std::string failures_;
};

std::string flag(std::span<char*> arguments, std::string_view name, const char* otherwise) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(name)) return std::string(argument.substr(name.size()));
  }
  return otherwise;
}

int thread_level(const std::string& name) {
  if (name == "multiple") return MPI_THREAD_MULTIPLE;
  if (name == "serialized") return MPI_THREAD_SERIALIZED;
  return name == "single" ? MPI_THREAD_SINGLE : MPI_THREAD_FUNNELED;
}

int run(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  const std::span arguments(argv, static_cast<std::size_t>(argc));
  detail::assumes_passive_progress = is_set("TEST_PASSIVE");
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, thread_level(flag(arguments, "--thread-level=", "")),
                  &provided);
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  auto& listeners = ::testing::UnitTest::GetInstance()->listeners();
  if (rank != 0) delete listeners.Release(listeners.default_result_printer());
  const auto limit = static_cast<unsigned>(std::stoul(flag(arguments, "--time-limit=", "120")));
  listeners.Append(new Reporter(rank, size, limit));
  const int own = RUN_ALL_TESTS();
  const bool ran_none = ::testing::UnitTest::GetInstance()->test_to_run_count() == 0;
  const bool failed = sum_over_ranks(own) != 0 || ran_none;
  MPI_Finalize();

  const spy::Counts seen = spy::counts();
  if (seen.windows_live == 0 && seen.communicators_live == 0 && seen.offences == 0)
    return failed ? 1 : 0;
  std::fprintf(stderr, "[rank %d] FAILED: %zu windows and %zu communicators leaked, %zu misused\n",
               rank, seen.windows_live, seen.communicators_live, seen.offences);
  return 1;
}

}  // namespace
}  // namespace transom::test

int main(int argc, char** argv) { return transom::test::run(argc, argv); }
