/// \file
/// The fixture of the tests that start and end MPI themselves.
#pragma once

#include "cuda/area/endings.hpp"
#include "cuda/with_gpu.hpp"
#include "support/finalize.hpp"

#include <optional>

namespace transom::test {

struct Job {
  WindowArea area{MPI_COMM_WORLD};
  DeviceWindowArea gpu{area, {.staging_bytes = std::size_t{128} << 10U}};
  Stream stream = make_stream();
  StreamEngine engine{gpu, stream.get()};
  SharedBuffer<int> source = gpu.allocate<int>(50'000);
  SharedBuffer<int> inbox = gpu.allocate<int>(50'000);
  SharedBuffer<int> on_host = area.allocate<int>(50'000);
  Signal arrived = gpu.signal();
};

class Endings : public Finalize {
 protected:
  Endings() { start(wants_gates() ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE); }

  static bool wants_gates() { return std::getenv("TRANSOM_ORDERING") != nullptr; }  // NOLINT

  Job& start_job() {
    use_nearest_device(MPI_COMM_WORLD);
    return job_.emplace();
  }

  void step(Job& job, std::uint64_t number) const {
    job.engine.put(job.inbox.on(next()), job.source, job.arrived);
    job.engine.wait(job.arrived, number);
  }

  static void fault(Job& job) {
    expect_a_fault();
    launch_fill(job.stream.get(), detail::to_pointer<int>(64), 1, 0, 500);
  }

  [[nodiscard]] bool is_last() const { return rank == size - 1; }

 private:
  std::optional<Job> job_;
};

}  // namespace transom::test
