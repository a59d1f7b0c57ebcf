#include "mpi/plan/p2p_link.hpp"

#include <algorithm>
#include <bit>

namespace transom::detail::plan {
namespace {

/// A message of a few times the eager limit is sent as fragments within that limit. Small fragments
/// soon cost more than a rendezvous does.
std::size_t fragment_bytes() { return quirks::eager_bytes(); }
std::size_t most_fragments() { return fragment_bytes() == quirks::most_eager_bytes ? 16 : 5; }

/// The tag `large_tags + n` is for a piece of up to 2^n KiB.
enum LinkTag : int { close_tag, first_piece_tag, fragment_tag, large_tags };

struct Piece {
  std::size_t offset;
  std::size_t bytes;
  std::size_t room;
  int tag;
};

/// The first piece is always eager, and so is all of a message that takes only a few.
template <class Visit>
void for_each_piece(std::size_t total, Visit visit) {
  visit(Piece{0, std::min(total, fragment_bytes()), fragment_bytes(), first_piece_tag});
  const std::size_t limit =
      total <= most_fragments() * fragment_bytes() ? fragment_bytes() : largest_call;
  for (std::size_t offset = fragment_bytes(); offset < total; offset += limit) {
    const std::size_t bytes = std::min(total - offset, limit);
    if (limit == fragment_bytes()) {
      visit(Piece{offset, bytes, limit, fragment_tag});
    } else {
      const std::size_t room = std::bit_ceil(std::max(bytes, kib));
      visit(Piece{offset, bytes, room, large_tags + std::countr_zero(room / kib)});
    }
  }
}

void make_room(ByteBuffer& buffer, std::size_t bytes) {
  bytes += P2pLink::slack;
  if (bytes > buffer.capacity()) buffer = {};  // growing in place would double it
  buffer.truncate(0);
  buffer.extend(bytes);
}

}  // namespace

void P2pLink::reserve(std::size_t outgoing, std::size_t incoming) {
  make_room(outgoing_, outgoing);
  make_room(incoming_, 2 * incoming + fragment_bytes());  // only the message's pages are touched
  const std::size_t most_pieces = most_fragments() + 2;
  sends_.reserve(most_pieces);
  receives_.reserve(most_pieces);
  all_.reserve(2 * most_pieces);
  statuses_.reserve(2 * most_pieces);
}

void P2pLink::release() noexcept {
  outgoing_ = {};
  incoming_ = {};
}

void P2pLink::listen(std::size_t outgoing, std::size_t incoming) {
  reserve(outgoing, incoming);
  outgoing_bytes_ = outgoing;
  is_open_ = true;
  sends_.clear();
  receives_.clear();
  for_each_piece(incoming, [this](const Piece& piece) {
    start_receive({this->incoming() + piece.offset, piece.room}, envelope(piece.tag),
                  receives_.emplace_back(MPI_REQUEST_NULL));
  });
}

void P2pLink::send() {
  has_sent = true;
  for_each_piece(outgoing_bytes_, [this](const Piece& piece) {
    start_send({outgoing() + piece.offset, piece.bytes}, envelope(piece.tag),
               sends_.emplace_back(MPI_REQUEST_NULL));
    ++own_.pieces_sent;
  });
}

bool P2pLink::has_first_piece() { return has_arrived(receives_.front()); }

/// It tests all requests in one call, as each test costs a poll of the network.
bool P2pLink::is_complete() {
  all_.assign(receives_.begin(), receives_.end());
  all_.insert(all_.end(), sends_.begin(), sends_.end());
  statuses_.resize(all_.size());
  int done = 0;
  TRANSOM_MPI(MPI_Testall, static_cast<int>(all_.size()), all_.data(), &done, statuses_.data());
  if (done == 0) return false;
  for (MPI_Request& request : receives_) {
    if (std::exchange(request, MPI_REQUEST_NULL) != MPI_REQUEST_NULL) ++pieces_received_;
  }
  sends_.clear();
  own_.exchanges += std::exchange(is_open_, false) ? 1U : 0U;
  return true;
}

bool P2pLink::is_lost() { return has_peer_closed() && theirs_->exchanges <= own_.exchanges; }

bool P2pLink::drain() {
  if (!std::exchange(has_closed_, true)) {
    for (MPI_Request& request : receives_) {
      if (request != MPI_REQUEST_NULL) TRANSOM_MPI(MPI_Cancel, &request);
    }
    start_send(std::as_bytes(std::span(&own_, 1)), envelope(close_tag),
               sends_.emplace_back(MPI_REQUEST_NULL));
  }
  const auto is_received = [this](MPI_Request& request) { return has_arrived(request); };
  if (!std::ranges::all_of(receives_, is_received) || !has_peer_closed()) return false;
  if (pieces_received_ < theirs_->pieces_sent) {
    discard_strays();
    return false;
  }
  return std::ranges::all_of(sends_, detail::is_complete);
}

bool P2pLink::has_arrived(MPI_Request& request) {
  if (request == MPI_REQUEST_NULL) return true;
  int done = 0;
  int cancelled = 0;
  MPI_Status status{};
  TRANSOM_MPI(MPI_Test, &request, &done, &status);
  if (done == 0) return false;
  if (has_closed_) TRANSOM_MPI(MPI_Test_cancelled, &status, &cancelled);
  if (cancelled == 0) ++pieces_received_;
  return true;
}

bool P2pLink::has_peer_closed() {
  if (theirs_) return true;
  if (auto matched = match(envelope(close_tag))) {
    matched->receive(std::span(&theirs_.emplace(CloseCounts{}), 1));
  }
  return theirs_.has_value();
}

/// Receives the pieces that no exchange took. They could match on a later communicator that gets
/// the same context.
void P2pLink::discard_strays() {
  for (int tag = first_piece_tag; tag < tags; ++tag) {
    auto stray = match(envelope(tag));
    if (!stray) continue;
    stray->start_receive(strays_.emplace_back().extend(stray->bytes),
                         receives_.emplace_back(MPI_REQUEST_NULL));
  }
}

}  // namespace transom::detail::plan
