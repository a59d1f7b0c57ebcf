#pragma once

#include "core/util/scope_exit.hpp"
#include "mpi/sync/small_allreduce.hpp"
#include "mpi/transport/batch/mpi_am_transport.hpp"
#include "mpi/transport/transport.hpp"

#include <transom/error.hpp>

#include <array>
#include <atomic>
#include <bitset>

namespace transom::detail {

/// Carries the first message of each round from a node's leader to the next, as a call of a
/// handler.
///
/// That saves a fence a trip across the network. The handler runs only after the earlier batches,
/// so the message need not wait for their ack; the sender waits for that before its next step. If
/// the fence has just one batch to send, the call even shares that batch's message.
///
/// On two nodes the acks go the same way as the calls. A leader that expects such a batch in a
/// fence, and has none to send, therefore defers its call until the other's has come. That one
/// message is then the ack too. A wrong guess costs one trip across the network.
class RoundCarrier final : public SmallAllreduce::FirstStep {
 public:
  RoundCarrier(const Team& team, MpiAmTransport& am);

  /// Whether the round that follows can take all that `channel` has to complete.
  [[nodiscard]] bool can_carry(const Channel& channel) const;

  /// Whether a round can take a batch to `rank`. With other ranks on the node, the batch would be
  /// held up until they all arrive.
  [[nodiscard]] bool can_carry_to(int rank) const noexcept {
    return team_.node_ranks().size() == 1 && rank == next_;
  }

  /// Lets the round that `run_round` runs take `batch`, if there is one, and asks for no ack.
  template <class Round>
  void send_with(std::optional<Batch>& batch, Round run_round) {
    batch_ = &batch;
    const ScopeExit unload([this] { batch_ = nullptr; });
    run_round();
  }

  /// Completes the batches that have been sent, or leaves that to the round that `run_round` runs.
  /// That also completes the open batch of `carried`, if there is such a channel.
  template <class Round>
  void complete_with(Channel* carried, Round run_round) {
    unacked_ = am_.complete_all_but(next_);
    carried_ = carried;
    defers_ = carried == nullptr && !unacked_ && expects_batch();
    const ScopeExit unload([this] {
      carried_ = nullptr;
      defers_ = false;
    });
    try {
      run_round();
    } catch (const MpiError&) {
      throw;
    } catch (...) {
      am_.send_deferred();  // so that the other leader does not wait for a rank that has given up
      throw;
    }
  }

 private:
  struct Arrival {
    SmallAllreduce::Words words;
    bool shares_ack;  // a call in the other direction could stand in for the ack of its batch
  };

  [[nodiscard]] HandlerId add_handler(bool ends_batch);
  [[nodiscard]] bool expects_batch() const noexcept;
  void send(std::span<const std::uint64_t> words) override;
  [[nodiscard]] const SmallAllreduce::Words* receive() override;

  const Team& team_;
  MpiAmTransport& am_;
  int next_ = MPI_PROC_NULL;
  Channel* carried_ = nullptr;
  std::optional<Batch>* batch_ = nullptr;
  std::optional<std::uint64_t> unacked_;  // the last batch to `next_`
  bool has_carried_ = false;              // in this round
  bool defers_ = false;                   // the same

  /// A bit for each of the latest rounds, the newest lowest: whether the other of two leaders
  /// carried a batch and this one did not. No bit is set on both, so they never both defer.
  std::bitset<4> one_way_;

  // The previous leader is at most one round ahead.
  std::array<Arrival, 2> arrivals_{};
  std::atomic<std::uint64_t> arrived_ = 0;
  std::uint64_t taken_ = 0;
  HandlerId handler_ = add_handler(false);
  HandlerId handler_after_batch_ = add_handler(true);
};

}  // namespace transom::detail
