#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "tool/bench/harness/payload.hpp"
#include "tool/bench/steps/baselines.hpp"
#include "tool/bench/steps/mesh_problem.hpp"
#include "tool/bench/steps/steps.hpp"

#include <algorithm>

namespace transom::bench {
namespace {

enum class MeshStep : std::uint8_t { exchange, reduce, build };

class TransomMeshPlan final : public MeshPlan {
 public:
  TransomMeshPlan(const Engine& dma, const MeshProblem& problem) : dma_(dma), problem_(problem) {}

  void build() override { halo_.emplace(dma_, problem_.mesh()); }
  void start(std::span<double> field, bool in_reverse) override {
    in_reverse ? halo_.value().start_reduce(Op::sum, field) : halo_.value().start(field);
  }
  void finish() override { halo_.value().finish(); }

 private:
  const Engine& dma_;
  const MeshProblem& problem_;
  std::optional<Halo> halo_;
};

/// One field of doubles on a MeshProblem. The values are whole numbers, so their sums are exact.
class MeshWorkload final : public Workload {
 public:
  MeshWorkload(const Fixture& fixture, std::size_t cells, MeshStep step,
               MeshProblem::Numbering numbering)
      : comm_(fixture.comm),
        problem_(fixture, cells, numbering),
        step_(step),
        words_(cells + problem_.ghosts.size()),
        field_(as_doubles(words_.span())) {
    layout_ = problem_.layout;
  }

  std::unique_ptr<Method> with_transom(Fixture& fixture) override {
    return std::make_unique<ByPlan>(*this,
                                    std::make_unique<TransomMeshPlan>(fixture.dma, problem_));
  }

  [[nodiscard]] bool has_packed_baselines() const override { return step_ != MeshStep::build; }

  std::vector<StepVariant> extra_baselines() override {
    std::vector<StepVariant> all;
    if (has_packed_baselines()) {
      all.push_back({"in-place", report::Family::two_sided,
                     [this] { return std::make_unique<GhostsInPlace>(*this); }});
    }
    all.push_back({"PETSc", report::Family::two_sided, [this] {
                     return std::make_unique<ByPlan>(*this, make_petsc_plan(comm_, problem_));
                   }});
    return all;
  }

  void prepare(Word seed) override {
    for (const std::size_t cell : problem_.shared) field_[cell] = value(own_index(cell), seed);
    for (std::size_t i = 0; i < ghosts().size(); ++i)
      ghosts()[i] = in_reverse() ? value(problem_.ghosts[i], seed) : -1;
  }

  bool is_correct(Word seed, std::size_t steps) override {
    const auto times = static_cast<double>(1 + (in_reverse() ? steps * layout_.peers.size() : 0));
    const auto is_right = [&](std::size_t cell) {
      return field_[cell] == times * value(own_index(cell), seed);
    };
    return std::ranges::all_of(problem_.shared, is_right) &&
           std::ranges::equal(ghosts(), problem_.ghosts, {}, {},
                              [&](std::int64_t index) { return value(index, seed); });
  }

  void pack(std::span<Word> send_buffer) override {
    const std::span<double> message = as_doubles(send_buffer);
    if (in_reverse()) return void(std::ranges::copy(ghosts(), message.begin()));
    for_each_shared(message, [](double cell, double& packed) { packed = cell; });
  }

  void unpack(std::span<Word> recv_buffer) override {
    const std::span<double> message = as_doubles(recv_buffer);
    if (!in_reverse()) return void(std::ranges::copy(message, ghosts().begin()));
    for_each_shared(message, [](double& cell, double packed) { cell += packed; });
  }

 private:
  /// If the step is to build the plan, the plan's one run is part of the check.
  class ByPlan final : public Method {
   public:
    ByPlan(MeshWorkload& work, std::unique_ptr<MeshPlan> plan)
        : work_(work), plan_(std::move(plan)) {
      plan_->build();
    }

    void prepare(Word seed) override { work_.prepare(seed); }
    void start() override {
      only_builds() ? plan_->build() : plan_->start(work_.field_, work_.in_reverse());
    }
    void finish() override {
      if (!only_builds()) plan_->finish();
    }

