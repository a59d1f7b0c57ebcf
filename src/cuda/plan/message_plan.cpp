#include "cuda/plan/stream_plan.hpp"
#include "mpi/comm/collectives.hpp"

namespace transom::detail::plan {
namespace {

/// Exchanges through a StreamTransport, entirely in `finish`: the stream can do nothing else during
/// the transfer, and only then do the headers show that the neighbours are in the same exchange.
class MessagePlan final : public StreamPlan {
 public:
  MessagePlan(const gpu::StreamEngineImpl& model, Pattern pattern, const HaloOptions& options,
              gpu::StreamTransport& transport)
      : StreamPlan(model, std::move(pattern), options, 1), transport_(transport) {
    messages_.sends.reserve(peers_.size());
    messages_.receives.reserve(peers_.size());
    all_or_none(team(), [this] { set_routes([this](std::size_t i) { return first_route(i); }); });
  }

 private:
  [[nodiscard]] gpu::MessageRoute first_route(std::size_t peer) const override {
    if (peers_[peer].rank != area_->rank) return route_to_outbox(peer);
    return route_to_inboxes(address_of(inbox(0).data()), rows_in(inward), peers_[peer].first);
  }

  void send_messages() override {
    messages_.clear();
    for (const Peer& peer : peers_) {
      const View<std::byte> sent = part_of(outbox(), peer, outward);
      const View<std::byte> received = part_of(inbox(0), peer, inward);
      if (peer.rank == area_->rank) continue;
      if (sent.size() != 0) messages_.sends.push_back({peer.rank, {sent.data(), sent.size()}});
      if (received.size() != 0) {
        messages_.receives.push_back({peer.rank, {received.data(), received.size()}});
      }
    }
  }

  void receive_messages() override {
    transport_.run_exclusively(run_name(), [this] {
      exchange_headers();
      engine_.enqueue(run_name(), {}, [this](gpu::StreamContext& stream) {
        transport_.exchange(stream, messages_);
      });
    });
  }

  /// Neighbours that got the header will enqueue the exchange. Only failing the area releases them.
  void exchange_headers() {
    try {
      send_headers();
      receive_on_host();
    } catch (const std::exception& error) {
      gpu::DeviceEnv& env = context().env;
      env.errors.fail_here(error.what());
      env.team.progress();
      throw;
    }
  }

  gpu::StreamTransport& transport_;
  gpu::StreamTransport::Messages messages_;
};

}  // namespace

std::unique_ptr<PlanImpl> make_message_plan(const gpu::StreamEngineImpl& model, Pattern pattern,
                                            const HaloOptions& options,
                                            gpu::StreamTransport& transport) {
  return std::make_unique<MessagePlan>(model, std::move(pattern), options, transport);
}

}  // namespace transom::detail::plan
