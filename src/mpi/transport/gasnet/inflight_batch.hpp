#pragma once

#include "mpi/transport/batch/flow_control.hpp"
#include "mpi/transport/batch/interpreter.hpp"
#include "mpi/transport/gasnet/conduit.hpp"
#include "mpi/window/window_pool.hpp"

#include <list>
#include <optional>
#include <vector>

namespace transom::detail::gasnet {

/// One batch in flight to a rank, as GASNet's transfers and active messages. GASNet keeps no order
/// among those, so a signal, which ends its batch, is withheld until all before it are complete. A
/// request outside its window moves nothing, and its channel gets an error.
class InflightBatch : public SentBatch {
 public:
  /// Starts all that is not withheld.
  InflightBatch(Batch&& sent, int rank, const WindowPool& pool);

  /// Whether all that was started is complete. The first time, it delivers the gets' results.
  [[nodiscard]] bool is_delivered();
  [[nodiscard]] bool is_local_side_free();

  [[nodiscard]] bool withholds() const noexcept { return !withheld_.empty(); }
  void send_withheld() { send_am(std::exchange(withheld_, {})); }

  // As the interpreter's target.
  [[nodiscard]] bool admit(const wire::Command& command);
  [[nodiscard]] std::optional<std::uintptr_t> locate(const wire::Command& command,
                                                     std::size_t offset, std::size_t bytes);
  void put(const wire::Command& command, std::uintptr_t address, std::span<const std::byte> data);
  void get(const wire::Command& command, std::uintptr_t address, std::span<std::byte> data);
  void copy(const wire::Command& command, const CopyPlan& plan);
  void execute(const wire::Command& command, std::uintptr_t base, wire::Reply& reply);

  Batch batch;

 private:
  void forward(const wire::Command& command);
  void start_scatter();
  void send_am(std::span<const std::byte> payload);

  int rank_;
  const WindowPool& pool_;

  // While the batch is being started.
  bool is_one_am_;
  const Window* window_ = nullptr;  // of the current record
  Address base_{};                  // of that window
  std::size_t next_rendezvous_ = 0;
  std::span<const std::byte> payload_;  // records for the next active message
  std::vector<std::byte*> scatter_to_;
  std::vector<std::byte*> scatter_from_;
  std::size_t scatter_run_ = 0;
  std::vector<Event> sources_;  // of the puts that read the application's memory
  std::vector<Event> others_;
  std::list<std::vector<std::byte*>> lists_;  // which GASNet may read until a scatter is complete
  AckCounter acks_;
  std::span<const std::byte> withheld_;
  wire::Reply reply_;
  bool writes_locally_ = false;
  bool is_reply_due_ = false;
};

}  // namespace transom::detail::gasnet
