#include "core/util/arithmetic.hpp"
#include "tool/bench/patterns/patterns.hpp"

#include <algorithm>
#include <cmath>
#include <complex>

namespace transom::bench {
namespace {

/// The transpose of a 3-D FFT. The cube `[x][y][z]`, in slabs of x, becomes `[y][z][x]`, in slabs
/// of y. Successive steps read the source at different offsets, so each changes every cell.
class Permute final : public Case {
  using Cell = std::complex<double>;

 public:
  enum class Into : bool { buffer, exposed_array };

  [[nodiscard]] static constexpr std::size_t bytes_of(std::size_t edge) {
    return edge * edge * edge * sizeof(Cell);
  }

  template <Into Where>
  static std::unique_ptr<Case> set_up(Fixture& fixture, const Size& size) {
    return std::make_unique<Permute>(fixture, size, Where);
  }

  Permute(Fixture& fixture, const Size& size, Into into)
      : Case(fixture),
        ranks_(fixture.area.size()),
        edge_(static_cast<std::size_t>(
            std::lround(std::cbrt(static_cast<double>(size.bytes) / sizeof(Cell))))),
        own_(slab(fixture.rank)),
        cells_(own_.planes * edge_ * edge_),
        block_(slab(ranks_ - 1).planes * slab(ranks_ - 1).planes * edge_),
        source_(cells_ + Payload::start(Payload::versions - 1)),
        array_(cells_),
        buffer_(into == Into::buffer ? fixture.area.allocate<Cell>(cells_, {.alignment = 4096})
                                     : fixture.area.expose(array_.cells)),
        outgoing_(packed_cells()),
        incoming_(packed_cells()) {
    for (std::size_t i = 0; i < source_.cells.size(); ++i)
      source_.cells[i] = value(own_.first * edge_ * edge_ + i);
    for (int rank = 0; rank < ranks_; ++rank) {
      const std::size_t count = rank == fixture.rank ? 0 : own_.planes * slab(rank).planes * edge_;
      counts_.push_back(static_cast<int>(count));
      starts_.push_back(rank * static_cast<int>(block_));
    }
  }

  [[nodiscard]] std::string skip_reason(Variant variant) const override {
    const bool is_absent = variant == Variant::one_sided || variant == Variant::lower_bound;
    return is_absent ? "permute compares with all-to-alls alone; see transpose" : "";
  }

  [[nodiscard]] double units_per_repeat() const override { return steps_per_repeat; }

  /// Returns the time of the slowest rank.
  Seconds run(Variant variant, std::size_t repeats) override {
    const std::span<Cell> result = variant == Variant::transom ? buffer_.span() : array_.cells;
    std::ranges::fill(result, Cell());
    fixture_.barrier();
    const Seconds time = timed(repeats * steps_per_repeat, [&] {
      const auto source = source_.cells.subspan(Payload::start(++steps_), cells_);
      variant == Variant::transom ? with_transom(source) : with_mpi(source, variant);
    });
    const Seconds slowest(fixture_.allreduce_max(time.count()));
    Payload::expect(is_permuted(result));
    return slowest;
  }

 private:
  static constexpr std::size_t steps_per_repeat = 2;

  struct Slab {
    std::size_t first;
    std::size_t planes;
  };

  /// Cells in private memory, which start at a page boundary.
  struct AlignedCells {
    explicit AlignedCells(std::size_t count)
        : storage(count + page / sizeof(Cell)),
          cells(
              detail::to_pointer<Cell>(detail::align_up(detail::address_of(storage.data()), page)),
              count) {}

    static constexpr std::size_t page = 4096;
    std::vector<Cell> storage;
    std::span<Cell> cells;
  };

  [[nodiscard]] static Cell value(std::size_t index) {
    return {static_cast<double>(index + 1), -static_cast<double>(index + 1)};
  }

  /// No slab is thicker than the last.
  [[nodiscard]] Slab slab(int rank) const {
    const auto first = [&](int of) {
      return edge_ * static_cast<std::size_t>(of) / static_cast<std::size_t>(ranks_);
    };
    return {first(rank), first(rank + 1) - first(rank)};
  }

  [[nodiscard]] std::size_t packed_cells() const {
    const bool has_baselines = fixture_.skip_reason(Variant::two_sided).empty();
    return has_baselines ? block_ * static_cast<std::size_t>(ranks_) : 0;
  }

