// Reductions, any layout of ghosts, and redistributions, by the models that check the host's.
#include "cuda/with_gpu.hpp"
#include "support/plan_checks.hpp"

namespace transom::test {
namespace {

class StreamPlans : public WithGpu {
 protected:
  /// A stage that gives the work copies in device memory, or every third time the vectors as they
  /// are, in pageable memory. Ranks take their turns at different times.
  auto staged() {
    return [this](auto work, auto&... vectors) {
      const auto on_device = [&](auto... buffers) {
        (engine.copy(buffers, vectors), ...);
        work(buffers.view()...);
        (engine.copy(vectors, buffers), ...);
        engine.synchronize();
      };
      if (++turn_ % 3 != 0) return on_device(allocate_like(vectors)...);
      work(view(vectors)...);
      engine.synchronize();
    };
  }

  /// Differs when the suite is repeated.
  static unsigned next_seed() {
    static unsigned seed = 0;
    return seed++;
  }

 private:
  template <class T>
  Buffer<T> allocate_like(const std::vector<T>& values) {
    return pool_.allocate<T>(values.size());
  }

  DevicePoolArea pool_{stream};
  int turn_ = rank;
};

TEST_F(StreamPlans, RunRandomGridsInBothDirections) {
  check_random_halo<Block<1>>(engine, next_seed(), rank, size, staged());
  check_random_halo<Block<2>>(engine, next_seed(), rank, size, staged());
  check_random_halo<Block<3>>(engine, next_seed(), rank, size, staged());
}

TEST_F(StreamPlans, RunRandomStaggeredGridsInBothDirections) {
  check_random_staggering<2>(engine, next_seed(), rank, size, staged());
}

TEST_F(StreamPlans, RunRandomMeshesInBothDirections) {
  check_random_halo<PlacedPatch>(engine, next_seed(), rank, size, staged());
  check_random_halo<Patch>(engine, next_seed(), rank, size, staged());
}

TEST_F(StreamPlans, ReduceByEveryOperationAndType) {
  check_operations(engine, rank, size, staged());
}

TEST_F(StreamPlans, RedistributeRandomBoxesInAnyLayout) {
  check_random_redistribution<2>(engine, next_seed(), rank, size, staged());
  check_random_redistribution<3>(engine, next_seed(), rank, size, staged());
}

}  // namespace
}  // namespace transom::test
