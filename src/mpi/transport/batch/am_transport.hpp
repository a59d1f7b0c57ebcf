#pragma once

#include "mpi/comm/team.hpp"
#include "mpi/transport/batch/flow_control.hpp"

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace transom::detail {

/// Takes an area's batches to their ranks. Any thread that may enter MPI may call it.
class AmTransport {
 public:
  /// How far a batch has come.
  enum class Stage : std::uint8_t { local_side_free, complete };

  AmTransport(const AmTransport&) = delete;
  AmTransport& operator=(const AmTransport&) = delete;

  [[nodiscard]] virtual Batch open_batch(std::shared_ptr<RemoteErrorSlot> sender) = 0;

  /// With `prompt`, somebody is about to wait for it. If it returns false, `await_room` must
  /// follow.
  [[nodiscard]] virtual bool send(int rank, Batch&& batch, bool prompt) = 0;
  virtual void await_room(int rank);

  /// Whether a batch that was sent, and its sender's before it, have come that far.
  [[nodiscard]] virtual bool has_reached(Stage stage, int rank, std::uint64_t batch_id) = 0;
  void await(Stage stage, int rank, std::uint64_t batch_id);

  /// Completes all batches that have been sent.
  void complete_all();

 protected:
  explicit AmTransport(const Team& team) noexcept : team_(team) {}
  ~AmTransport() = default;

  /// The newest unfinished batch to each rank. Somebody is about to wait for them.
  [[nodiscard]] virtual BatchesByRank request_acks() = 0;
  [[nodiscard]] virtual std::size_t count_unfinished(int rank) = 0;

  /// Retires the complete batches to a rank first.
  [[nodiscard]] virtual Congestion congestion(int rank) = 0;

  /// Waits for something that `rank` brings about by serving.
  template <class Done>
  void await_target(int rank, Done is_done) {
    team_.wait_until(PollMode::mpi, is_done, [&] { return describe_backlog(rank); });
  }

  const Team& team_;

 private:
  [[nodiscard]] std::string describe_backlog(int rank);
};

}  // namespace transom::detail
