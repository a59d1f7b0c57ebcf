#pragma once

#include "core/arithmetic.hpp"
#include "mpi/post/batch.hpp"

#include <cstdint>
#include <memory>

namespace transom::detail {

/// Takes an area's batches to their ranks. Any thread that may enter MPI may call it.
class BatchCarrier {
 public:
  /// How far a batch has come.
  enum class Stage : std::uint8_t { local_end_free, complete };

  BatchCarrier() = default;
  BatchCarrier(const BatchCarrier&) = delete;
  BatchCarrier& operator=(const BatchCarrier&) = delete;

  [[nodiscard]] virtual Batch open_batch(std::shared_ptr<Refusal> sender) = 0;

  /// With `prompt`, somebody is about to wait for it. If it returns false, `await_room` must
  /// follow.
  [[nodiscard]] virtual bool send(int rank, Batch&& batch, bool prompt) = 0;
  virtual void await_room(int rank) = 0;

  /// Whether a batch that was sent, and its sender's before it, have come that far.
  [[nodiscard]] virtual bool has_reached(Stage stage, int rank, std::uint64_t batch_id) = 0;
  virtual void await(Stage stage, int rank, std::uint64_t batch_id) = 0;

 protected:
  ~BatchCarrier() = default;

  /// Flow control: the most that may be on its way to one rank, and to all.
  static constexpr std::size_t link_limit = 2 * mib;
  static constexpr std::size_t total_limit = 16 * mib;

  /// With what the network's library may keep for each message besides its bytes.
  [[nodiscard]] static std::size_t weight_on_the_way(const Batch& batch) noexcept {
    return batch.weight() + 4 * kib * (1 + batch.bulks.size());
  }

  [[nodiscard]] static std::string describe_backlog(int rank, std::size_t batches) {
    return concat("rank ", rank, " to serve its requests, of which it has yet to answer ", batches,
                  " batches. A rank serves only in a Transom call, or by the progress thread");
  }
};

}  // namespace transom::detail
