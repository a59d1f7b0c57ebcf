#include "mpi/plan/grid_lines.hpp"
#include "tool/bench/harness/payload.hpp"
#include "tool/bench/steps/baselines.hpp"
#include "tool/bench/steps/halo_problem.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

using detail::plan::Cell;
using detail::plan::CellSet;
using detail::plan::Role;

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

/// Two boxes of the same extents. If they are the ends of the same rows, it copies both in one
/// pass.
void copy_boxes(const std::array<Box, 2>& to, const std::array<Box, 2>& from, const Cell& extent) {
  if (extent[3] > 4) {
    for (const std::size_t side : {0U, 1U}) copy_box(to[side], from[side], extent);
    return;
  }
  const std::size_t rows = extent[2];
  const std::size_t to_pitch = to[0].shape[3];
  const std::size_t from_pitch = from[0].shape[3];
  for (std::size_t i = 0; i < extent[0]; ++i) {
    for (std::size_t j = 0; j < extent[1]; ++j) {
      for (std::size_t l = 0; l < extent[3]; ++l) {
        const std::array written{to[0].row(i, j) + l, to[1].row(i, j) + l};
        const std::array read{from[0].row(i, j) + l, from[1].row(i, j) + l};
#pragma GCC unroll 4
        for (std::size_t k = 0; k < rows; ++k) {
          written[0][k * to_pitch] = read[0][k * from_pitch];
          written[1][k * to_pitch] = read[1][k * from_pitch];
        }
      }
    }
  }
}

std::size_t cells_in(const Cell& extent) { return extent[0] * extent[1] * extent[2] * extent[3]; }

class HostHalo final : public Workload {
 public:
  HostHalo(Fixture& fixture, const HaloShape& shape)
      : fixture_(fixture),
        problem_(fixture, shape, detail::plan::MemorySpace::host),
        private_(shape.in_area ? 0 : problem_.fields * problem_.cells),
        in_area_(fixture.area.allocate<Word>(shape.in_area ? problem_.fields * problem_.cells : 0)),
        data_(shape.in_area ? in_area_.span() : private_.span()) {
    layout_ = problem_.layout();
    for (const Role role : {detail::plan::root, detail::plan::leaf}) {
      by_extent_[role] = problem_.graph.sets[role];
      std::ranges::stable_sort(by_extent_[role], {}, &CellSet::extent);
    }
  }

  std::unique_ptr<Method> with_transom(Fixture& fixture) override {
    return std::make_unique<TransomMethod>(*this, fixture);
  }

  std::vector<StepVariant> extra_baselines() override {
    const std::string no_window = fixture_.is_one_node() ? fixture_.skip_reason(Variant::one_sided)
                                                         : "loads and stores do not cross nodes";
    return {
        {"by-axis", report::Family::two_sided, [this] { return std::make_unique<ByAxis>(*this); }},
        {"datatypes", report::Family::two_sided,
         [this] { return std::make_unique<ByDatatypes>(*this); }},
        {"shared-window", report::Family::one_sided,
         [this] { return std::make_unique<BySharedWindow>(*this); }, no_window}};
  }

  void prepare(Word seed) override { problem_.fill(data_, seed); }
  bool is_correct(Word seed, std::size_t /*steps*/) override {
    return problem_.has_correct_ghosts(data_, seed);
  }

  void pack(std::span<Word> send_buffer) override {
    pack([&](std::size_t peer) { return send_buffer.data() + layout_.out.starts[peer]; });
  }

  void unpack(std::span<Word> recv_buffer) override {
    unpack([&](std::size_t peer) { return recv_buffer.data() + layout_.in.starts[peer]; });
  }

