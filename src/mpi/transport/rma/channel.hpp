#pragma once

#include "mpi/transport/batch/aggregating_channel.hpp"
#include "mpi/transport/rma/pending_ops.hpp"
#include "mpi/transport/rma/transport.hpp"

#include <memory>
#include <unordered_map>

namespace transom::detail::rma {

/// Long runs go to MPI at once. A batch waits to see how it is completed: at a fence its target is
/// bound to serve, so it travels as one message, and otherwise it becomes one-sided calls.
class Channel final : public BatchingChannel {
 public:
  explicit Channel(std::shared_ptr<Transport> transport);
  ~Channel() override;

  std::uint64_t update(const Remote& remote, std::uintptr_t element, const Update& how) override;
  void notify(const Remote& remote, std::uintptr_t counter) override;
  Ticket put_small_and_notify(const Remote& remote, std::uintptr_t address,
                              std::span<const std::byte> data, const Remote& signal,
                              std::uintptr_t counter) override;
  bool test(int rank, Ticket ticket) override;
  void wait(int rank, Ticket ticket) override;
  void wait_source(int rank, Ticket ticket) override;
  void flush(int rank) override;
  void flush() override;
  void flush_for_fence() override;
  void retire() override;
  [[nodiscard]] bool is_idle() const override { return !has_open_batches() && flights_.empty(); }

 private:
  std::uint64_t move_in_place(const Transfer& transfer, const Chunk& chunk) override;
  void dispatch(int rank, Batch&& batch) override;
  Flight& flight_to(int rank, std::uint64_t batch_id);
  [[nodiscard]] Flight* start(int rank, Ticket ticket);
  void raise(const Remote& signal, std::uintptr_t counter);
  void land(int rank);
  void land_all();

  std::shared_ptr<Transport> transport_;
  std::unordered_map<int, Flight> flights_;
  std::size_t weight_ = 0;  // of what has been issued since there was no flight
};

}  // namespace transom::detail::rma
