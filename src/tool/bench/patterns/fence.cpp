#include "tool/bench/harness/fixture.hpp"

namespace transom::bench {
namespace {

class Fence final : public Case {
 public:
  Fence(Stage& stage, const Size& /*size*/) : stage_(stage) {
    if (!stage.obstacle(Contender::one_sided).empty()) return;
    Word* base = nullptr;
    MPI_Win_allocate(4096, 1, MPI_INFO_NULL, stage.comm, &base, win_.out());
  }

  Seconds run(Contender contender, std::size_t repeats) override {
    const auto repeat = [&](auto fence) {
      fence();  // so that all ranks start together
      return timed([&] {
        for (std::size_t i = 0; i < repeats; ++i) fence();
      });
    };
    switch (contender) {
      case Contender::transom: return repeat([&] { stage_.dma.fence(); });
      case Contender::one_sided: return repeat([&] { MPI_Win_fence(0, win_.get()); });
      case Contender::two_sided: return repeat([&] { MPI_Barrier(stage_.comm); });
      default: break;
    }
    return repeat([&] { stage_.bare_barrier(); });
  }

 private:
  Stage& stage_;
  detail::Win win_;
};

}  // namespace

Pattern fence_pattern() {
  return {.name = "fence",
          .description = "all ranks, against MPI_Win_fence and MPI_Barrier",
          .unit = Unit::microseconds,
          .sizes = {{0}},
          .any_size = false,
          .all_ranks = true,
          .set_up = set_up<Fence>};
}

}  // namespace transom::bench
