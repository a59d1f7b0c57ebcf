#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "tool/bench/harness/payload.hpp"
#include "tool/bench/steps/steps.hpp"

#include <algorithm>
#include <cmath>

namespace transom::bench {
namespace {

/// As large as a complex double.
using PencilCell = std::array<Word, 2>;

/// The planes that each rank has of a cube with about `bytes` on each rank.
std::size_t planes_for(std::size_t bytes, int ranks) {
  const double edge = std::cbrt(static_cast<double>(bytes) / sizeof(PencilCell) * ranks);
  return std::max<std::size_t>(static_cast<std::size_t>(std::lround(edge / ranks)), 1);
}

/// Each rank has some x of a cube, in the order x, y, z. It wants some y, in the order y, z, x.
class Pencils final : public Workload {
 public:
  Pencils(const Fixture& fixture, std::size_t bytes)
      : comm_(fixture.comm),
        rank_(fixture.rank),
        ranks_(fixture.area.size()),
        planes_(planes_for(bytes, ranks_)),
        edge_(planes_ * static_cast<std::size_t>(ranks_)),
        block_(planes_ * planes_ * edge_),
        from_(planes_ * edge_ * edge_),
        to_(from_.size()) {
    for (int distance = 1; distance < ranks_; ++distance) {
      layout_.peers.push_back((rank_ + distance) % ranks_);
      layout_.out.add(2 * block_);
      layout_.in.add(2 * block_);
    }
  }

  std::unique_ptr<Method> with_transom(Fixture& fixture) override {
    return std::make_unique<TransomMethod>(*this, fixture);
  }

  std::vector<StepVariant> extra_baselines() override {
    return {{"Alltoall", report::Family::two_sided,
             [this] { return std::make_unique<ByAlltoall>(*this); }}};
  }

  void prepare(Word seed) override {
    for (Word number = first_of(rank_) * edge_ * edge_; PencilCell & cell : from_)
      cell = {number++, seed};
  }

  bool is_correct(Word seed, std::size_t /*steps*/) override {
    for (std::size_t row = 0; row < planes_ * edge_; ++row) {
      for (std::size_t x = 0; x < edge_; ++x) {
        const Word number = (x * edge_ + first_of(rank_)) * edge_ + row;
        if (to_[row * edge_ + x] != PencilCell{number, seed}) return false;
      }
    }
    return true;
  }

  void pack(std::span<Word> send_buffer) override {
    for (std::size_t i = 0; i < layout_.peers.size(); ++i)
      transpose_block(as_cells(send_buffer) + i * block_, planes_, layout_.peers[i]);
  }

  void do_local_part() override { transpose_block(&to_[first_of(rank_)], edge_, rank_); }

  void unpack(std::span<Word> recv_buffer) override {
    for (std::size_t i = 0; i < layout_.peers.size(); ++i)
      unpack_block(as_cells(recv_buffer) + i * block_, layout_.peers[i]);
  }

 private:
  class TransomMethod final : public InPlaceMethod {
   public:
    TransomMethod(Pencils& work, Fixture& fixture)
        : InPlaceMethod(work),
          plan_(fixture.dma, work.slab_across(1), work.slab_across(0)),
          to_(view(work.to_).shape(work.planes_, work.edge_, work.edge_).permute({2, 0, 1})),
          from_(work.from_) {}

    void start() override { plan_.start(to_, from_); }
    void finish() override { plan_.finish(); }

   private:
    Redistribution plan_;
    View<PencilCell, 3> to_;
    const std::vector<PencilCell>& from_;
  };

  /// The usual way, in which the rank's own block also goes through MPI.
  class ByAlltoall final : public InPlaceMethod {
   public:
    explicit ByAlltoall(Pencils& work)
        : InPlaceMethod(work), cube_(work), sent_(work.to_.size()), received_(work.to_.size()) {}

    void start() override {
      for (int rank = 0; rank < cube_.ranks_; ++rank)
        cube_.transpose_block(block_in(sent_, rank), cube_.planes_, rank);
      const auto words = static_cast<int>(2 * cube_.block_);
      MPI_Alltoall(sent_.data(), words, MPI_UINT64_T, received_.data(), words, MPI_UINT64_T,
                   cube_.comm_);
    }

    void finish() override {
      for (int rank = 0; rank < cube_.ranks_; ++rank)
        cube_.unpack_block(block_in(received_, rank), rank);
    }

   private:
    [[nodiscard]] PencilCell* block_in(std::vector<PencilCell>& all, int rank) const {
      return &all[static_cast<std::size_t>(rank) * cube_.block_];
    }

    Pencils& cube_;
    std::vector<PencilCell> sent_;
    std::vector<PencilCell> received_;
  };

  static PencilCell* as_cells(std::span<Word> words) {
    return reinterpret_cast<PencilCell*>(words.data());
  }

  [[nodiscard]] std::size_t first_of(int rank) const {
    return static_cast<std::size_t>(rank) * planes_;
  }

  [[nodiscard]] transom::Box<3> slab_across(std::size_t axis) const {
    transom::Box<3> box{{}, {edge_, edge_, edge_}};
    box.start.at(axis) = first_of(rank_);
    box.extent.at(axis) = planes_;
    return box;
  }

  /// Writes the block for `rank` as rows along x, which are `pitch` cells apart. A tile has few
  /// planes, because they may all fall into one set of the cache.
  void transpose_block(PencilCell* to, std::size_t pitch, int rank) const {
    constexpr std::size_t tile_rows = 64;
    constexpr std::size_t tile_planes = 8;
    const PencilCell* const from = &from_[first_of(rank) * edge_];
    const std::size_t plane = edge_ * edge_;
    const std::size_t planes = planes_;
    const std::size_t rows = planes * edge_;
    for (std::size_t row0 = 0; row0 < rows; row0 += tile_rows) {
      const std::size_t row_end = std::min(row0 + tile_rows, rows);
      for (std::size_t x0 = 0; x0 < planes; x0 += tile_planes) {
        const std::size_t x_end = std::min(x0 + tile_planes, planes);
        for (std::size_t row = row0; row < row_end; ++row) {
          for (std::size_t x = x0; x < x_end; ++x) to[row * pitch + x] = from[x * plane + row];
        }
      }
    }
  }

  void unpack_block(const PencilCell* block, int rank) {
    for (std::size_t row = 0; row < planes_ * edge_; ++row)
      std::copy_n(block + row * planes_, planes_, &to_[row * edge_ + first_of(rank)]);
  }

  MPI_Comm comm_;
  int rank_;
  int ranks_;
  std::size_t planes_;
  std::size_t edge_;
  std::size_t block_;  // the cells that go from one rank to another
  std::vector<PencilCell> from_;
  std::vector<PencilCell> to_;
};

}  // namespace

StepPattern pencils_step(const std::vector<std::size_t>& sizes) {
  using detail::kib;
  StepPattern pattern{"pencils", "a cube of complex cells, turned between two vectors", {}};
  for (const std::size_t bytes : sizes.empty() ? std::vector{256 * kib, 16384 * kib} : sizes) {
    const auto label = [bytes](int ranks) {
      const std::size_t edge = planes_for(bytes, ranks) * static_cast<std::size_t>(ranks);
      return StepCase::Label{detail::concat(edge, "x", edge, "x", edge)};
    };
    pattern.cases.push_back({bytes, label, [bytes](Fixture& fixture) {
                               return std::make_unique<Pencils>(fixture, bytes);
                             }});
  }
  return pattern;
}

}  // namespace transom::bench
