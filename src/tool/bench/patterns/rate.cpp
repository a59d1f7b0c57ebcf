#include "tool/bench/patterns/double_buffered.hpp"

#include <algorithm>
#include <numeric>

namespace transom::bench {
namespace {

constexpr std::size_t puts = 4096;
constexpr std::size_t table_words = 2 * puts;

/// Puts single words into half the slots of a table, in random order.
class Rate : public DoubleBufferedCase {
 public:
  Rate(Fixture& fixture, const Size& /*size*/)
      : DoubleBufferedCase(fixture, table_words),
        payload_(puts),
        slots_(table_words),
        packed_(puts + puts / 2, AlignedWords::for_sending) {
    std::iota(slots_.begin(), slots_.end(), 0);
    std::ranges::sort(slots_, {}, hash_word);
    slots_.resize(puts);
  }

  [[nodiscard]] double units_per_repeat() const override { return puts; }

 protected:
  Payload payload_;
  std::vector<std::uint32_t> slots_;

  void put_with_transom(const SharedBuffer<Word>& buffer, std::size_t start,
                        std::size_t number) override {
    Engine& dma = fixture_.dma;
    const auto table = buffer.on(fixture_.peer).slice(start, table_words);
    const Word* value = payload_[number].data();
    for (const std::uint32_t slot : slots_) dma.put_value(table.slice(slot, 1), *value++);
  }

  void put_with_mpi(const MpiWindow& window, std::size_t start, std::size_t number) override {
    const Word* value = payload_[number].data();
    for (const std::uint32_t slot : slots_) window.put({value++, 1}, start + slot);
  }

  void store(std::span<Word> half, std::size_t number) override {
    const Word* value = payload_[number].data();
    for (const std::uint32_t slot : slots_) half[slot] = *value++;
  }

  /// A two-sided program would aggregate, so the values and their slots go in one message.
  void send_step(std::size_t number) override {
    std::ranges::copy(payload_[number], packed_.span().begin());
    std::memcpy(&packed_.span()[puts], slots_.data(), puts * sizeof(std::uint32_t));
    send(fixture_, packed_.span());
  }

  /// Each put is a call of its own, so it does the least that any library must: it checks its
  /// index, sees that the open message is for that rank and has room, and appends.
  void send_puts(std::size_t number) override {
    Word* const packed_values = packed_.span().data();
    std::byte* const packed_slots = std::as_writable_bytes(packed_.span().subspan(puts)).data();
    const int peer = fixture_.peer;
    const Word* value = payload_[number].data();
    open_ = {.rank = peer};
    for (const std::uint32_t slot : slots_) {
      const std::size_t entry = open_.entries;
      if (slot >= table_words || open_.rank != peer || entry == puts) [[unlikely]] {
        return Payload::expect(false);
      }
      packed_values[entry] = *value++;
      std::memcpy(packed_slots + entry * sizeof slot, &slot, sizeof slot);
      open_.entries = entry + 1;
    }
    send(fixture_, packed_.span());
  }

  void receive_step(std::span<Word> half) override {
    receive(fixture_, packed_.span());
    const std::span<const std::byte> slots = std::as_bytes(packed_.span().subspan(puts));
    for (std::size_t i = 0; i < puts; ++i) {
      std::uint32_t slot = 0;
      std::memcpy(&slot, &slots[i * sizeof slot], sizeof slot);
      half[slot] = packed_.span()[i];
    }
  }

  /// The other slots stay zero, so the whole table has the checksum of the values.
  void check(std::span<const Word> half, std::size_t number) const override {
    payload_.check(number, half);
  }

  [[nodiscard]] bool is_exact(std::span<const Word> half, std::size_t number) const override {
    return std::ranges::equal(slots_, payload_[number], {},
                              [&](std::size_t slot) { return half[slot]; });
  }

 private:
  struct OpenMessage {
    int rank = 0;
    std::size_t entries = 0;
  };

  OpenMessage open_;
  AlignedWords packed_;
};

/// The same puts in one call, which takes the two arrays that the two-sided baseline sends.
class RateBySelection final : public Rate {
 public:
  using Rate::Rate;

 private:
  void put_with_transom(const SharedBuffer<Word>& buffer, std::size_t start,
                        std::size_t number) override {
    fixture_.dma.put(buffer.on(fixture_.peer).slice(start, table_words).select(slots_),
                     payload_[number]);
  }

  void send_puts(std::size_t number) override { send_step(number); }
};

}  // namespace

Pattern rate_pattern() {
  return {.name = "rate",
          .description = "4,096 scattered puts and a fence, all read by the receiver, per put",
          .unit = Unit::nanoseconds,
          .sizes = {{sizeof(Word)}},
          .any_size = false,
          .floor = Floor::stores_or_messages,
          .extra = Rate::extra_name,
          .set_up = set_up<Rate>};
}

Pattern rate_select_pattern() {
  Pattern pattern = rate_pattern();
  pattern.name = "rate-select";
  pattern.description = "the same puts by one selection, per word";
  pattern.set_up = set_up<RateBySelection>;
  return pattern;
}

}  // namespace transom::bench
