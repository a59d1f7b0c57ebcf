#include "core/util/arithmetic.hpp"
#include "tool/bench/patterns/signalled.hpp"

namespace transom::bench {
namespace {

using detail::kib;
using detail::mib;

class PingPong final : public Case {
 public:
  PingPong(Fixture& fixture, const Size& size)
      : Case(fixture),
        words_(size.bytes / sizeof(Word)),
        recv_buffer_(fixture.area.allocate<Word>(words_, {.alignment = 4096})),
        arrived_(fixture.area.signal()),
        flag_(fixture.area.allocate<Word>(1, {.alignment = 128})),
        flag_word_(detail::align_up(words_, 16) + 16),
        window_(fixture, flag_word_ + 1),
        received_(words_),
        send_buffer_(words_),
        next_sum_(fixture.is_first() ? words_ : 0) {
    for (std::size_t i = 0; i < words_; ++i) next_sum_ += send_buffer_.span()[i] = hash_word(i);
  }

  [[nodiscard]] double units_per_repeat() const override { return 2; }

  Seconds run(Variant variant, std::size_t repeats) override {
    switch (variant) {
      case Variant::transom: return with_transom(repeats);
      case Variant::one_sided: return with_one_sided(repeats);
      case Variant::two_sided: return with_two_sided(repeats);
      default: break;
    }
    return with_stores(repeats);
  }

 private:
  /// Checks the message, and writes the reply by adding 1 to each word. The receiver therefore
  /// never gets a message that is still in its cache.
  void write_reply(std::span<const Word> recv_buffer) {
    Word* const send_buffer = send_buffer_.span().data();
    Word sum = 0;
    for (std::size_t i = 0; i < recv_buffer.size(); ++i) {
      sum += recv_buffer[i];
      send_buffer[i] = recv_buffer[i] + 1;
    }
    Payload::expect(sum == next_sum_);
    next_sum_ += 2 * recv_buffer.size();
  }

  /// `send` and `wait` get the number of the round trip, which `count` keeps between samples.
  template <class Send, class Wait>
  Seconds time_exchanges(std::size_t repeats, Word& count, std::span<const Word> recv_buffer,
                         Send send, Wait wait) {
    const bool sends_first = fixture_.is_first();
    const std::span<const Word> send_buffer = send_buffer_.span();
    return timed(repeats, [&] {
      const Word number = ++count;
      if (sends_first) send(send_buffer, number);
      wait(number);
      write_reply(recv_buffer);
      if (!sends_first) send(send_buffer, number);
    });
  }

  Seconds with_transom(std::size_t repeats) {
    Engine& dma = fixture_.dma;
    const View<Word> remote = recv_buffer_.on(fixture_.peer);
    Request sent;
    const Seconds time = time_exchanges(
        repeats, signals_, recv_buffer_.span(),
        [&](std::span<const Word> message, Word) { sent = dma.put(remote, message, arrived_); },
        [&](Word number) {
          sent.wait_source();
          dma.wait(arrived_, number);
        });
    dma.fence();
    return time;
  }

  /// Put, flush, set a flag and flush again: that is the portable way to notify a target.
  Seconds with_one_sided(std::size_t repeats) {
    return time_exchanges(
        repeats, mpi_flags_, window_.words().first(words_),
        [&](std::span<const Word> message, Word number) {
          window_.put(message, 0);
          window_.flush();
          window_.set_flag(flag_word_, number);
        },
        [&](Word number) { window_.wait_flag(fixture_, flag_word_, number); });
  }

  Seconds with_two_sided(std::size_t repeats) {
    Word count = 0;
    return time_exchanges(
        repeats, count, received_.span(),
        [&](std::span<const Word> message, Word) { send(fixture_, message); },
        [&](Word) { receive(fixture_, received_.span()); });
  }

  Seconds with_stores(std::size_t repeats) {
    Word* const remote = recv_buffer_.span(fixture_.peer).data();
    const std::atomic_ref remote_flag(flag_.span(fixture_.peer)[0]);
    Word& own_flag = *flag_.data();
    return time_exchanges(
        repeats, direct_flags_, recv_buffer_.span(),
        [&](std::span<const Word> message, Word number) {
          std::memcpy(remote, message.data(), message.size_bytes());
          remote_flag.store(number, std::memory_order_release);
        },
        [&](Word number) { fixture_.wait_flag(own_flag, number); });
  }

  std::size_t words_;
  SharedBuffer<Word> recv_buffer_;
  Signal arrived_;
  SharedBuffer<Word> flag_;
  std::size_t flag_word_;
  MpiWindow window_;
  AlignedWords received_;
  AlignedWords send_buffer_;
  Word next_sum_;
  Word signals_ = 0;
  Word mpi_flags_ = 0;
  Word direct_flags_ = 0;
};

/// The first rank passes values one by one, and the last takes each as it arrives. One answer ends
/// a sweep, so that the first rank's time includes the arrival.
class Wavefront final : public SignalledCase {
 public:
  Wavefront(Fixture& fixture, const Size& size) : SignalledCase(fixture, size, length) {}

  [[nodiscard]] double units_per_repeat() const override { return length; }

  Seconds run(Variant variant, std::size_t repeats) override {
    const Seconds time = timed(repeats, [&] {
      if (fixture_.is_first()) {
        for (std::size_t i = 0; i < length; ++i) pass(variant);
        take(variant);
      } else {
        for (std::size_t i = 0; i < length; ++i) take(variant);
        pass(variant);
      }
    });
    complete(variant);
    return time;
  }

 private:
  static constexpr std::size_t length = 500;
};

}  // namespace

Pattern ping_pong_pattern() {
  return {.name = "ping-pong",
          .description = "a signalled message that the receiver reads, one way",
          .sizes = {{8}, {256}, {4 * kib}, {64 * kib}, {mib}},
          .set_up = set_up<PingPong>};
}

Pattern wavefront_pattern() {
  return {.name = "wavefront",
          .description = "500 signalled values one way, each read as it arrives, per value",
          .unit = Unit::nanoseconds,
          .sizes = {{sizeof(Word)}},
          .any_size = false,
          .set_up = set_up<Wavefront>};
}

}  // namespace transom::bench
