#pragma once

#include "core/util/arithmetic.hpp"
#include "tool/bench/patterns/patterns.hpp"

#include <algorithm>

namespace transom::bench {

/// Two ranks pass each other messages, each of which tells its receiver that it has arrived. The
/// messages fill the receiver's slots in turn, and the receiver checks every word.
class SignalledCase : public Case {
 protected:
  /// A sender may be at most `slots` messages ahead of those that the receiver has taken.
  /// `slots` is no multiple of `Payload::versions`, so that each message changes its slot.
  SignalledCase(Fixture& fixture, const Size& size, std::size_t slots)
      : Case(fixture),
        payload_(size.bytes / sizeof(Word)),
        slots_(slots),
        flag_word_(detail::align_up(slots * payload_.size(), 16) + 16),
        buffer_(fixture.area.allocate<Word>(flag_word_, {.alignment = 4096})),
        arrived_(fixture.area.signal()),
        direct_(fixture.area.allocate<Word>(flag_word_ + 1, {.alignment = 4096})),
        window_(fixture, flag_word_ + 1),
        private_(flag_word_),
        remote_(buffer_.on(fixture.peer)) {
    if (fixture.skip_reason(Variant::lower_bound).empty()) mapped_ = direct_.span(fixture.peer);
  }

  /// Passes the next message. Its source may be reused once `wait_source` returns for the result.
  Request pass(Variant variant) {
    const Word number = ++passed_[static_cast<std::size_t>(variant)];
    const std::span<const Word> message = payload_[number];
    switch (variant) {
      case Variant::transom:
        return fixture_.dma.put(remote_.slice(start(number), message.size()), message, arrived_);
      case Variant::one_sided:
        window_.put(message, start(number));
        window_.flush();
        window_.set_flag(flag_word_, number);
        break;
      case Variant::two_sided: send(fixture_, message); break;
      default:
        std::ranges::copy(message, &mapped_[start(number)]);
        std::atomic_ref(mapped_[flag_word_]).store(number, std::memory_order_release);
    }
    return {};
  }

  /// Waits for the next message, and checks it.
  void take(Variant variant) {
    const Word number = ++taken_[static_cast<std::size_t>(variant)];
    switch (variant) {
      case Variant::transom:
        fixture_.dma.wait(arrived_, number);
        return check(buffer_.span(), number);
      case Variant::one_sided:
        window_.wait_flag(fixture_, flag_word_, number);
        return check(window_.words(), number);
      case Variant::two_sided:
        receive(fixture_, slot(private_.span(), number));
        return check(private_.span(), number);
      default:
        fixture_.wait_flag(direct_.span()[flag_word_], number);
        return check(direct_.span(), number);
    }
  }

  /// Both ranks pass a message, and take the other's.
  void exchange(Variant variant) {
    if (variant != Variant::two_sided) {
      pass(variant);
      return take(variant);
    }
    const Word number = ++taken_[static_cast<std::size_t>(variant)];
    const auto count = static_cast<int>(payload_.size());
    MPI_Sendrecv(payload_[number].data(), count, MPI_UINT64_T, fixture_.peer, 0,
                 slot(private_.span(), number).data(), count, MPI_UINT64_T, fixture_.peer, 0,
                 fixture_.comm, MPI_STATUS_IGNORE);
    check(private_.span(), number);
  }

  /// Ends a sample, so that no request outlasts it.
  void complete(Variant variant) {
    variant == Variant::transom ? fixture_.dma.fence() : void(MPI_Barrier(fixture_.comm));
  }

 private:
  [[nodiscard]] std::size_t start(Word number) const { return number % slots_ * payload_.size(); }

  [[nodiscard]] std::span<Word> slot(std::span<Word> all, Word number) const {
    return all.subspan(start(number), payload_.size());
  }

  void check(std::span<Word> all, Word number) const {
    Payload::expect(std::ranges::equal(slot(all, number), payload_[number]));
  }

  Payload payload_;
  std::size_t slots_;
  std::size_t flag_word_;
  SharedBuffer<Word> buffer_;
  Signal arrived_;
  SharedBuffer<Word> direct_;
  MpiWindow window_;
  AlignedWords private_;
  View<Word> remote_;
  std::span<Word> mapped_;
  std::array<Word, variant_count> passed_{};
  std::array<Word, variant_count> taken_{};
};

}  // namespace transom::bench
