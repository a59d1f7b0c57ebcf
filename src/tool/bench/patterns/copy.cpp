#include "tool/bench/patterns/slots.hpp"

#include <cmath>

namespace transom::bench {
namespace {

using detail::kib;
using detail::mib;

/// Times only the copy loop. The origin checks the destination through shared memory, so that its
/// cache lines stay with the origin. The lower bound is `memcpy` between aligned addresses.
class Copy final : public Case {
 public:
  Copy(Fixture& fixture, const Size& size)
      : Case(fixture),
        skew_(size.skew),
        payload_(fixture.is_first() ? size.bytes / sizeof(Word) : 1),
        slots_(payload_.size()),
        buffer_(fixture.area.allocate<std::byte>(
            fixture.is_first()
                ? 0
                : Slots(size.bytes / sizeof(Word)).total_words() * sizeof(Word) + 8192,
            {.alignment = 4096})),
        bytes_(size.bytes) {}

  [[nodiscard]] std::string skip_reason(Variant variant) const override {
    if (!fixture_.is_one_node()) return "copy measures one node's memory; see bandwidth";
    if (variant == Variant::transom || variant == Variant::lower_bound) return {};
    return "copy compares with memcpy alone; see bandwidth";
  }

  [[nodiscard]] double units_per_repeat() const override { return static_cast<double>(bytes_); }

  Seconds run(Variant variant, std::size_t repeats) override {
    if (!fixture_.is_first()) return {};
    const std::span<std::byte> mapped = buffer_.span(fixture_.peer);
    const View<std::byte> remote = buffer_.on(fixture_.peer);
    const std::size_t skew = variant == Variant::transom ? skew_ : 0;
    const auto offset = [&](std::size_t slot, std::size_t number) {
      return (slots_.start(slot) + Payload::start(number)) * sizeof(Word) + skew;
    };
    const auto check = [&](std::size_t used, std::size_t number) {
      for (std::size_t slot = 0; slot < used; ++slot) {
        std::byte* const arrived = &mapped[offset(slot, number)];
        Payload::expect(std::memcmp(arrived, payload_[number].data(), bytes_) == 0);
        *arrived = ~*arrived;
      }
    };
    const auto put = [&](std::size_t slot, std::size_t number) {
      fixture_.dma.put(remote.slice(offset(slot, number), bytes_), std::as_bytes(payload_[number]))
          .wait();
    };
    const auto store = [&](std::size_t slot, std::size_t number) {
      std::memcpy(&mapped[offset(slot, number)], payload_[number].data(), bytes_);
      std::atomic_thread_fence(std::memory_order_seq_cst);
    };
    return variant == Variant::transom ? slots_.run(repeats, put, check)
                                       : slots_.run(repeats, store, check);
  }

 private:
  std::size_t skew_;
  Payload payload_;
  Slots slots_;
  SharedBuffer<std::byte> buffer_;
  std::size_t bytes_;
};

/// The first rank puts a transposed square into the left half of a matrix on the last, as in a
/// distributed transpose, and both fence. Transom runs in the checked mode, and the lower bound
/// is Transom without it.
class Checked final : public Case {
 public:
  Checked(Fixture& fixture, const Size& size)
      : Case(fixture),
        edge_(static_cast<std::size_t>(std::lround(std::sqrt(size.bytes / sizeof(Word))))),
        payload_(edge_ * edge_),
        checked_(fixture, 2 * payload_.size(), true),
        unchecked_(fixture, 2 * payload_.size(), false) {}

  [[nodiscard]] std::string skip_reason(Variant variant) const override {
    if (variant == Variant::transom || variant == Variant::lower_bound) return {};
    return "checked compares with the unchecked mode alone";
  }

  Seconds run(Variant variant, std::size_t repeats) override {
    Mode& mode = variant == Variant::transom ? checked_ : unchecked_;
    const auto half =
        mode.matrix.on(fixture_.peer).shape(edge_, 2 * edge_).box({0, 0}, {edge_, edge_});
    mode.dma.fence();
    const Seconds time = timed(repeats, [&] {
      const std::span<const Word> square = payload_[++puts_];
      if (fixture_.is_first()) mode.dma.put(half, view(square).shape(edge_, edge_).transpose());
      mode.dma.fence();
    });
    if (!fixture_.is_first()) check(mode.matrix.span());
    return time;
  }

 private:
  struct Mode {
    Mode(const Fixture& fixture, std::size_t words, bool check)
        : area(fixture.comm, {.progress_thread = fixture.options.progress_thread, .check = check}),
          matrix(area.allocate<Word>(words, {.alignment = 4096})),
          dma(area) {}

    WindowArea area;
    SharedBuffer<Word> matrix;
    Engine dma;
  };

  /// Checks the last put, and clears the matrix for the next sample.
  void check(std::span<Word> matrix) const {
    for (std::size_t i = 0; i < edge_; ++i) {
      for (std::size_t j = 0; j < 2 * edge_; ++j) {
        const Word expected = j < edge_ ? payload_[puts_][j * edge_ + i] : 0;
        Payload::expect(std::exchange(matrix[2 * edge_ * i + j], 0) == expected);
      }
    }
  }

  std::size_t edge_;
  Payload payload_;
  Mode checked_;
  Mode unchecked_;
  std::size_t puts_ = 0;
};

}  // namespace

Pattern copy_pattern() {
  return {.name = "copy",
          .description = "a contiguous put; +n misaligns it by n bytes; the floor is memcpy",
          .unit = Unit::gigabytes_per_second,
          .sizes = {{16 * kib},
                    {16 * kib, 1},
                    {16 * kib, 8},
                    {16 * kib, 4088},
                    {256 * kib},
                    {256 * kib, 1},
                    {256 * kib, 8},
                    {256 * kib, 4088},
                    {4 * mib},
                    {4 * mib, 8},
                    {32 * mib},
                    {32 * mib, 8},
                    {256 * mib},
                    {256 * mib, 8}},
          .every_route = false,
          .set_up = set_up<Copy>};
}

Pattern checked_pattern() {
  return {.name = "checked",
          .description = "a transposed put and a fence in the checked mode; the floor is unchecked",
          .sizes = {{32 * kib}, {512 * kib}},
          .every_route = false,
          .floor = Floor::transom,
          .spread = 2,
          .set_up = set_up<Checked>};
}

}  // namespace transom::bench
