#pragma once

#include "mpi/area/area_impl.hpp"
#include "mpi/comm/messages.hpp"
#include "mpi/plan/fields.hpp"
#include "mpi/plan/link_pool.hpp"
#include "mpi/plan/p2p_link.hpp"
#include "mpi/plan/shm_link.hpp"

#include <transom/export.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace transom::detail::plan {

/// By Direction, the bytes in a peer's two messages, without their Header.
using MessageSizes = std::array<std::size_t, 2>;

/// The messages of a plan on the host. They go through a ShmLink on the shared route, and through a
/// P2pLink on any other. Both grow to the largest message so far.
class TRANSOM_EXPORT NeighbourExchange {
 public:
  /// Collective.
  NeighbourExchange(const std::shared_ptr<AreaImpl>& area, const PlanKind& kind,
                    std::span<const Peer> peers);
  NeighbourExchange(const NeighbourExchange&) = delete;
  NeighbourExchange& operator=(const NeighbourExchange&) = delete;
  ~NeighbourExchange() { close(); }

  /// Throws InvalidState if an exchange needs a P2pLink, and this thread may not enter MPI.
  void require_access() const;

  /// Between exchanges: makes room for such messages, or throws OutOfMemory, which names
  /// `cell_bytes`.
  void reserve(std::span<const MessageSizes> sizes, std::size_t cell_bytes);

  /// Frees that room. The neighbours must do so after the same exchange.
  void release() noexcept;

  /// Begins an exchange, and makes room for it. The header must stay valid until it is over.
  void listen(const Header& header, std::span<const MessageSizes> sizes);

  /// The address of each peer's message in this round. The caller may change the pointers.
  [[nodiscard]] std::span<std::byte*> messages(Direction direction) noexcept;

  [[nodiscard]] bool shares_memory(std::size_t peer) const { return states_[peer].shm.has_value(); }

  /// A round is `send`, and then `receive`, which throws if a neighbour differs or has left. A
  /// long wait calls `check` now and then, which may throw too.
  void send();
  void receive(const std::function<void()>& check = {});

  /// Tells the neighbours that no more messages will come.
  void close() noexcept;

 private:
  /// Has exactly one of the two links.
  struct PeerState {
    int rank;
    MessageSizes reserved{};
    std::optional<ShmLink> shm{};
    P2pLink* p2p = nullptr;
  };

  void open_shm_links(const std::shared_ptr<AreaImpl>& area, std::span<const Peer> peers);
  void connect_p2p_links();
  void require_memory(std::span<const MessageSizes> sizes, std::size_t cell_bytes) const;
  [[nodiscard]] bool is_lost(const PeerState& state) const;
  void check_header(const PeerState& state) const;
  [[noreturn]] void throw_mismatch(int rank, const Header& theirs) const;

  const AreaImpl& area_;
  PlanKind kind_;
  AreaContext& context_;
  LinkPool& link_pool_;
  std::shared_ptr<Allocation> slots_;
  std::vector<PeerState> states_;
  std::vector<std::byte*> messages_;
  bool has_p2p_links_ = false;
  const Header* header_ = nullptr;  // this round's
};

/// Collective. Sends `given[i]` to peer `i`, and returns the values that the peers have sent.
template <class T>
[[nodiscard]] std::vector<T> exchange_with_peers(const Team& team, std::span<const Peer> peers,
                                                 const std::vector<T>& given) {
  std::vector<T> taken(peers.size());
  RequestSet requests;
  for (std::size_t i = 0; i < peers.size(); ++i) {
    requests.receive(std::as_writable_bytes(std::span(&taken[i], 1)),
                     {team.comm(), peers[i].rank, peer_tag});
    requests.send(std::as_bytes(std::span(&given[i], 1)), {team.comm(), peers[i].rank, peer_tag});
  }
  team.wait_to_the_end("the neighbours to build a plan", [&] { return requests.are_complete(); });
  return taken;
}

}  // namespace transom::detail::plan
