#include "tool/bench/patterns/patterns.hpp"

namespace transom::bench {
namespace {

class Fence final : public Case {
 public:
  Fence(Fixture& fixture, const Size& /*size*/) : Case(fixture) {
    if (!fixture.skip_reason(Variant::one_sided).empty()) return;
    Word* base = nullptr;
    MPI_Win_allocate(4096, 1, MPI_INFO_NULL, fixture.comm, &base, win_.out());
  }

  Seconds run(Variant variant, std::size_t repeats) override {
    const auto repeat = [&](auto fence) {
      fence();  // This makes all ranks start together.
      return timed(repeats, fence);
    };
    switch (variant) {
      case Variant::transom: return repeat([&] { fixture_.dma.fence(); });
      case Variant::one_sided: return repeat([&] { MPI_Win_fence(0, win_.get()); });
      case Variant::two_sided: return repeat([&] { MPI_Barrier(fixture_.comm); });
      default: break;
    }
    return repeat([&] { fixture_.flag_barrier(); });
  }

 private:
  detail::Win win_;
};

}  // namespace

Pattern fence_pattern() {
  return {.name = "fence",
          .description = "all ranks, against MPI_Win_fence and MPI_Barrier",
          .sizes = {{0}},
          .any_size = false,
          .all_ranks = true,
          .set_up = set_up<Fence>};
}

}  // namespace transom::bench
