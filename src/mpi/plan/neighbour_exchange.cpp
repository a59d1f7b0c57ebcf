#include "mpi/plan/neighbour_exchange.hpp"

#include "core/util/text.hpp"
#include "mpi/area/allocate.hpp"
#include "mpi/runtime/node_memory.hpp"

#include <transom/error.hpp>

namespace transom::detail::plan {

NeighbourExchange::NeighbourExchange(const std::shared_ptr<AreaImpl>& area, const PlanKind& kind,
                                     std::span<const Peer> peers)
    : area_(*area),
      kind_(kind),
      context_(area->context(kind.run.text())),
      link_pool_(LinkPool::of(*area)),
      messages_(peers.size()) {
  for (const Peer& peer : peers) states_.push_back({peer.rank});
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
  slots_ = allocate(area,
                    {calls::plan_buffers, bytes, 1, alignof(ShmLink::Slots), {.name = kind_.noun}});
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
    if (!state.shm) ranks.push_back(state.rank);
  }
  const std::vector<P2pLink*> p2p_links = link_pool_.connect(ranks);
  auto next = p2p_links.begin();
  for (PeerState& state : states_) {
    if (!state.shm) state.p2p = *next++;
  }
  has_p2p_links_ = !p2p_links.empty();
}

void NeighbourExchange::require_access() const {
  if (!has_p2p_links_ || context_.team.may_enter_mpi()) return;
  context_.team.require_mpi(concat(kind_.run.text(), " off the shared route").c_str());
}

void NeighbourExchange::reserve(std::span<const MessageSizes> sizes, std::size_t cell_bytes) {
  require_memory(sizes, cell_bytes);
  for (std::size_t i = 0; i < states_.size(); ++i) {
    PeerState& state = states_[i];
    const MessageSizes room{std::max(sizes[i][outward], state.reserved[outward]),
                            std::max(sizes[i][inward], state.reserved[inward])};
    state.shm ? state.shm->reserve(room[outward])
              : state.p2p->reserve(sizeof(Header) + room[outward], sizeof(Header) + room[inward]);
    state.reserved = room;
  }
}

/// The system may overcommit memory, and the job would then die in an exchange.
void NeighbourExchange::require_memory(std::span<const MessageSizes> sizes,
                                       std::size_t cell_bytes) const {
  std::size_t bytes = 0;
  for (const MessageSizes& pair : sizes) bytes += pair[outward] + pair[inward];
  if (bytes < mib) return;  // asking the system would cost more than the exchange
  if (const MemoryLimit left = memory_limit_for_window(1); bytes > left.bytes) {
    throw OutOfMemory(concat("cannot reserve ", bytes_text(bytes), " for a ", kind_.noun,
                             "'s messages of ", cell_bytes, " bytes a cell on host ", host_name(),
                             ": ", left.limit));
  }
}

void NeighbourExchange::release() noexcept {
  for (PeerState& state : states_) {
    state.shm ? state.shm->release() : state.p2p->release();
    state.reserved = {};
  }
}

void NeighbourExchange::listen(const Header& header, std::span<const MessageSizes> sizes) {
  const auto fits = [](const MessageSizes& needed, const PeerState& state) {
    return needed[outward] <= state.reserved[outward] && needed[inward] <= state.reserved[inward];
  };
  if (!std::ranges::equal(sizes, states_, fits)) reserve(sizes, header.signature.cell_bytes);
  header_ = &header;
  for (std::size_t i = 0; i < states_.size(); ++i) {
    if (states_[i].shm) {
      states_[i].shm->begin();
    } else {
      states_[i].p2p->listen(sizeof(Header) + sizes[i][outward], sizeof(Header) + sizes[i][inward]);
    }
  }
}

std::span<std::byte*> NeighbourExchange::messages(Direction direction) noexcept {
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

void NeighbourExchange::receive(const std::function<void()>& check) {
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
      throw PeerError(concat(kind_.run.text(), " cannot complete: rank ", state.rank,
                             " has destroyed its ", kind_.noun,
                             ", failed in it, or entered MPI_Finalize"));
    };
    const auto what = [&] {
      return concat("rank ", state.rank, "'s cells in ", kind_.run.text(), ", having had those of ",
                    &state - states_.data(), " of its ", states_.size(), " neighbours");
    };
    CheckedCollectives::WaitState wait_state({Wait::peer, kind_.run});
    const auto on_yield = [&] {
      if (check) check();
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
  return state.shm->has_neighbour_closed() || context_.collectives.is_leaving(state.rank);
}

void NeighbourExchange::check_header(const PeerState& state) const {
  const Header& theirs =
      state.shm ? state.shm->header() : *reinterpret_cast<const Header*>(state.p2p->incoming());
  if (theirs.signature != header_->signature) throw_mismatch(state.rank, theirs);
}

void NeighbourExchange::throw_mismatch(int rank, const Header& theirs) const {
  const bool same_call = header_->signature.reduction == theirs.signature.reduction &&
                         header_->signature.is_captured == theirs.signature.is_captured;
  throw InvalidArgument(concat("in ", kind_.run.text(), ", rank ", area_.rank, " ",
                               header_->text(kind_), ", but rank ", rank, " ", theirs.text(kind_),
                               ". All ranks must ",
                               !same_call      ? "make the same call"
                               : kind_.is_halo ? "give the same types and levels, in the same order"
                                               : "give the same type and levels"));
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

}  // namespace transom::detail::plan
