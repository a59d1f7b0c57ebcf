#include "core/arithmetic.hpp"
#include "tool/bench/harness/payload.hpp"

namespace transom::bench {
namespace {

using detail::kib;
using detail::mib;

class PingPong final : public Case {
 public:
  PingPong(Stage& stage, const Size& size)
      : stage_(stage),
        words_(size.bytes / sizeof(Word)),
        inbox_(stage.area.allocate<Word>(words_, {.alignment = 4096})),
        arrived_(stage.area.signal()),
        flag_(stage.area.allocate<Word>(1, {.alignment = 128})),
        flag_word_(detail::align_up(words_, 16) + 16),
        window_(stage, flag_word_ + 1),
        received_(words_),
        outbox_(words_),
        next_sum_(stage.is_first() ? words_ : 0) {
    for (std::size_t i = 0; i < words_; ++i) next_sum_ += outbox_.span()[i] = scramble(i);
  }

  [[nodiscard]] double units() const override { return 2; }

  Seconds run(Contender contender, std::size_t repeats) override {
    switch (contender) {
      case Contender::transom: return by_transom(repeats);
      case Contender::one_sided: return by_one_sided(repeats);
      case Contender::two_sided: return by_two_sided(repeats);
      default: break;
    }
    return by_stores(repeats);
  }

 private:
  /// Each rank reads the message, and writes its answer from it: every word plus one. So no message
  /// is ever one that the receiver still has in its cache.
  void answer(std::span<const Word> inbox) {
    Word* const outbox = outbox_.span().data();
    Word sum = 0;
    for (std::size_t i = 0; i < inbox.size(); ++i) {
      sum += inbox[i];
      outbox[i] = inbox[i] + 1;
    }
    Payload::expect(sum == next_sum_);
    next_sum_ += 2 * inbox.size();
  }

  /// `send` and `await` get the number of the exchange, which `count` keeps between turns.
  template <class Send, class Await>
  Seconds play(std::size_t repeats, Word& count, std::span<const Word> inbox, Send send,
               Await await) {
    const bool serves = stage_.is_first();
    const std::span<const Word> outbox = outbox_.span();
    return timed([&] {
      for (std::size_t i = 0; i < repeats; ++i) {
        const Word number = ++count;
        if (serves) send(outbox, number);
        await(number);
        answer(inbox);
        if (!serves) send(outbox, number);
      }
    });
  }

  Seconds by_transom(std::size_t repeats) {
    Engine& dma = stage_.dma;
    const View<Word> there = inbox_.on(stage_.peer);
    Request sent;
    const Seconds time = play(
        repeats, signals_, inbox_.span(),
        [&](std::span<const Word> message, Word) { sent = dma.put(there, message, arrived_); },
        [&](Word number) {
          sent.wait_source();
          dma.wait(arrived_, number);
        });
    dma.fence();
    return time;
  }

  /// Data, flush, flag, flush: the portable way to tell a target that a put has landed.
  Seconds by_one_sided(std::size_t repeats) {
    return play(
        repeats, plain_flags_, window_.words().first(words_),
        [&](std::span<const Word> message, Word number) {
          window_.put(message, 0);
          window_.flush();
          MPI_Accumulate(&number, 1, MPI_UINT64_T, stage_.peer, window_.at(flag_word_), 1,
                         MPI_UINT64_T, MPI_REPLACE, window_.get());
          window_.flush();
        },
        [&](Word number) { window_.await(stage_, flag_word_, number); });
  }

  Seconds by_two_sided(std::size_t repeats) {
    Word count = 0;
    return play(
        repeats, count, received_.span(),
        [&](std::span<const Word> message, Word) { send(stage_, message); },
        [&](Word) { receive(stage_, received_.span()); });
  }

  Seconds by_stores(std::size_t repeats) {
    Word* const there = inbox_.span(stage_.peer).data();
    const std::atomic_ref their_flag(flag_.span(stage_.peer)[0]);
    Word& own_flag = *flag_.data();
    return play(
        repeats, bare_flags_, inbox_.span(),
        [&](std::span<const Word> message, Word number) {
          std::memcpy(there, message.data(), message.size_bytes());
          their_flag.store(number, std::memory_order_release);
        },
        [&](Word number) { stage_.await(own_flag, number); });
  }

  Stage& stage_;
  std::size_t words_;
  SharedBuffer<Word> inbox_;
  Signal arrived_;
  SharedBuffer<Word> flag_;
  std::size_t flag_word_;
  PlainWindow window_;
  Words received_;
  Words outbox_;
  Word next_sum_;
  Word signals_ = 0;
  Word plain_flags_ = 0;
  Word bare_flags_ = 0;
};

}  // namespace

Pattern ping_pong_pattern() {
  return {.name = "ping-pong",
          .description = "a signalled message that the receiver reads, one way",
          .unit = Unit::microseconds,
          .sizes = {{8}, {256}, {4 * kib}, {64 * kib}, {mib}},
          .set_up = set_up<PingPong>};
}

}  // namespace transom::bench
