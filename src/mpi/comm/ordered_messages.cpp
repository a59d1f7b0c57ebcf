#include "mpi/comm/ordered_messages.hpp"

#include <algorithm>
#include <cstring>

namespace transom::detail {

void OrderedMessages::announce(int rank, const Frame& frame) {
  ByteBuffer notice = spare(sizeof frame);
  notice.append(frame);
  sends_.send(std::move(notice), {comm_, rank, tags_.ring});
}

void OrderedMessages::add_to_backlog(int rank, const Frame& frame,
                                     std::span<const std::byte> slot) {
  Waiting& waiting = backlogs_.find_or_add(rank)[frame.sequence];
  waiting.bytes = frame.bytes;
  if (frame.bytes > slot.size()) return;
  waiting.message = spare(frame.bytes);
  std::ranges::copy(slot.first(frame.bytes), waiting.message.extend(frame.bytes));
}

void OrderedMessages::deliver_backlogs() {
  backlogs_.erase_if([this](int rank, Backlog& backlog) { return deliver_backlog(rank, backlog); });
}

/// Large messages match in the order of their receives, so none is received beyond a gap.
void OrderedMessages::receive_large(int rank, Backlog& backlog, std::uint64_t next) {
  std::size_t ahead = 0;
  for (auto& [sequence, waiting] : backlog) {
    if (sequence != next++ || ahead++ == most_received_ahead) return;
    if (waiting.message.size() != 0) continue;
    waiting.message = spare(waiting.bytes);
    waiting.receive.receive({waiting.message.extend(waiting.bytes), waiting.bytes},
                            {comm_, rank, tags_.large});
  }
}

/// Returns whether none is left.
bool OrderedMessages::deliver_backlog(int rank, Backlog& backlog) {
  std::uint64_t& delivered = counts_.find_or_add(rank).delivered;
  for (; !backlog.empty() && backlog.begin()->first == delivered + 1; ++delivered) {
    receive_large(rank, backlog, delivered + 1);
    Waiting& first = backlog.begin()->second;
    if (!first.receive.are_complete() || !receiver_.deliver(rank, first.message.span())) break;
    sends_.spares().give(std::move(first.message));
    backlog.erase(backlog.begin());
  }
  return backlog.empty();
}

}  // namespace transom::detail