 private:
  class TransomMethod final : public InPlaceMethod {
   public:
    TransomMethod(HostHalo& work, Fixture& fixture)
        : InPlaceMethod(work), halo_(work.problem_.make_halo(fixture.dma)) {
      for (std::size_t field = 0; field < work.problem_.fields; ++field) {
        fields_.emplace_back(work.data_.subspan(field * work.problem_.cells, work.problem_.cells));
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
        start[problem.graph.position(i)] = problem.grid.axes[i].below;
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
        const auto [ranks, interior, width, above, periodic] = problem.grid.axes[axis];
        const std::size_t at = problem.graph.position(axis);
        extent[at] = width;
        to[0][at] = width + interior;
        from[1][at] = interior;
        to[1][at] = 0;
        for (const int side : {-1, 1}) {
          detail::plan::Offset direction{};
          direction[axis] = side;
          peers[side > 0] =
              detail::plan::neighbour(problem.grid, work.fixture_.rank, direction).value();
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
        const auto boxes = [&](std::size_t field, const std::array<Cell, 2>& starts) {
          return std::array{work.box(field, starts[0]), work.box(field, starts[1])};
        };
        if (is_local)
          return each_field(
              [&](std::size_t f) { copy_boxes(boxes(f, to), boxes(f, from), extent); });
        std::array<MPI_Request, 4> requests{};
        for (const std::size_t side : {0U, 1U}) {
          MPI_Irecv(packed(2 + side, 0).array, count, MPI_UINT64_T, peers[1 - side], 0,
                    work.fixture_.comm, &requests[side]);
        }
        each_field([&](std::size_t f) {
          copy_boxes({packed(0, f), packed(1, f)}, boxes(f, from), extent);
        });
        for (const std::size_t side : {0U, 1U}) {
          MPI_Isend(packed(side, 0).array, count, MPI_UINT64_T, peers[side], 0, work.fixture_.comm,
                    &requests[2 + side]);
        }
        std::array<MPI_Status, 4> statuses{};
        MPI_Waitall(4, requests.data(), statuses.data());
        each_field([&](std::size_t f) {
          copy_boxes(boxes(f, to), {packed(2, f), packed(3, f)}, extent);
        });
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

  /// MPI packs. Each peer gets one message, whose datatype has a subarray for each box of each
  /// field.
  class ByDatatypes final : public InPlaceMethod {
   public:
    explicit ByDatatypes(HostHalo& work) : InPlaceMethod(work), halo_(work) {
      for (const Role role : {detail::plan::root, detail::plan::leaf}) {
        for (std::size_t peer = 0; peer < work.layout_.peers.size(); ++peer)
          types_[role].push_back(work.problem_.datatype(role, peer));
      }
      requests_.resize(2 * work.layout_.peers.size());
      statuses_.resize(requests_.size());
    }

    void start() override {
      MPI_Request* request = requests_.data();
      const auto each_peer = [&](auto call, Role role) {
        for (std::size_t peer = 0; const detail::Datatype& type : types_[role]) {
          call(halo_.data_.data(), 1, type.get(), halo_.layout_.peers[peer++], 0,
               halo_.fixture_.comm, request++);
        }
      };
      each_peer(MPI_Irecv, detail::plan::leaf);
      each_peer(MPI_Isend, detail::plan::root);
    }

    void finish() override {
      MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), statuses_.data());
      halo_.wrap_around();
    }

   private:
    HostHalo& halo_;
    std::array<std::vector<detail::Datatype>, 2> types_;  // by Role
    std::vector<MPI_Request> requests_;
    std::vector<MPI_Status> statuses_;
  };

  /// Each rank packs into its part of a shared window and sets a flag. Its peers unpack from there.
  class BySharedWindow final : public InPlaceMethod {
   public:
    explicit BySharedWindow(HostHalo& work)
        : InPlaceMethod(work), halo_(work), window_(work.fixture_, work.layout_) {}

    void start() override {
      halo_.pack([&](std::size_t peer) { return window_.outgoing(peer); });
      window_.publish();
    }

    void finish() override {
      window_.wait_for_peers();
      halo_.unpack([&](std::size_t peer) { return window_.incoming(peer); });
    }

   private:
    HostHalo& halo_;
    SharedMessages window_;
  };

  [[nodiscard]] Box box(std::size_t field, const Cell& start) const {
    return {data_.data() + field * problem_.cells, problem_.extents, start};
  }

  /// These take a function that gives the address of a peer's message.
  template <std::invocable<std::size_t> MessageOf>
  void pack(MessageOf message_of) {
    move_boxes(detail::plan::root, message_of);
  }

  template <std::invocable<std::size_t> MessageOf>
  void unpack(MessageOf message_of) {
    move_boxes(detail::plan::leaf, message_of);
    wrap_around();
  }

  void wrap_around() {
    for (std::size_t field = 0; field < problem_.fields; ++field) {
      for (const detail::plan::Wrap& wrap : problem_.graph.wraps) {
        copy_boxes({box(field, wrap.to[0]), box(field, wrap.to[1])},
                   {box(field, wrap.from[0]), box(field, wrap.from[1])}, wrap.extent);
      }
    }
  }

  template <class MessageOf>
  void move_boxes(Role role, MessageOf message_of) {
    const std::vector<CellSet>& sets = by_extent_[role];
    const bool packs = role == detail::plan::root;
    for (std::size_t field = 0; field < problem_.fields; ++field) {
      const auto side = [&](bool is_packed, const CellSet& set) {
        const std::size_t first = problem_.graph.peers[set.peer].cells[role] * field + set.first;
        return is_packed ? Box{message_of(set.peer) + first, set.extent} : box(field, set.start);
      };
      for (auto set = sets.begin(); set != sets.end(); ++set) {
        if (set + 1 == sets.end() || set[1].extent != set->extent) {
          copy_box(side(packs, *set), side(!packs, *set), set->extent);
          continue;
        }
        copy_boxes({side(packs, set[0]), side(packs, set[1])},
                   {side(!packs, set[0]), side(!packs, set[1])}, set->extent);
        ++set;
      }
    }
  }

  Fixture& fixture_;
  HaloProblem problem_;
  AlignedWords private_;
  SharedBuffer<Word> in_area_;
  std::span<Word> data_;
  std::array<std::vector<CellSet>, 2> by_extent_;  // by Role; opposite faces are adjacent
};

}  // namespace

std::unique_ptr<Workload> make_host_halo(Fixture& fixture, const HaloShape& shape) {
  return std::make_unique<HostHalo>(fixture, shape);
}

}  // namespace transom::bench
