#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "tool/bench/harness/payload.hpp"
#include "tool/bench/steps/baselines.hpp"
#include "tool/bench/steps/steps.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

constexpr std::size_t table_size = std::size_t{1} << 16U;  // Words per rank.

/// Adds to random words of a distributed table. Every step makes the same updates, so the baselines
/// know their message sizes in advance. A real program would have to send them.
class Updates final : public Workload {
 public:
  Updates(const Fixture& fixture, std::size_t count)
      : rank_(fixture.rank),
        table_(table_size),
        next_(static_cast<std::size_t>(fixture.area.size())) {
    std::vector<int> sent(next_.size());
    for (std::size_t i = 0; i < count; ++i) {
      const Word random = hash_word(static_cast<Word>(rank_) * count + i) >> 16U;
      const std::size_t owner = random / table_size % next_.size();
      updates_.push_back(
          {static_cast<int>(owner), static_cast<std::uint32_t>(random % table_size), random});
      ++sent[owner];
    }
    std::vector<int> received(sent.size());
    MPI_Alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, fixture.comm);
    for (std::size_t peer = 0; peer < sent.size(); ++peer) {
      if (std::cmp_equal(peer, rank_)) continue;
      layout_.peers.push_back(static_cast<int>(peer));
      layout_.out.add(2 * static_cast<std::size_t>(sent[peer]));
      layout_.in.add(2 * static_cast<std::size_t>(received[peer]));
    }

    // The checksum of what one step adds to each table is computed without the packing code.
    std::vector<Word> sums(sent.size());
    for (const Update& one : updates_)
      sums[static_cast<std::size_t>(one.owner)] += one.value * weight(one.word);
    MPI_Reduce_scatter_block(sums.data(), &sum_, 1, MPI_UINT64_T, MPI_SUM, fixture.comm);
  }

  std::unique_ptr<Method> with_transom(Fixture& fixture) override {
    return std::make_unique<TransomMethod>(*this, fixture);
  }

  void prepare(Word /*seed*/) override { std::ranges::fill(table_.span(), 0); }
  bool is_correct(Word /*seed*/, std::size_t steps) override {
    return has_checksum(table_.span(), steps);
  }

  void pack(std::span<Word> send_buffer) override {
    for (std::size_t i = 0; i < layout_.peers.size(); ++i) {
      next_[static_cast<std::size_t>(layout_.peers[i])] =
          send_buffer.data() + layout_.out.starts[i];
    }
    own_.resize(2 * updates_.size());
    Word*& own_end = next_[static_cast<std::size_t>(rank_)] = own_.data();
    for (const Update& one : updates_) {
      Word* const pair = next_[static_cast<std::size_t>(one.owner)];
      next_[static_cast<std::size_t>(one.owner)] = pair + 2;
      pair[0] = one.word;
      pair[1] = one.value;
    }
    local_updates_ = {own_.data(), own_end};
  }

  void do_local_part() override { unpack(local_updates_); }

  void unpack(std::span<Word> recv_buffer) override {
    Word* const table = table_.span().data();
    for (std::size_t i = 0; i < recv_buffer.size(); i += 2)
      table[recv_buffer[i]] += recv_buffer[i + 1];
  }

 private:
  struct Update {
    int owner;
    std::uint32_t word;
    Word value;
  };

  class TransomMethod final : public Method {
   public:
    TransomMethod(const Updates& work, Fixture& fixture)
        : work_(work), dma_(fixture.dma), table_(fixture.area.allocate<Word>(table_size)) {}

    void prepare(Word /*seed*/) override {
      std::ranges::fill(table_.span(), 0);
      dma_.fence();
    }

    void start() override {
      for (const Update& one : work_.updates_) {
        dma_.accumulate_value(table_.on(one.owner).slice(one.word, 1), one.value, Op::sum);
      }
    }

    void finish() override { dma_.fence(); }
    bool is_correct(Word /*seed*/, std::size_t steps) override {
      return work_.has_checksum(table_.span(), steps);
    }

   private:
    const Updates& work_;
    Engine& dma_;
    SharedBuffer<Word> table_;
  };

  [[nodiscard]] static Word weight(std::size_t word) { return hash_word(word) | 1U; }

  [[nodiscard]] bool has_checksum(std::span<const Word> table, std::size_t steps) const {
    Word sum = 0;
    for (std::size_t word = 0; word < table.size(); ++word) sum += table[word] * weight(word);
    return sum == sum_ * steps;
  }

  int rank_;
  AlignedWords table_;
  std::vector<Update> updates_;
  std::vector<Word*> next_;
  std::vector<Word> own_;
  std::span<Word> local_updates_;
  Word sum_ = 0;
};

}  // namespace

StepPattern updates_step(const std::vector<std::size_t>& sizes) {
  using detail::kib;
  StepPattern pattern{
      "updates", "each rank adds to random words of a table that is spread over all", {}};
  for (const std::size_t bytes : sizes.empty() ? std::vector{kib / 8, 2 * kib, 32 * kib} : sizes) {
    const std::size_t count = bytes / sizeof(Word);
    pattern.cases.push_back(
        {bytes, [count](int) { return StepCase::Label{detail::concat(count, " updates")}; },
         [count](Fixture& fixture) { return std::make_unique<Updates>(fixture, count); }});
  }
  return pattern;
}

}  // namespace transom::bench
