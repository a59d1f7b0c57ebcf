#pragma once

#include "cuda/engine/stream_engine_impl.hpp"
#include "cuda/plan/cell_mover.hpp"
#include "cuda/plan/device_buffers.hpp"
#include "cuda/transport/words/rounds.hpp"
#include "mpi/plan/plan_impl.hpp"

#include <functional>
#include <optional>

namespace transom::detail::plan {

/// A plan on a stream. One kernel gathers the cells of all fields, and writes each neighbour's
/// message where its route says: into that neighbour's inbox, or into this rank's outbox. Another
/// scatters the inbox. A subclass says what happens between the two. If the application may work
/// before it finishes the run, all that sends goes into a branch of the stream.
///
/// A message has room for as many cells of each field as the largest grid sends. The device's
/// buffer holds the inboxes, the outbox and the routes, and is replaced when a run is wider than
/// any before.
class StreamPlan : public PlanImpl {
 protected:
  /// Collective. Inboxes take turns, by the round that the device counts.
  StreamPlan(const gpu::StreamEngineImpl& model, Pattern pattern, const HaloOptions& options,
             std::size_t inboxes);

  /// These are called in turn between the two kernels. The first is part of the first's request.
  virtual void signal_direct_neighbours() {}
  virtual void send_messages() = 0;
  virtual void receive_messages() = 0;

  /// Where a peer's message goes in a buffer that no neighbour knows yet.
  [[nodiscard]] virtual gpu::MessageRoute first_route(std::size_t peer) const = 0;

  /// Gives the device the route of each peer. No queued kernel may read those of this buffer.
  void set_routes(const std::function<gpu::MessageRoute(std::size_t)>& route_of);
  [[nodiscard]] gpu::MessageRoute route_to_outbox(std::size_t peer) const;

  /// The route into the inboxes at `base`, of a rank with that many rows and that entry for this
  /// one.
  [[nodiscard]] gpu::MessageRoute route_to_inboxes(std::uintptr_t base, std::size_t rows,
                                                   const std::array<std::size_t, 2>& first) const;

  /// Whether this run is the first in a new buffer, goes into a graph, and signals by words.
  [[nodiscard]] bool has_grown() const noexcept { return has_grown_; }
  [[nodiscard]] bool is_captured() const noexcept { return is_captured_; }
  [[nodiscard]] bool is_by_words() const;

  [[nodiscard]] std::size_t row_bytes() const noexcept { return fields_.row_bytes(); }

  /// Begins an exchange of messages on the host. Each has a Header, and the bytes that `sizes_`
  /// says.
  void listen();
  void send_headers();

  /// Ends that exchange. Throws if the device area fails, as a neighbour may then never send.
  void receive_on_host();

  /// The rows that a box has room for. A halo's can take either role.
  [[nodiscard]] std::size_t rows_in(Direction direction) const noexcept;

  /// Returns inbox number `which` of a rank whose inboxes have that many rows.
  [[nodiscard]] View<std::byte> inbox_on(int rank, std::size_t rows, std::size_t which) const;
  [[nodiscard]] View<std::byte> inbox(std::size_t which) const;
  [[nodiscard]] View<std::byte> outbox() const;
  [[nodiscard]] View<std::byte> part_of(const View<std::byte>& box, const Peer& peer,
                                        Direction direction) const;

  /// The words of the plan's rounds, which have no neighbours unless all ranks can spin for theirs.
  [[nodiscard]] const gpu::RoundWords& words() const { return words_.value(); }
  [[nodiscard]] bool has_been_captured() const noexcept { return has_been_captured_; }
  [[nodiscard]] gpu::DeviceContext& context() const { return engine_.area()->context(run_name()); }

  const std::size_t inboxes_;
  std::size_t cell_capacity_;  // in bytes for each cell
  gpu::StreamEngineImpl engine_;
  DeviceBuffers buffers_;

 private:
  void check_access() override;
  void send(Finish finish) override;
  void receive() override;

  void set_up_words();
  void check_capturable() const;
  void grow();
  void pack();
  void enqueue(Direction direction, const std::function<void(gpu::StreamContext&)>& kernels);
  [[nodiscard]] gpu::Neighbours neighbours_to_signal() const;

  [[nodiscard]] std::size_t box_bytes(std::size_t rows) const noexcept;
  [[nodiscard]] std::size_t routes_offset() const noexcept;
  [[nodiscard]] std::size_t buffer_bytes() const noexcept;

  CellMover mover_;
  std::shared_ptr<gpu::DeviceAllocation> word_memory_;
  std::optional<gpu::RoundWords> words_;
  std::optional<int> staging_rank_;  // one that cannot signal all its neighbours by words
  Header header_;
  bool is_started_ = false;
  bool has_grown_ = false;
  bool is_captured_ = false;
  bool has_been_captured_ = false;
};

/// Collective.
[[nodiscard]] std::unique_ptr<PlanImpl> make_signalled_plan(const gpu::StreamEngineImpl& model,
                                                            Pattern pattern,
                                                            const HaloOptions& options);
[[nodiscard]] std::unique_ptr<PlanImpl> make_message_plan(const gpu::StreamEngineImpl& model,
                                                          Pattern pattern,
                                                          const HaloOptions& options,
                                                          gpu::StreamTransport& transport);

}  // namespace transom::detail::plan
