#include "core/util/arithmetic.hpp"
#include "tool/bench/patterns/patterns.hpp"

namespace transom::bench {
namespace {

/// Transom's memory is zeroed, and checked at both ends. The baseline's is never touched. The lower
/// bound only zeroes memory that it already has, and enters a barrier.
class Allocate final : public Case {
 public:
  Allocate(Fixture& fixture, const Size& size)
      : Case(fixture),
        words_(size.bytes / sizeof(Word)),
        kept_(fixture.area.allocate<Word>(words_)) {
    static_cast<void>(fixture.area.allocate<Word>(words_));
    const MpiWindow baseline_window_fits(fixture, words_);
  }

  [[nodiscard]] std::string skip_reason(Variant variant) const override {
    return variant == Variant::two_sided ? "two-sided MPI needs no shared memory" : "";
  }

  Seconds run(Variant variant, std::size_t repeats) override {
    return timed(repeats, [&] { once(variant); });
  }

 private:
  void once(Variant variant) {
    if (variant == Variant::transom) {
      auto buffer = fixture_.area.allocate<Word>(words_);
      const std::span<Word> words = buffer.span();
      Payload::expect(words.front() == 0 && words.back() == 0);
      words.front() = words.back() = 1;
    } else if (variant == Variant::one_sided) {
      Word* base = nullptr;
      detail::Win win;
      MPI_Win_allocate(static_cast<MPI_Aint>(words_ * sizeof(Word)), 1, MPI_INFO_NULL,
                       fixture_.comm, &base, win.out());
    } else {
      std::memset(kept_.data(), 0, words_ * sizeof(Word));
      fixture_.flag_barrier();
    }
  }

  std::size_t words_;
  SharedBuffer<Word> kept_;
};

}  // namespace

Pattern allocate_pattern() {
  return {.name = "allocate",
          .description = "allocate and free on all ranks, against MPI_Win_allocate and free",
          .sizes = {{4 * detail::kib}, {detail::mib}},
          .all_ranks = true,
          .set_up = set_up<Allocate>};
}

}  // namespace transom::bench