  void with_transom(std::span<const Cell> source) {
    fixture_.dma.fence();
    for (int distance = 1; distance <= ranks_; ++distance) {
      const int rank = (fixture_.rank + distance) % ranks_;
      const Slab theirs = slab(rank);
      fixture_.dma.put(buffer_.on(rank)
                           .shape(theirs.planes, edge_, edge_)
                           .box({0, 0, own_.first}, {theirs.planes, edge_, own_.planes}),
                       view(source)
                           .shape(own_.planes, edge_, edge_)
                           .box({0, theirs.first, 0}, {own_.planes, theirs.planes, edge_})
                           .permute({1, 2, 0}));
    }
    fixture_.dma.fence();
  }

  /// The extra baseline passes every block through `MPI_Alltoall`. The other saves two copies of
  /// this rank's own block, which it permutes straight into the result.
  void with_mpi(std::span<const Cell> source, Variant variant) {
    const bool packs_own = variant == Variant::extra;
    Cell* const out = outgoing_.cells.data();
    Cell* const in = incoming_.cells.data();
    const auto start = [&](int rank) { return static_cast<std::size_t>(rank) * block_; };
    for (int rank = 0; rank < ranks_; ++rank) {
      if (packs_own || rank != fixture_.rank) pack(out + start(rank), own_.planes, source, rank);
    }
    MPI_Datatype type = MPI_C_DOUBLE_COMPLEX;
    if (packs_own) {
      const auto count = static_cast<int>(block_);
      MPI_Alltoall(out, count, type, in, count, type, fixture_.comm);
    } else {
      MPI_Alltoallv(out, counts_.data(), starts_.data(), type, in, counts_.data(), starts_.data(),
                    type, fixture_.comm);
      pack(array_.cells.data() + own_.first, edge_, source, fixture_.rank);
    }
    for (int rank = 0; rank < ranks_; ++rank) {
      if (packs_own || rank != fixture_.rank) unpack(in + start(rank), slab(rank));
    }
  }

  /// Writes the block for `rank` as rows along x, which are `pitch` cells apart. A tile has few
  /// planes, because they may all fall into one set of the cache.
  void pack(Cell* to, std::size_t pitch, std::span<const Cell> source, int rank) const {
    constexpr std::size_t tile_rows = 64;
    constexpr std::size_t tile_planes = 8;
    const std::size_t plane = edge_ * edge_;
    const std::size_t planes = own_.planes;
    const std::size_t first = slab(rank).first * edge_;
    const std::size_t rows = slab(rank).planes * edge_;
    for (std::size_t row0 = 0; row0 < rows; row0 += tile_rows) {
      const std::size_t row_end = std::min(row0 + tile_rows, rows);
      for (std::size_t x0 = 0; x0 < planes; x0 += tile_planes) {
        const std::size_t x_end = std::min(x0 + tile_planes, planes);
        for (std::size_t row = row0; row < row_end; ++row) {
          for (std::size_t x = x0; x < x_end; ++x)
            to[row * pitch + x] = source[x * plane + first + row];
        }
      }
    }
  }

  void unpack(const Cell* from, Slab theirs) const {
    Cell* const to = array_.cells.data();
    for (std::size_t row = 0; row < own_.planes * edge_; ++row)
      std::copy_n(from + row * theirs.planes, theirs.planes, to + row * edge_ + theirs.first);
  }

  [[nodiscard]] bool is_permuted(std::span<const Cell> result) const {
    const std::size_t first = own_.first * edge_ + Payload::start(steps_);
    for (std::size_t row = 0; row < own_.planes * edge_; ++row) {
      for (std::size_t x = 0; x < edge_; ++x) {
        if (result[row * edge_ + x] != value(x * edge_ * edge_ + first + row)) return false;
      }
    }
    return true;
  }

  int ranks_;
  std::size_t edge_;
  Slab own_;
  std::size_t cells_;
  std::size_t block_;  // The cells of the largest block that one rank sends to another.
  AlignedCells source_;
  AlignedCells array_;  // The baselines' result, and the array that is exposed.
  SharedBuffer<Cell> buffer_;
  AlignedCells outgoing_;
  AlignedCells incoming_;
  std::vector<int> counts_;
  std::vector<int> starts_;
  std::size_t steps_ = 0;
};

}  // namespace

Pattern permute_pattern() {
  return {.name = "permute",
          .description = "a cube of complex cells, put permuted between fences; 13.5 MiB is 96^3",
          .sizes = {{Permute::bytes_of(96)}},
          .all_ranks = true,
          .extra = "Alltoall",
          .set_up = Permute::set_up<Permute::Into::buffer>};
}

Pattern permute_exposed_pattern() {
  Pattern pattern = permute_pattern();
  pattern.name = "permute-exposed";
  pattern.description = "a cube of complex cells, put permuted into an exposed array";
  pattern.set_up = Permute::set_up<Permute::Into::exposed_array>;
  return pattern;
}

}  // namespace transom::bench
