#include "mpi/comm/ordered_messages.hpp"

#include <algorithm>
#include <cstring>

namespace transom::detail {

std::uint64_t OrderedMessages::send(int rank, ByteBuffer message) {
  const Frame frame{++counts_.find_or_add(rank).sent, message.size()};
  std::memcpy(message.data(), &frame, sizeof frame);
  const bool is_large = frame.bytes > ReceiveRing::slot_bytes;
  if (is_large) {
    ByteBuffer notice;
    notice.append(frame);
    sends_.send(std::move(notice), {comm_, rank, tags_.ring});
  }
  sends_.send(std::move(message), {comm_, rank, is_large ? tags_.large : tags_.ring});
  if (!sends_.has_spare()) sends_.reap();
  return frame.sequence;
}

bool OrderedMessages::progress(unsigned polls) {
  sends_.reap();
  std::optional<ReceiveRing::Message> arrived;
  for (; !arrived && polls > 0; --polls) arrived = ring_.poll();
  if (arrived) accept(*arrived);
  backlogs_.erase_if([this](int rank, Backlog& backlog) { return deliver_backlog(rank, backlog); });
  return arrived.has_value();
}

void OrderedMessages::accept(const ReceiveRing::Message& arrived) {
  const auto& [rank, bytes] = arrived;
  Frame frame{};
  std::memcpy(&frame, bytes.data(), sizeof frame);
  const bool is_whole = frame.bytes == bytes.size();
  std::uint64_t& delivered = counts_.find_or_add(rank).delivered;
  if (is_whole && frame.sequence == delivered + 1 && receiver_.deliver(rank, bytes)) {
    ++delivered;
    return;
  }
  Waiting& waiting = backlogs_.find_or_add(rank)[frame.sequence];
  waiting.bytes = frame.bytes;
  if (is_whole) std::ranges::copy(bytes, waiting.message.extend(bytes.size()));
}

/// Returns whether none is left. A large message is received only in its turn, so that it matches.
bool OrderedMessages::deliver_backlog(int rank, Backlog& backlog) {
  std::uint64_t& delivered = counts_.find_or_add(rank).delivered;
  for (; !backlog.empty() && backlog.begin()->first == delivered + 1; ++delivered) {
    auto& [bytes, message, receive] = backlog.begin()->second;
    if (message.size() == 0) {
      message = sends_.spare();
      receive.receive({message.extend(bytes), bytes}, {comm_, rank, tags_.large});
    }
    if (!receive.are_complete() || !receiver_.deliver(rank, message.span())) break;
    sends_.recycle(std::move(message));
    backlog.erase(backlog.begin());
  }
  return backlog.empty();
}

}  // namespace transom::detail
