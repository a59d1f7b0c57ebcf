#pragma once

#include "core/util/shards.hpp"
#include "mpi/comm/team.hpp"
#include "mpi/transport/batch/flow_control.hpp"

#include <transom/export.hpp>

#include <cstdint>
#include <mutex>
#include <string>

namespace transom::detail {

/// Sends an area's batches as active messages. Any thread that may enter MPI may call it.
class TRANSOM_EXPORT AmTransport {
 public:
  /// How far a batch has come.
  enum class Stage : std::uint8_t { local_side_free, complete };

  /// `bytes` is about how large it will get.
  [[nodiscard]] virtual Batch new_batch(std::size_t bytes) = 0;

  /// Whether its batches may call handlers.
  [[nodiscard]] virtual bool has_handlers() const noexcept { return false; }

  /// `wants_ack` says that the caller is about to wait for the batch. If it returns false,
  /// `await_room` must follow.
  [[nodiscard]] virtual bool send(int rank, Batch&& batch, bool wants_ack) = 0;
  virtual void await_room(int rank);

  struct Started {
    std::uint64_t batch_id;
    bool has_room;  ///< What `send` returns.
  };

  /// Sends a batch of just that put, for the channel whose errors go to `sender`.
  [[nodiscard]] virtual Started send_signalled(int rank, const SignalledPut& put,
                                               const std::shared_ptr<RemoteErrorSlot>& sender);

  /// Whether a sent batch, and all earlier ones of the same channel, have reached that stage.
  [[nodiscard]] virtual bool has_reached(Stage stage, int rank, std::uint64_t batch_id) = 0;
  void await(Stage stage, int rank, std::uint64_t batch_id);

  /// Completes all batches that have been sent.
  void complete_all();

  /// Waits for something that needs progress on `rank`.
  template <class Done>
  void await_target(int rank, Done is_done) {
    team_.wait_until(PollMode::mpi, is_done, [&] { return describe_backlog(rank); });
  }

 protected:
  explicit AmTransport(const Team& team) noexcept : team_(team) {}
  ~AmTransport() = default;

  // These four are called under the lock.

  /// Returns the newest unfinished batch to each rank, which the caller is about to wait for.
  [[nodiscard]] virtual BatchesByRank request_acks() = 0;
  virtual void retire_complete(int rank) = 0;
  [[nodiscard]] virtual std::size_t count_unfinished(int rank) const = 0;
  [[nodiscard]] virtual Congestion congestion(int rank) const = 0;

  const Team& team_;
  SpinLock mutex_;

 private:
  [[nodiscard]] std::string describe_backlog(int rank);
};

}  // namespace transom::detail
