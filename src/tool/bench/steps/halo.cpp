#include "mpi/plan/grid_checks.hpp"
#include "tool/bench/harness/payload.hpp"
#include "tool/bench/steps/baselines.hpp"
#include "tool/bench/steps/halo_problem.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

using detail::halo::Cell;
using detail::halo::CellBox;
using detail::halo::Direction;

/// A box within a row-major array.
struct Box {
  Word* array;
  const Cell& shape;
  Cell start{};

  [[nodiscard]] Word* row(std::size_t i, std::size_t j) const {
    return array + (((start[0] + i) * shape[1] + start[1] + j) * shape[2] + start[2]) * shape[3] +
           start[3];
  }
};

/// Copies as a hand-written exchange would: short runs cell by cell, and rows with `memcpy`.
void copy_box(const Box& to, const Box& from, const Cell& extent) {
  const std::size_t rows = extent[2];
  const std::size_t run = extent[3];
  const std::size_t to_pitch = to.shape[3];
  const std::size_t from_pitch = from.shape[3];
  for (std::size_t i = 0; i < extent[0]; ++i) {
    for (std::size_t j = 0; j < extent[1]; ++j) {
      Word* const written = to.row(i, j);
      const Word* const read = from.row(i, j);
      if (run <= 4) {
        for (std::size_t l = 0; l < run; ++l) {
#pragma GCC unroll 4
          for (std::size_t k = 0; k < rows; ++k)
            written[k * to_pitch + l] = read[k * from_pitch + l];
        }
      } else if (run == to_pitch && run == from_pitch) {
        std::copy_n(read, rows * run, written);
      } else {
        for (std::size_t k = 0; k < rows; ++k)
          std::copy_n(read + k * from_pitch, run, written + k * to_pitch);
      }
    }
  }
}

std::size_t cells_in(const Cell& extent) { return extent[0] * extent[1] * extent[2] * extent[3]; }

class HostHalo final : public Workload {
 public:
  HostHalo(Fixture& fixture, const HaloShape& shape)
      : fixture_(fixture),
        problem_(fixture, shape, detail::halo::SelfPeerMode::wrap),
        data_(problem_.fields * problem_.cells) {
    layout_ = problem_.layout();
  }

  std::unique_ptr<Method> with_transom(Fixture& fixture) override {
    return std::make_unique<TransomMethod>(*this, fixture);
  }

  std::vector<StepVariant> extra_baselines() override {
    return {
        {"by-axis", report::Family::two_sided, [this] { return std::make_unique<ByAxis>(*this); }}};
  }

  void prepare(Word seed) override { problem_.fill(data_.span(), seed); }
  bool is_correct(Word seed, std::size_t /*steps*/) override {
    return problem_.has_correct_ghosts(data_.span(), seed);
  }

  void pack(std::span<Word> send_buffer) override {
    each_block(detail::halo::outward, send_buffer.data(),
               [](const Box& cells, const Box& packed) { copy_box(packed, cells, packed.shape); });
  }

  void unpack(std::span<Word> recv_buffer) override {
    each_block(detail::halo::inward, recv_buffer.data(),
               [](const Box& cells, const Box& packed) { copy_box(cells, packed, packed.shape); });
    for (std::size_t field = 0; field < problem_.fields; ++field) {
      for (const detail::halo::SelfCopy& wrap : problem_.graph.self_copies) {
        for (const std::size_t side : {0U, 1U})
          copy_box(box(field, wrap.to[side]), box(field, wrap.from[side]), wrap.extent);
      }
    }
  }

 private:
  class TransomMethod final : public InPlaceMethod {
   public:
    TransomMethod(HostHalo& work, Fixture& fixture)
        : InPlaceMethod(work), halo_(work.problem_.make_halo(fixture.dma)) {
      for (std::size_t field = 0; field < work.problem_.fields; ++field) {
        fields_.emplace_back(
            work.data_.span().subspan(field * work.problem_.cells, work.problem_.cells));
      }
    }

    void start() override { halo_.start(fields_); }
    void finish() override { halo_.finish(); }

   private:
    Halo halo_;
    std::vector<HaloField> fields_;
  };

