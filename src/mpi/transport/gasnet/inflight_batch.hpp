#pragma once

#include "mpi/transport/batch/batch.hpp"
#include "mpi/transport/gasnet/conduit.hpp"
#include "mpi/window/window_pool.hpp"

#include <list>
#include <optional>
#include <vector>

namespace transom::detail::gasnet {

/// One batch on its way to a rank, as GASNet's transfers and as parcels. GASNet keeps no order
/// among those, so a signal, which ends its batch, is withheld until all before it are complete.
/// A request that does not lie within a window moves nothing, and its sender is told.
class InflightBatch {
 public:
  /// Starts all that is not withheld.
  InflightBatch(Batch&& sent, int rank, const WindowPool& pool);
  InflightBatch(const InflightBatch&) = delete;
  InflightBatch& operator=(const InflightBatch&) = delete;
  ~InflightBatch() = default;

  /// Whether all that was started is complete. The first time, it delivers what the gets brought.
  [[nodiscard]] bool is_delivered();
  [[nodiscard]] bool is_local_end_free();

  [[nodiscard]] bool withholds() const noexcept { return !withheld_.empty(); }
  void release();

  Batch batch;

 private:
  [[nodiscard]] bool fits_one_am() const;
  void start_all();
  void start(const wire::Command& command, const Address& base);
  void scatter(const wire::Command& command);
  [[nodiscard]] std::optional<Address> locate(std::uint16_t window, std::size_t offset,
                                              std::size_t bytes);
  void post(std::span<const std::byte> payload);

  int rank_;
  const WindowPool& pool_;
  const Window* window_ = nullptr;  // of the latest request, while they are being started
  std::uint32_t process_ = 0;
  std::size_t next_rendezvous_ = 0;
  std::vector<Event> sources_;  // of the puts that read the application's memory
  std::vector<Event> others_;
  std::list<std::vector<std::byte*>> lists_;  // which GASNet may read until a scatter is complete
  AckCounter acks_;
  std::span<const std::byte> withheld_;
  ByteBuffer reply_;
  bool writes_here_ = false;
  bool is_reply_due_ = false;
};

}  // namespace transom::detail::gasnet
