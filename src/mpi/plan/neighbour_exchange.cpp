#include "mpi/plan/neighbour_exchange.hpp"

#include "core/util/text.hpp"
#include "mpi/area/allocate.hpp"
#include "mpi/plan/calls.hpp"
#include "mpi/runtime/node_memory.hpp"

#include <transom/error.hpp>

namespace transom::detail::halo {

NeighbourExchange::NeighbourExchange(const std::shared_ptr<AreaImpl>& area,
                                     std::span<const Peer> peers)
    : area_(*area),
      context_(area->context("a halo")),
      link_pool_(LinkPool::of(*area)),
      messages_(peers.size()) {
  for (const Peer& peer : peers) states_.push_back({peer});
  try {
    open_shm_links(area, peers);
    connect_p2p_links();
  } catch (...) {
    close();
    throw;
  }
}

void NeighbourExchange::open_shm_links(const std::shared_ptr<AreaImpl>& area,
                                       std::span<const Peer> peers) {
  const std::shared_ptr<SharedFile> file = link_pool_.file();
  const auto is_on_node = [&](const Peer& peer) { return file && context_.is_direct(peer.rank); };
  std::vector<std::size_t> own;
  std::size_t bytes = 0;
  for (const Peer& peer : peers) {
    own.push_back(bytes);
    if (is_on_node(peer)) bytes += sizeof(ShmLink::Slots);
  }
  slots_ =
      allocate(area, {calls::halo_buffers, bytes, 1, alignof(ShmLink::Slots), {.name = "halo"}});
  const std::vector<std::size_t> theirs = exchange_with_peers(context_.team, peers, own);

  const auto slots_at = [&](int rank, std::size_t offset) -> ShmLink::Slots& {
    return *to_pointer<ShmLink::Slots>(slots_->ptr(rank).address + offset);
  };
  for (std::size_t i = 0; i < peers.size(); ++i) {
    if (!is_on_node(peers[i])) continue;
    states_[i].shm.emplace(file, slots_at(peers[i].rank, theirs[i]), slots_at(area_.rank, own[i]));
  }
}

void NeighbourExchange::connect_p2p_links() {
  std::vector<int> ranks;
  for (const PeerState& state : states_) {
    if (!state.shm) ranks.push_back(state.peer.rank);
  }
  const std::vector<P2pLink*> p2p_links = link_pool_.connect(ranks);
  auto next = p2p_links.begin();
  for (PeerState& state : states_) {
    if (!state.shm) state.p2p = *next++;
  }
  has_p2p_links_ = !p2p_links.empty();
}

void NeighbourExchange::require_access() const {
  if (has_p2p_links_) context_.team.require_mpi("a halo exchange off the shared route");
}

void NeighbourExchange::reserve(const Payload& payload) {
  require_memory(payload);
  for (PeerState& state : states_) {
    if (state.shm) {
      state.shm->reserve(payload.bytes(state.peer, outward));
    } else {
      state.p2p->reserve(sizeof(Header) + payload.bytes(state.peer, outward),
                         sizeof(Header) + payload.bytes(state.peer, inward));
    }
  }
  reserved_ = payload;
}

/// The system may overcommit memory, and the job would then die in an exchange.
void NeighbourExchange::require_memory(const Payload& payload) const {
  std::size_t bytes = 0;
  for (const PeerState& state : states_) {
    bytes += payload.bytes(state.peer, outward) + payload.bytes(state.peer, inward);
  }
  if (bytes < mib) return;  // asking the system would cost more than the exchange
  if (const MemoryLimit left = memory_limit_for_window(1); bytes > left.bytes) {
    throw OutOfMemory(concat("cannot reserve ", bytes_text(bytes), " for a halo's messages of ",
                             payload.cell_bytes, " bytes a cell on host ", host_name(), ": ",
                             left.limit));
  }
}

void NeighbourExchange::release() noexcept {
  for (PeerState& state : states_) state.shm ? state.shm->release() : state.p2p->release();
  reserved_ = {};
}

void NeighbourExchange::listen(const Header& header, const Payload& payload) {
  if (payload.cell_bytes > reserved_.cell_bytes || payload.extra_bytes > reserved_.extra_bytes) {
    reserve(payload);
  }
  header_ = &header;
  for (PeerState& state : states_) {
    if (state.shm) {
      state.shm->begin();
    } else {
      state.p2p->listen(sizeof(Header) + payload.bytes(state.peer, outward),
                        sizeof(Header) + payload.bytes(state.peer, inward));
    }
  }
}

std::span<std::byte* const> NeighbourExchange::messages(Direction direction) noexcept {
  std::ranges::transform(states_, messages_.begin(), [&](const PeerState& state) {
    if (state.shm) return state.shm->cells(direction);
    return (direction == outward ? state.p2p->outgoing() : state.p2p->incoming()) + sizeof(Header);
  });
  return messages_;
}

void NeighbourExchange::send() {
  for (PeerState& state : states_) {
    if (state.shm) state.shm->send(*header_);
  }
  Doorbell::fence();
  for (PeerState& state : states_) {
    if (state.shm) state.shm->ring();
  }
  if (!has_p2p_links_) return;
  for (const PeerState& state : states_) {
    if (state.shm) continue;
    std::memcpy(state.p2p->outgoing(), header_, sizeof(Header));
    state.p2p->send();
  }
}

void NeighbourExchange::receive() {
  unsigned polls = 0;
  for (PeerState& state : states_) {
    const auto has_header = [&] { return !state.shm && state.p2p->has_first_piece(); };
    const auto is_done = [&] {
      // Test for leaving first, so as not to miss a message that was sent just before it.
      const bool has_left = ++polls % 256 == 0 && is_lost(state);
      if (state.shm ? state.shm->has_arrived() : state.p2p->is_complete()) {
        check_header(state);
        return true;
      }
      if (!has_left) return false;
      if (has_header()) check_header(state);  // a mismatch may be why the neighbour left
      throw PeerError(concat("a halo exchange cannot complete: rank ", state.peer.rank,
                             " has destroyed its halo, failed in it, or entered MPI_Finalize"));
    };
    const auto what = [&] {
      return concat("rank ", state.peer.rank, "'s cells in a halo exchange, having had those of ",
                    &state - states_.data(), " of its ", states_.size(), " neighbours");
    };
    CheckedCollectives::WaitState wait_state({Wait::peer, calls::halo_exchange});
    const auto on_yield = [&] {
      // A message of another size never completes.
      has_header() ? check_header(state) : context_.collectives.check_deadlock(wait_state, 0, what);
    };
    context_.team.wait_until(PollMode::memory, is_done, what, on_yield,
                             [&] { return state.shm ? state.shm->bell() : nullptr; });
    if (state.shm) state.shm->accept();
  }
}

bool NeighbourExchange::is_lost(const PeerState& state) const {
  if (!state.shm) return state.p2p->is_lost();
  return state.shm->has_neighbour_closed() || context_.collectives.is_leaving(state.peer.rank);
}

void NeighbourExchange::check_header(const PeerState& state) const {
  const Header& theirs =
      state.shm ? state.shm->header() : *reinterpret_cast<const Header*>(state.p2p->incoming());
  if (theirs.signature != header_->signature) throw_mismatch(state.peer.rank, theirs);
}

void NeighbourExchange::throw_mismatch(int rank, const Header& theirs) const {
  const auto text = [](const Header& one) {
    const Signature& signature = one.signature;
    return concat(signature.fields, signature.fields == 1 ? " field" : " fields", " with ",
                  signature.cell_bytes, " bytes a cell (", one.types.text(),
                  one.types.is_full() ? "...)" : ")");
  };
  throw InvalidArgument(
      concat("rank ", area_.rank, " exchanges ", text(*header_), ", but rank ", rank, " exchanges ",
             text(theirs), ". All ranks must give the same types and levels, in the same order"));
}

void NeighbourExchange::close() noexcept {
  for (PeerState& state : std::exchange(states_, {})) {
    if (!area_.open) return;
    try {
      if (state.p2p != nullptr) link_pool_.disconnect(*state.p2p);
    } catch (const std::exception& error) {
      warn(error.what());
    }
    if (state.shm) state.shm->close();
  }
}

}  // namespace transom::detail::halo