    bool is_correct(Word seed, std::size_t steps) override {
      if (only_builds()) {
        plan_->start(work_.field_, false);
        plan_->finish();
      }
      return work_.is_correct(seed, steps);
    }

   private:
    [[nodiscard]] bool only_builds() const { return work_.step_ == MeshStep::build; }

    MeshWorkload& work_;
    std::unique_ptr<MeshPlan> plan_;
  };

  /// Packs only the owned cells, as each peer's ghosts are adjacent.
  class GhostsInPlace final : public InPlaceMethod {
   public:
    explicit GhostsInPlace(MeshWorkload& work)
        : InPlaceMethod(work),
          mesh_(work),
          packed_(work.layout_.out.words, AlignedWords::for_sending),
          ghosts_(work.words_.span().data() + work.problem_.cells),
          messages_(work.comm_, work.layout_) {}

    void start() override {
      messages_.post(mesh_.in_reverse() ? packed_.span().data() : ghosts_);
      if (!mesh_.in_reverse()) mesh_.pack(packed_.span());
      messages_.send(mesh_.in_reverse() ? ghosts_ : packed_.span().data());
    }

    void finish() override {
      messages_.wait();
      if (mesh_.in_reverse()) mesh_.unpack(packed_.span());
    }

   private:
    MeshWorkload& mesh_;
    AlignedWords packed_;
    Word* ghosts_;
    MessageSet messages_;
  };

  /// Nothing but MPI touches these as words.
  static std::span<double> as_doubles(std::span<Word> words) {
    return {reinterpret_cast<double*>(words.data()), words.size()};
  }

  static double value(std::int64_t index, Word seed) {
    return static_cast<double>((hash_word(static_cast<Word>(index) + seed) >> 44U) + 1);
  }

  [[nodiscard]] bool in_reverse() const noexcept { return step_ == MeshStep::reduce; }
  [[nodiscard]] std::span<double> ghosts() const { return field_.subspan(problem_.cells); }
  [[nodiscard]] std::int64_t own_index(std::size_t cell) const {
    return problem_.index_of(problem_.rank, cell);
  }

  template <class Move>
  void for_each_shared(std::span<double> messages, Move move) const {
    const std::uint32_t* const list = problem_.shared.data();
    const std::size_t count = problem_.shared.size();
    double* const field = field_.data();
    for (std::size_t first = 0; first < messages.size(); first += count) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < count; ++i) move(field[list[i]], messages[first + i]);
    }
  }

  MPI_Comm comm_;
  MeshProblem problem_;
  MeshStep step_;
  AlignedWords words_;
  std::span<double> field_;
};

StepPattern mesh_step(StepPattern pattern, const std::vector<std::size_t>& sizes, MeshStep step,
                      MeshProblem::Numbering numbering) {
  using detail::kib;
  const auto usual =
      step == MeshStep::build ? std::vector{8192 * kib} : std::vector{512 * kib, 8192 * kib};
  for (const std::size_t bytes : sizes.empty() ? usual : sizes) {
    const std::size_t cells = bytes / sizeof(double);
    const auto label = [cells](int /*ranks*/) {
      return StepCase::Label{detail::concat(cells, " cells")};
    };
    pattern.cases.push_back({bytes, label, [=](Fixture& fixture) {
                               return std::make_unique<MeshWorkload>(fixture, cells, step,
                                                                     numbering);
                             }});
  }
  pattern.by_default = step != MeshStep::build;
  return pattern;
}

}  // namespace

std::vector<StepPattern> mesh_steps(const std::vector<std::size_t>& sizes) {
  using enum MeshProblem::Numbering;
  return {
      mesh_step({"mesh", "a random sixteenth of a mesh's doubles go to the neighbours' ghosts", {}},
                sizes, MeshStep::exchange, ranges),
      mesh_step({"mesh-reduce", "the same ghosts are added to their owners", {}}, sizes,
                MeshStep::reduce, ranges),
      mesh_step({"mesh-build", "build that halo from lists of scattered indices", {}}, sizes,
                MeshStep::build, scattered),
      mesh_step({"mesh-build-range", "build it where each rank owns one range", {}}, sizes,
                MeshStep::build, ranges)};
}

}  // namespace transom::bench
