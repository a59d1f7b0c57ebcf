#include "tool/bench/patterns/all_to_all.hpp"
#include "tool/bench/patterns/patterns.hpp"

namespace transom::bench {
namespace {

struct Particle {
  Word owner;
  std::array<Word, 7> state;
};

/// Every rank's particles leave for random other ranks, where they end up in one array.
class Migration final : public TwoSidedCase {
 public:
  Migration(Fixture& fixture, const Size& size)
      : TwoSidedCase(fixture),
        mail_(fixture.dma),
        all_to_all_(fixture),
        leaving_(std::max<std::size_t>(size.bytes / sizeof(Particle), 1)) {
    const auto ranks = static_cast<Word>(fixture.area.size());
    Word seed = static_cast<Word>(fixture.rank) << 40U;
    for (Particle& particle : leaving_) {
      const Word distance = 1 + (hash_word(seed) >> 16U) % std::max<Word>(ranks - 1, 1);
      particle.owner = (static_cast<Word>(fixture.rank) + distance) % ranks;
      for (Word& word : particle.state) word = hash_word(++seed);
    }
  }

  Seconds run(Variant variant, std::size_t repeats) override {
    const Seconds time = time_steps(repeats, [&](std::size_t step) {
      leaving_.front().state[0] = leaving_.back().state[1] = step;
      variant == Variant::transom ? with_transom() : with_mpi();
    });
    const Word arrived = variant == Variant::transom
                             ? checksum(arrived_)
                             : checksum(all_to_all_.received()) + checksum(all_to_all_.own());
    expect_balance(arrived - checksum(leaving_));
    return time;
  }

 private:
  static Word checksum(std::span<const Particle> particles) {
    Word sum = 0;
    for (const Particle& one : particles)
      sum = std::accumulate(one.state.begin(), one.state.end(), sum);
    return sum;
  }

  void with_transom() {
    for (const Particle& particle : leaving_)
      mail_.push(static_cast<int>(particle.owner), particle);
    arrived_.clear();
    mail_.exchange([this](int /*from*/, std::span<const Particle> got) {
      arrived_.insert(arrived_.end(), got.begin(), got.end());
    });
  }

  void with_mpi() {
    const Particle* const leaving = leaving_.data();
    all_to_all_.exchange(
        leaving_.size(), [=](std::size_t i) { return leaving[i].owner; },
        [=](std::size_t i, std::size_t /*slot*/) { return leaving[i]; });
  }

  Mailbox<Particle> mail_;
  AllToAll<Particle> all_to_all_;
  std::vector<Particle> leaving_;
  std::vector<Particle> arrived_;
};

}  // namespace

Pattern mailbox_pattern() {
  return {.name = "mailbox",
          .description = "particles of 64 bytes leave for other ranks, which do not know how many",
          .sizes = {{100 * sizeof(Particle)}, {20'000 * sizeof(Particle)}},
          .all_ranks = true,
          .every_route = false,
          .spread = 4,
          .set_up = set_up<Migration>};
}

}  // namespace transom::bench
