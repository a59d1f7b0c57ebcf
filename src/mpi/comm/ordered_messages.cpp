#include "mpi/comm/ordered_messages.hpp"

#include <algorithm>
#include <cstring>

namespace transom::detail {

void OrderedMessages::announce(int rank, const Frame& frame) {
  ByteBuffer notice;
  notice.append(frame);
  sends_.send(std::move(notice), {comm_, rank, tags_.ring});
}

void OrderedMessages::add_to_backlog(int rank, const Frame& frame,
                                     std::span<const std::byte> slot) {
  Waiting& waiting = backlogs_.find_or_add(rank)[frame.sequence];
  waiting.bytes = frame.bytes;
  if (frame.bytes > slot.size()) return;
  std::ranges::copy(slot.first(frame.bytes), waiting.message.extend(frame.bytes));
}

void OrderedMessages::deliver_backlogs() {
  backlogs_.erase_if([this](int rank, Backlog& backlog) { return deliver_backlog(rank, backlog); });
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
