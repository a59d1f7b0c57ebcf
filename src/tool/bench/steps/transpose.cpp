#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "tool/bench/harness/payload.hpp"
#include "tool/bench/steps/steps.hpp"

#include <algorithm>
#include <cmath>

namespace transom::bench {
namespace {

std::size_t rows_for(std::size_t bytes, int ranks) {
  const double rows = std::sqrt(static_cast<double>(bytes) / sizeof(Word) / ranks);
  return std::max<std::size_t>(static_cast<std::size_t>(std::lround(rows)), 1);
}

/// Transposes a square matrix whose rows are distributed over the ranks.
class Transpose final : public Workload {
 public:
  Transpose(const Fixture& fixture, std::size_t bytes)
      : rank_(fixture.rank),
        rows_(rows_for(bytes, fixture.area.size())),
        edge_(rows_ * static_cast<std::size_t>(fixture.area.size())),
        matrix_(rows_ * edge_),
        result_(rows_ * edge_) {
    for (int distance = 1; distance < fixture.area.size(); ++distance) {
      layout_.peers.push_back((rank_ + distance) % fixture.area.size());
      layout_.out.add(rows_ * rows_);
      layout_.in.add(rows_ * rows_);
    }
  }

  std::unique_ptr<Method> with_transom(Fixture& fixture) override {
    return std::make_unique<TransomMethod>(*this, fixture);
  }

  void prepare(Word seed) override {
    Word number = column_of(rank_) * edge_;
    for (Word& cell : matrix_.span()) cell = number++ + seed;
  }

  bool is_correct(Word seed, std::size_t /*steps*/) override {
    return is_transposed(result_.span(), seed);
  }

  void pack(std::span<Word> send_buffer) override {
    for (std::size_t i = 0; i < layout_.peers.size(); ++i) {
      transpose_block(&send_buffer[i * rows_ * rows_], rows_, layout_.peers[i]);
    }
  }

  void do_local_part() override {
    transpose_block(&result_.span()[column_of(rank_)], edge_, rank_);
  }

  void unpack(std::span<Word> recv_buffer) override {
    for (std::size_t i = 0; i < layout_.peers.size(); ++i) {
      Word* const block = &result_.span()[column_of(layout_.peers[i])];
      for (std::size_t row = 0; row < rows_; ++row) {
        std::copy_n(&recv_buffer[(i * rows_ + row) * rows_], rows_, block + row * edge_);
      }
    }
  }

 private:
  /// Steps alternate between two results, so that one fence a step is enough.
  class TransomMethod final : public Method {
   public:
    TransomMethod(Transpose& work, Fixture& fixture)
        : work_(work),
          dma_(fixture.dma),
          results_{fixture.area.allocate<Word>(work.matrix_.span().size()),
                   fixture.area.allocate<Word>(work.matrix_.span().size())} {}

    void prepare(Word seed) override { work_.prepare(seed); }

    void start() override {
      ++steps_;
      for (const int peer : work_.layout_.peers) put_to(peer);
      put_to(work_.rank_);
    }

    void finish() override { dma_.fence(); }

    bool is_correct(Word seed, std::size_t /*steps*/) override {
      return work_.is_transposed(results_[steps_ % 2].span(), seed);
    }

   private:
    void put_to(int peer) {
      const auto block = [&](const View<Word>& rows, int rank) {
        return rows.shape(work_.rows_, work_.edge_)
            .box({0, work_.column_of(rank)}, {work_.rows_, work_.rows_});
      };
      dma_.put(block(results_[steps_ % 2].on(peer), work_.rank_),
               block(work_.matrix_.span(), peer).transpose());
    }

    Transpose& work_;
    Engine& dma_;
    std::array<SharedBuffer<Word>, 2> results_;
    std::size_t steps_ = 0;
  };

  [[nodiscard]] std::size_t column_of(int rank) const {
    return static_cast<std::size_t>(rank) * rows_;
  }

  /// Transposes the block for `peer` in tiles of a cache line each way. Whole tiles have constant
  /// bounds, so that the compiler unrolls and vectorizes them.
  void transpose_block(Word* to, std::size_t pitch, int peer) const {
    constexpr std::integral_constant<std::size_t, 8> tile;
    const Word* const from = &matrix_.span()[column_of(peer)];
    const std::size_t rows = rows_;
    const std::size_t edge = edge_;
    const auto transpose = [=](std::size_t i0, std::size_t j0, auto height, auto width) {
      Word* __restrict const written = to + i0 * pitch + j0;
      const Word* __restrict const read = from + j0 * edge + i0;
      for (std::size_t i = 0; i < height; ++i) {
        for (std::size_t j = 0; j < width; ++j) written[i * pitch + j] = read[j * edge + i];
      }
    };
    const std::size_t whole = rows - rows % tile;
    for (std::size_t i0 = 0; i0 < whole; i0 += tile) {
      for (std::size_t j0 = 0; j0 < whole; j0 += tile) transpose(i0, j0, tile, tile);
    }
    if (whole == rows) return;
    transpose(0, whole, whole, rows - whole);
    transpose(whole, 0, rows - whole, rows);
  }

  [[nodiscard]] bool is_transposed(std::span<const Word> result, Word seed) const {
    for (std::size_t i = 0; i < rows_; ++i) {
      for (std::size_t j = 0; j < edge_; ++j) {
        if (result[i * edge_ + j] != j * edge_ + column_of(rank_) + i + seed) return false;
      }
    }
    return true;
  }

  int rank_;
  std::size_t rows_;
  std::size_t edge_;
  AlignedWords matrix_;
  AlignedWords result_;
};

}  // namespace

StepPattern transpose_step(const std::vector<std::size_t>& sizes) {
  using detail::kib;
  StepPattern pattern{
      "transpose", "a square matrix of 8-byte cells, whose rows are spread over the ranks", {}};
  for (const std::size_t bytes :
       sizes.empty() ? std::vector{16 * kib, 256 * kib, 4096 * kib} : sizes) {
    const auto label = [bytes](int ranks) {
      const std::size_t edge = rows_for(bytes, ranks) * static_cast<std::size_t>(ranks);
      return StepCase::Label{detail::concat(edge, "x", edge)};
    };
    pattern.cases.push_back({bytes, label, [bytes](Fixture& fixture) {
                               return std::make_unique<Transpose>(fixture, bytes);
                             }});
  }
  return pattern;
}

}  // namespace transom::bench
