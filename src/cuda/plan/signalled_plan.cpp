// A plan whose first kernel writes into the inboxes of direct neighbours. A signalled put carries
// the message to each staged one.
#include "core/util/text.hpp"
#include "cuda/plan/stream_plan.hpp"
#include "mpi/comm/collectives.hpp"

#include <transom/dma/detail/operands.hpp>

#include <cstring>

namespace transom::detail::plan {
namespace {

/// Two inboxes take turns, as a rank's stream can be only one round ahead of a neighbour's.
///
/// In the first run with a new buffer no rank knows where to write, and asking would make `finish`
/// wait for the neighbours' `finish`. So that run goes through the host, with the buffer's location
/// in front of the cells. If it is captured, the location is enough: the routes are set in
/// `finish`, before any replay.
class SignalledPlan final : public StreamPlan {
 public:
  SignalledPlan(const gpu::StreamEngineImpl& model, Pattern pattern, const HaloOptions& options)
      : StreamPlan(model, std::move(pattern), options, 2) {
    const auto signals = Access::make<Signals>(engine_.area()->signals(
        area_, allreduce_max(team(), MinMax(peers_.size())).most(), Signalling::events));
    std::vector<Address> own;
    for (const Peer& peer : peers_) own.push_back({peer.first, rows_in(inward), own.size()});
    const std::vector<Address> theirs = exchange_with_peers(team(), peers_, own);
    for (std::size_t i = 0; i < own.size(); ++i) {
      targets_.push_back({theirs[i], signals[theirs[i].signal], signals[i]});
      engine_.signal_on(run_name(), targets_[i].own, area_->rank).has_one_waiter = true;
    }
    all_or_none(team(), [this] { route_to_neighbours(); });
  }

  SignalledPlan(const SignalledPlan&) = delete;
  SignalledPlan& operator=(const SignalledPlan&) = delete;

  /// A neighbour's kernel must not wait in vain. But a graph can run on without the plan.
  ~SignalledPlan() override {
    if (!engine_.area()->open || has_been_captured()) return;
    try {
      if (!is_by_words() || context().env.errors.has_failed()) return;
      engine_.after_requests([this](gpu::StreamContext& stream) { words().close(stream); });
    } catch (const std::exception& error) {
      warn(error.what());
    }
  }

 private:
  /// Where a neighbour's messages arrive.
  struct Address {
    std::array<std::size_t, 2> first_row;  // by Role
    std::size_t all_rows;
    std::size_t signal;
  };

  struct Neighbour {
    Address address;
    Signal theirs;
    Signal own;
  };

  using Location = DeviceBuffers::Location;

  [[nodiscard]] gpu::MessageRoute first_route(std::size_t peer) const override {
    return route_to_outbox(peer);
  }

  void route_to_neighbours() {
    set_routes([this](std::size_t i) {
      const Address& to = targets_[i].address;
      const auto base = buffers_.base_on(peers_[i].rank);
      return base ? route_to_inboxes(*base, to.all_rows, to.first_row) : route_to_outbox(i);
    });
  }

  /// By words, the kernels compare the fields, and the hosts need not meet.
  [[nodiscard]] bool has_headers() const { return is_captured() || !is_by_words(); }

  void signal_direct_neighbours() override {
    if (has_grown() || is_by_words()) return;
    for (std::size_t i = 0; i < peers_.size(); ++i) {
      const int rank = peers_[i].rank;
      if (rank == area_->rank || !buffers_.base_on(rank)) continue;
      engine_.channel().signal(engine_.signal_on(run_name(), targets_[i].theirs, rank), rank);
    }
  }

  void send_messages() override {
    ++round_;
    if (has_grown()) return send_by_host();
    if (has_headers()) send_headers();
    for (std::size_t i = 0; i < peers_.size(); ++i) {
      if (!buffers_.base_on(peers_[i].rank)) stage(peers_[i], targets_[i]);
    }
  }