  /// The textbook exchange, which handles one axis after the other and forwards the ghost cells
  /// that it has received. It needs no messages for corners, but cannot overlap with computation.
  class ByAxis final : public InPlaceMethod {
   public:
    explicit ByAxis(HostHalo& work) : InPlaceMethod(work), halo_(work) {
      const HaloProblem& problem = work.problem_;
      Cell start{};
      Cell extent{1, 1, 1, 1};
      for (std::size_t i = 0; i < problem.grid.dimensions; ++i) {
        start[problem.graph.position(i)] = problem.grid.axes[i].width;
        extent[problem.graph.position(i)] = problem.grid.axes[i].interior;
      }
      for (std::size_t i = problem.grid.dimensions; i-- > 0;) {
        const std::size_t at = problem.graph.position(i);
        sweeps_.push_back(std::make_unique<Sweep>(work, i, start, extent));
        start[at] = 0;
        extent[at] = problem.extents[at];
      }
    }

    void start() override {
      for (const auto& sweep : sweeps_) sweep->run(halo_);
    }
    void finish() override {}

   private:
    struct Sweep {
      Sweep(const HostHalo& work, std::size_t axis, const Cell& start, const Cell& across)
          : from{start, start}, to{start, start}, extent(across) {
        const HaloProblem& problem = work.problem_;
        const auto [ranks, interior, width, periodic] = problem.grid.axes[axis];
        const std::size_t at = problem.graph.position(axis);
        extent[at] = width;
        to[0][at] = width + interior;
        from[1][at] = interior;
        to[1][at] = 0;
        for (const int side : {-1, 1}) {
          detail::halo::Offset direction{};
          direction[axis] = side;
          peers[side > 0] =
              detail::halo::neighbour(problem.grid, work.fixture_.rank, direction).value();
        }
        is_local = ranks == 1;
        buffers.resize(is_local ? 0 : 4 * problem.fields * cells_in(extent));
      }

      void run(HostHalo& work) {
        const std::size_t fields = work.problem_.fields;
        const std::size_t cells = cells_in(extent);
        const auto packed = [&](std::size_t which, std::size_t field) {
          return Box{buffers.data() + (which * fields + field) * cells, extent};
        };
        const auto each_field = [&](auto copy) {
          for (std::size_t field = 0; field < fields; ++field) copy(field);
        };
        const auto count = static_cast<int>(fields * cells);
        std::array<MPI_Request, 4> requests{};
        for (const std::size_t side : {0U, 1U}) {
          if (is_local) {
            each_field([&](std::size_t f) {
              copy_box(work.box(f, to[side]), work.box(f, from[side]), extent);
            });
          } else {
            MPI_Irecv(packed(2 + side, 0).array, count, MPI_UINT64_T, peers[1 - side], 0,
                      work.fixture_.comm, &requests[side]);
          }
        }
        if (is_local) return;
        for (const std::size_t side : {0U, 1U}) {
          each_field(
              [&](std::size_t f) { copy_box(packed(side, f), work.box(f, from[side]), extent); });
          MPI_Isend(packed(side, 0).array, count, MPI_UINT64_T, peers[side], 0, work.fixture_.comm,
                    &requests[2 + side]);
        }
        std::array<MPI_Status, 4> statuses{};
        MPI_Waitall(4, requests.data(), statuses.data());
        for (const std::size_t side : {0U, 1U}) {
          each_field(
              [&](std::size_t f) { copy_box(work.box(f, to[side]), packed(2 + side, f), extent); });
        }
      }

      // These are indexed by the side that cells are sent to.
      std::array<Cell, 2> from;
      std::array<Cell, 2> to;
      std::array<int, 2> peers{};
      Cell extent;
      bool is_local;
      std::vector<Word> buffers;
    };

    HostHalo& halo_;
    std::vector<std::unique_ptr<Sweep>> sweeps_;
  };

  [[nodiscard]] Box box(std::size_t field, const Cell& start) const {
    return {data_.span().data() + field * problem_.cells, problem_.extents, start};
  }

  template <class Copy>
  void each_block(Direction direction, Word* messages, Copy copy) {
    for (std::size_t field = 0; field < problem_.fields; ++field) {
      for (const CellBox& block : problem_.graph.blocks[direction]) {
        const detail::halo::Peer& peer = problem_.graph.peers[block.peer];
        const std::size_t first =
            peer.first[direction] * problem_.fields + peer.cells[direction] * field + block.first;
        copy(box(field, block.start), Box{messages + first, block.extent});
      }
    }
  }

  Fixture& fixture_;
  HaloProblem problem_;
  AlignedWords data_;
};

}  // namespace

std::unique_ptr<Workload> make_host_halo(Fixture& fixture, const HaloShape& shape) {
  return std::make_unique<HostHalo>(fixture, shape);
}

}  // namespace transom::bench
