#pragma once

#include "mpi/sync/partial_results.hpp"

#include <transom/area/detail/doorbell.hpp>
#include <transom/export.hpp>

#include <mpi.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace transom::detail {

/// A sequence of rounds, in each of which every rank gives a few words and learns their maxima, or
/// what some Operation makes of them. All ranks get the same bits. Nothing in it blocks.
///
/// The words spread through shared memory within each node, by messages among the nodes' first
/// ranks, and back through shared memory: O(log ranks) steps in all. A round also orders memory, as
/// a barrier with release and acquire does.
class TRANSOM_EXPORT SmallAllreduce {
 public:
  using Words = std::array<std::uint64_t, 31>;

  /// What one rank shows to its node in one step.
  struct alignas(128) Slot {
    std::atomic<std::uint64_t> round;
    Words words;
  };

  /// One rank's shared memory, at first zeroed. Rounds alternate between two sets of slots, as no
  /// rank can be two rounds ahead of another.
  struct SharedState {
    static constexpr std::size_t node_steps = 6;
    std::array<std::array<Slot, node_steps>, 2> steps;
    std::array<Slot, 2> outcome;
    alignas(128) Doorbell bell;  ///< Rung whenever this rank has filled a slot.
  };

  /// The connection between nodes. `leaders` is null on all but the first rank of each node.
  struct Network {
    MPI_Comm leaders;
    int tag;
    std::size_t most_words;         ///< In any round.
    std::size_t most_combined = 0;  ///< Of those, by an Operation.
  };

  /// Another way for the first message of each round, from a leader to the next.
  class FirstStep {
   public:
    virtual void send(std::span<const std::uint64_t> words) = 0;

    /// The previous leader's words, or null while the step is not over. It does not poll MPI.
    [[nodiscard]] virtual const Words* receive() = 0;

   protected:
    ~FirstStep() = default;
  };

  /// All ranks must call it between the same two rounds.
  void set_first_step(FirstStep& first_step) noexcept { first_step_ = &first_step; }

  /// `states` are those of this node's ranks.
  SmallAllreduce(std::vector<SharedState*> states, std::size_t own,
                 const std::optional<Network>& network);

  /// The last words of a round, which are not merged by their maxima. `are_alike` says from those
  /// maxima whether the ranks that they cover have all given as many words. If not, these mean
  /// nothing.
  struct Combined {
    std::size_t words;
    Operation operation;
    bool (*are_alike)(const Words& words);
  };

  /// The round before must be over.
  void begin(std::span<const std::uint64_t> words, const Combined& combined = {}) noexcept;

  /// Returns whether the round is over.
  [[nodiscard]] bool advance();

  [[nodiscard]] bool is_over() const noexcept { return stage_ == Stage::over; }
  [[nodiscard]] std::uint64_t begun() const noexcept { return round_; }
  [[nodiscard]] const Words& outcome() const noexcept { return words_; }

  /// The bell of the rank that `advance` last waited for. Null if it waited for a message.
  [[nodiscard]] Doorbell* bell() const noexcept {
    return stage_ == Stage::network ? nullptr : &states_[awaited_]->bell;
  }

  /// The ranks of this node, by their position on it, that have not begun this round.
  [[nodiscard]] std::vector<std::size_t> absent() const;

  /// The rank among the leaders whose message is due, if one is.
  [[nodiscard]] std::optional<int> awaited_leader() const noexcept;

 private:
  enum class Stage : std::uint8_t { over, node, network, release };

  template <bool Combines>
  [[nodiscard]] bool advance_on_node() noexcept;
  [[nodiscard]] bool advance_among_leaders();
  void start_exchange();
  [[nodiscard]] bool finish_exchange();
  void publish(Slot& slot) const noexcept;
  [[nodiscard]] bool is_filled(const Slot& slot) const noexcept {
    return slot.round.load(std::memory_order_acquire) == round_;
  }
  void take_maxima(const std::uint64_t* other) noexcept;
  void absorb_from_leader(std::span<const std::uint64_t> message);
  [[nodiscard]] std::span<std::uint64_t> combined_words() noexcept {
    return std::span(words_).subspan(maxed_, combined_.words);
  }

  std::vector<SharedState*> states_;
  std::size_t own_;
  std::optional<Network> network_;
  FirstStep* first_step_ = nullptr;
  int leader_rank_ = 0;
  int leader_count_ = 0;

  // The round in progress.
  std::uint64_t round_ = 0;
  Stage stage_ = Stage::over;
  Combined combined_{};
  std::size_t maxed_ = 0;
  std::size_t word_count_ = 0;
  Words words_{};
  Words so_far_{};  // the combined words of this step's groups
  std::size_t step_ = 0;
  std::size_t stride_ = 0;   // how many ranks, or leaders, each has heard from before this step
  std::size_t group_ = 0;    // the first rank of the next such group to hear from on the node
  std::size_t awaited_ = 0;  // the position of the rank whose slot is due
  bool is_exchanging_ = false;
  std::vector<std::uint64_t> sent_;  // these three on leaders only
  PartialResults partial_;
  std::vector<std::uint64_t> received_;
  std::array<MPI_Request, 2> requests_{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
};

}  // namespace transom::detail