  void stage(const Peer& peer, const Neighbour& target) {
    const View<std::byte> cells = part_of(outbox(), peer, outward);
    const View<std::byte> theirs = inbox_on(peer.rank, target.address.all_rows, round_ % 2);
    const std::size_t first = target.address.first_row[fields_.role(inward)];
    engine_.submit(make_transfer({run_name()}, theirs.slice(first * row_bytes(), cells.size()),
                                 cells, &target.theirs));
  }

  void receive_messages() override {
    if (has_grown() || has_headers()) receive_on_host();
    if (has_grown()) return receive_by_host();
    if (is_by_words()) return;
    for (std::size_t i = 0; i < peers_.size(); ++i) {
      if (peers_[i].rank != area_->rank) engine_.wait(targets_[i].own, 1, gpu::Count::further);
    }
  }

  /// The bytes of a box that go through the host.
  [[nodiscard]] std::size_t bytes_by_host(std::size_t cells) const noexcept {
    return is_captured() ? 0 : cells * row_bytes();
  }

  [[nodiscard]] std::size_t bytes_by_host(Direction direction) const noexcept {
    return bytes_by_host(total_cells(peers_, fields_.role(direction)));
  }

  [[nodiscard]] std::span<std::byte> on_host(const Peer& peer, Direction direction) {
    const Role role = fields_.role(direction);
    return std::span(on_host_).subspan(bytes_by_host(peer.first[role]),
                                       bytes_by_host(peer.cells[role]));
  }

  void send_by_host() {
    on_host_.resize(std::max(bytes_by_host(outward), bytes_by_host(inward)));
    Location own;
    engine_.enqueue(run_name(), {}, [&](gpu::StreamContext& stream) {
      own = buffers_.location();
      if (is_captured()) return;
      stream.synchronize();
      round_ = words().read_begun(stream);  // as the host has not counted a graph's replays
      stream.copy_aside(address_of(on_host_.data()), address_of(outbox().data()),
                        bytes_by_host(outward), source);
    });
    for (std::size_t i = 0; i < peers_.size(); ++i) {
      for (const Direction direction : {outward, inward})
        sizes_[i][direction] = sizeof own + on_host(peers_[i], direction).size();
    }
    listen();
    const std::span<std::byte* const> messages = neighbours_.messages(outward);
    for (std::size_t i = 0; i < messages.size(); ++i) {
      std::memcpy(messages[i], &own, sizeof own);
      std::ranges::copy(on_host(peers_[i], outward), messages[i] + sizeof own);
    }
    neighbours_.send();
  }

  void receive_by_host() {
    engine_.enqueue(run_name(), {}, [this](gpu::StreamContext& stream) {
      const std::span<std::byte* const> messages = neighbours_.messages(inward);
      for (std::size_t i = 0; i < messages.size(); ++i) {
        Location theirs;
        std::memcpy(&theirs, messages[i], sizeof theirs);
        buffers_.connect(peers_[i].rank, theirs);
        const std::span<std::byte> cells = on_host(peers_[i], inward);
        std::copy_n(messages[i] + sizeof theirs, cells.size(), cells.data());
      }
      neighbours_.release();
      stream.copy_aside(address_of(inbox(round_ % 2).data()), address_of(on_host_.data()),
                        bytes_by_host(inward), destination);
    });
    on_host_ = std::vector<std::byte>();
    route_to_neighbours();
  }

  std::vector<Neighbour> targets_;
  std::vector<std::byte> on_host_;
  std::uint64_t round_ = 0;  // the device's count, unless graphs have run since the buffer grew
};

}  // namespace

std::unique_ptr<PlanImpl> make_signalled_plan(const gpu::StreamEngineImpl& model, Pattern pattern,
                                              const HaloOptions& options) {
  return std::make_unique<SignalledPlan>(model, std::move(pattern), options);
}

}  // namespace transom::detail::plan
