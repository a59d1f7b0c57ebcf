#pragma once

#include "tool/bench/harness/payload.hpp"

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

namespace transom::bench {

/// The two-sided way to send entries to ranks that do not know how many will come: a counting sort
/// by owner, `MPI_Alltoall` of the counts, and `MPI_Alltoallv`. A rank's own entries bypass MPI.
template <class Entry>
class AllToAll {
 public:
  explicit AllToAll(const Fixture& fixture)
      : comm_(fixture.comm),
        rank_(static_cast<std::size_t>(fixture.rank)),
        out_(static_cast<std::size_t>(fixture.area.size())),
        in_(out_.counts.size()),
        next_(out_.counts.size()) {}

  /// Entry i is `entry(i, slot)` for rank `owner(i)`, where `slot` is its place in the sorted list.
  template <class Owner, class MakeEntry>
  void exchange(std::size_t count, Owner owner, MakeEntry entry) {
    std::ranges::fill(next_, 0);
    std::size_t* const next = next_.data();
    for (std::size_t i = 0; i < count; ++i) ++next[owner(i)];
    std::ranges::transform(next_, out_.counts.begin(), [](auto n) { return static_cast<int>(n); });
    out_.lay_out();
    std::ranges::copy(out_.starts, next);
    if (sorted_.size() < count) sorted_.resize(count);
    Entry* const sorted = sorted_.data();
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t slot = next[owner(i)]++;
      sorted[slot] = entry(i, slot);
    }

    own_ =
        std::span(sorted_).subspan(static_cast<std::size_t>(out_.starts[rank_]),
                                   static_cast<std::size_t>(std::exchange(out_.counts[rank_], 0)));
    MPI_Alltoall(out_.counts.data(), 1, MPI_INT, in_.counts.data(), 1, MPI_INT, comm_);
    received_count_ = in_.lay_out();
    if (received_.size() < received_count_) received_.resize(received_count_);
    move(sorted, out_, received_.data(), in_, entry_type_.get());
  }

  [[nodiscard]] std::span<const Entry> received() const {
    return {received_.data(), received_count_};
  }
  [[nodiscard]] std::span<const Entry> own() const { return own_; }
  [[nodiscard]] std::size_t first_own_slot() const {
    return static_cast<std::size_t>(out_.starts[rank_]);
  }

  /// Returns a word for each entry that was `received`, which arrives at that entry's slot.
  void reply(const Word* words, Word* by_slot) const {
    move(words, in_, by_slot, out_, MPI_UINT64_T);
  }

 private:
  struct Layout {
    explicit Layout(std::size_t ranks) : counts(ranks), starts(ranks) {}

    std::size_t lay_out() {
      std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
      return static_cast<std::size_t>(starts.back()) + static_cast<std::size_t>(counts.back());
    }

    std::vector<int> counts;
    std::vector<int> starts;
  };

  static detail::Datatype make_entry_type() {
    detail::Datatype type;
    MPI_Type_contiguous(sizeof(Entry), MPI_BYTE, type.out());
    MPI_Type_commit(type.out());
    return type;
  }

  void move(const void* from, const Layout& out, void* to, const Layout& in,
            MPI_Datatype type) const {
    MPI_Alltoallv(from, out.counts.data(), out.starts.data(), type, to, in.counts.data(),
                  in.starts.data(), type, comm_);
  }

  MPI_Comm comm_;
  std::size_t rank_;
  detail::Datatype entry_type_ = make_entry_type();
  Layout out_;
  Layout in_;
  std::vector<std::size_t> next_;
  std::vector<Entry> sorted_;
  std::vector<Entry> received_;
  std::size_t received_count_ = 0;
  std::span<const Entry> own_;
};

/// A case whose only baseline is two-sided.
class TwoSidedCase : public Case {
 public:
  using Case::Case;

  [[nodiscard]] std::string skip_reason(Variant variant) const override {
    const bool is_run = variant == Variant::transom || variant == Variant::two_sided;
    return is_run ? "" : "this pattern is compared with two-sided MPI alone";
  }

 protected:
  /// Times `step(n)` on all ranks together, where `n` counts all variants' steps.
  template <class Step>
  Seconds time_steps(std::size_t repeats, Step step) {
    fixture_.barrier();
    return timed(repeats, [&] { step(steps_++); });
  }

  /// Throws unless the ranks' words add up to 0.
  void expect_balance(Word own) const {
    Payload::expect(fixture_.dma.all_reduce(own, Op::sum) == 0);
  }

 private:
  std::size_t steps_ = 0;
};

}  // namespace transom::bench
