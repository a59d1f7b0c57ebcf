#include "tool/bench/patterns/all_to_all.hpp"
#include "tool/bench/patterns/patterns.hpp"

namespace transom::bench {
namespace {

class AllReduce final : public TwoSidedCase {
 public:
  AllReduce(Fixture& fixture, const Size& size)
      : TwoSidedCase(fixture), values_(size.bytes / sizeof(double)) {}

  Seconds run(Variant variant, std::size_t repeats) override {
    const double ranks = fixture_.area.size();
    return time_steps(repeats, [&](std::size_t step) {
      const auto value = static_cast<double>(step);
      std::ranges::fill(values_, value);
      if (variant == Variant::transom) {
        fixture_.dma.all_reduce(values_, Op::sum);
      } else {
        MPI_Allreduce(MPI_IN_PLACE, values_.data(), static_cast<int>(values_.size()), MPI_DOUBLE,
                      MPI_SUM, fixture_.comm);
      }
      Payload::expect(std::ranges::count(values_, value * ranks) == std::ssize(values_));
    });
  }

 private:
  std::vector<double> values_;
};

}  // namespace

Pattern all_reduce_pattern() {
  return {.name = "all-reduce",
          .description = "a sum of doubles over all ranks, against MPI_Allreduce",
          .sizes = {{sizeof(double)}, {8 * sizeof(double)}},
          .all_ranks = true,
          .every_route = false,
          .set_up = set_up<AllReduce>};
}

}  // namespace transom::bench
