#pragma once

#include "mpi/transport/batch/mpi_am_transport.hpp"
#include "mpi/transport/transport.hpp"
#include "mpi/window/claim_window.hpp"

#include <chrono>
#include <deque>
#include <memory>
#include <mutex>

namespace transom::detail::rma {

/// Sends an area's batches as messages, without depending on their target to
/// call Transom. It keeps each until the ack comes. If a wait for an ack finds the target
/// in plain MPI, or computing, it revokes the batches and carries them out by one-sided calls. That
/// rank then counts as away until it has answered, and no ack is awaited from it meanwhile.
///
/// Any thread that may enter MPI may call it.
class RevocableBatches {
 public:
  /// A channel's batches to one rank, up to an id.
  struct Range {
    int rank;
    const RemoteErrorSlot* sender;
    std::uint64_t last_id;
  };

  RevocableBatches(const TransportContext& context, const ClaimWindow& claims) noexcept
      : team_(context.team), pool_(context.pool), am_(context.am), claims_(claims) {}

  /// Takes a batch that `is_self_contained`. If it returns false or throws Timeout, the batch is
  /// left as it was.
  [[nodiscard]] bool try_send(int rank, Batch& batch, bool wants_ack);

  /// Returns the id of the batch, or nothing if flow control forbids one just now.
  [[nodiscard, gnu::always_inline]] std::optional<std::uint64_t> try_send(
      int rank, const SignalledPut& put, const std::shared_ptr<RemoteErrorSlot>& sender) {
    const std::scoped_lock lock(mutex_);
    Target& target = targets_.find_or_add(rank);
    const auto receipt = target.is_replaying ? std::nullopt : am_.send_revocable(rank, put, sender);
    if (!receipt) return std::nullopt;
    if (receipt->acked != target.acked) forget(target, receipt->acked);
    if (!target.join_newest(put, sender.get(), *receipt)) keep_alone(target, put, sender, *receipt);
    target.bytes += put.size();
    return receipt->id;
  }

  /// Whether a batch to that rank has been revoked lately, or has not been acked since it was.
  [[nodiscard]] bool is_away(int rank);

  /// Whether the caller of `test` is a wait, which would block anyway.
  enum class Caller : bool { polls, waits };

  /// Whether that caller may make one-sided calls that block, which no timeout can interrupt.
  [[nodiscard]] bool may_block(Caller caller) const {
    return caller == Caller::waits && !team_.wait_policy().may_give_up();
  }

  /// Whether those batches are complete. It blocks only to revoke them. For a caller that polls,
  /// or that has a timeout, their target must then have just answered a one-sided call.
  [[nodiscard]] bool test(const Range& batches, Caller caller);

  /// Waits for the probes, and for other threads that are revoking batches. If all batches have
  /// been acked, they are then complete.
  void quiet();

 private:
  using Clock = std::chrono::steady_clock;

  /// One batch, or copies of signalled puts of one size that were sent in a row.
  struct Kept : MpiAmTransport::Revocable {
    bool is_copy = false;      // or else its message is the one that MPI was given
    std::uint64_t joined = 0;  // the batches just before its `id` and `sequence` that it holds too

    /// How many of its batches come after a sequence number that is below its own.
    [[nodiscard]] std::uint64_t count_after(std::uint64_t earlier) const noexcept {
      return std::min(joined + 1, sequence - earlier);
    }
    [[nodiscard]] std::span<const std::byte> records() const noexcept {
      return outgoing.message.span().subspan(sizeof(wire::MessageHeader));
    }
  };

  struct Target {
    std::deque<Kept> unacked;   // which does not change during a replay
    std::size_t bytes = 0;      // of their records
    std::uint64_t acked = 0;    // the last sequence number that was
    std::uint64_t revoked = 0;  // likewise
    bool is_replaying = false;
    FlushProbe probe;
    Clock::duration probe_time{};  // how long an answer may take, to count as fresh
    std::optional<Clock::time_point> distrusted_until;

    [[nodiscard]] bool is_away() const {
      return !unacked.empty() && unacked.front().sequence <= revoked;
    }

    /// Copies a put behind the newest batches, if it continues them and they have room.
    [[nodiscard, gnu::always_inline]] bool join_newest(const SignalledPut& put,
                                                       const RemoteErrorSlot* sender,
                                                       const MpiAmTransport::Receipt& receipt) {
      if (unacked.empty()) return false;
      Kept& last = unacked.back();
      ByteBuffer& copies = last.outgoing.message;
      const bool is_next = last.id + 1 == receipt.id && last.sequence + 1 == receipt.sequence;
      if (!last.is_copy || !is_next || last.sender.get() != sender || last.sequence <= revoked ||
          last.records().size() != (last.joined + 1) * put.size() ||
          copies.size() + put.size() > copies.capacity()) {
        return false;
      }
      put.write(copies.extend(put.size()));
      ++last.id;
      ++last.sequence;
      ++last.joined;
      return true;
    }

    // The wait for the next ack, which begins at the first test.
    enum class Wait : std::uint8_t { none, for_ack, for_probe, for_ack_again } wait = Wait::none;
    Clock::time_point deadline;
  };

  [[nodiscard]] bool send_now(int rank, Batch& batch, bool wants_ack);
  void keep_alone(Target& target, const SignalledPut& put,
                  const std::shared_ptr<RemoteErrorSlot>& sender,
                  const MpiAmTransport::Receipt& receipt);
  [[nodiscard]] bool make_room(int rank);
  void forget_acked(int rank, Target& target) { forget(target, am_.backlog(rank).acked); }
  void forget(Target& target, std::uint64_t acked);
  [[nodiscard]] bool is_overdue(int rank, Target& target) const;
  [[nodiscard]] bool answers_now(int rank, Target& target) const;
  [[nodiscard]] std::uint64_t replay(int rank, const Target& target) const;

  const Team& team_;
  const WindowPool& pool_;
  MpiAmTransport& am_;
  const ClaimWindow& claims_;
  SpinLock mutex_;
  RankMap<Target> targets_;
  ByteBuffer spare_;  // for the next copies
};

}  // namespace transom::detail::rma
