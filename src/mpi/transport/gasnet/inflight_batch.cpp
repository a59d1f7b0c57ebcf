#include "mpi/transport/gasnet/inflight_batch.hpp"

#include "mpi/transport/gasnet/segment.hpp"

#include <algorithm>
#include <cstddef>

namespace transom::detail::gasnet {
namespace {

using wire::Kind;

bool needs_processor(Kind kind) {
  return kind == Kind::accumulate || kind == Kind::update || kind == Kind::signal;
}

bool are_complete(std::vector<Event>& events) {
  while (!events.empty() && conduit::test(events.back())) events.pop_back();
  return events.empty();
}

}  // namespace

InflightBatch::InflightBatch(Batch&& sent, int rank, const WindowPool& pool)
    : batch(std::move(sent)),
      rank_(rank),
      pool_(pool),
      writes_here_(batch.reply_bytes > 0),
      is_reply_due_(writes_here_) {
  if (is_reply_due_) reply_.extend(batch.reply_bytes);  // so that it never moves
  reply_.truncate(0);
  start_all();
  batch.remote_buffers.clear();  // the area settles before it reuses a block
}

/// Then the data and its signal need no round trip between them.
bool InflightBatch::fits_one_am() const {
  if (!batch.has_signal || batch.records().size() > conduit::largest_am()) return false;
  wire::Command command;
  for (wire::Reader reader(batch.records()); !reader.at_end() && reader.read(command);) {
    if (command.record.kind != Kind::put && !needs_processor(command.record.kind)) return false;
  }
  return true;
}

void InflightBatch::start_all() {
  const bool is_one_am = fits_one_am();
  std::span<const std::byte> payload;
  wire::Command command;
  for (wire::Reader reader(batch.records()); !reader.at_end();) {
    const std::span<std::byte> rest = batch.message.span().last(reader.bytes_left());
    if (!reader.read(command)) break;
    const wire::Record& record = command.record;
    const std::span<std::byte> encoded = rest.first(rest.size() - reader.bytes_left());
    if (record.kind == Kind::scatter) {
      scatter(command);
      continue;
    }
    const std::optional<Address> base = locate(record.window, record.offset, command.reach);
    if (record.kind >= Kind::rendezvous_put) ++next_rendezvous_;
    if (!base) continue;
    if (!is_one_am && !needs_processor(record.kind)) {
      start(command, *base);
      continue;
    }

    const std::uint64_t address = base->address + record.offset;
    std::memcpy(encoded.data() + offsetof(wire::Record, offset), &address, sizeof address);
    const bool joins = payload.data() + payload.size() == encoded.data() &&
                       payload.size() + encoded.size() <= conduit::largest_am() &&
                       (is_one_am || record.kind != Kind::signal);
    if (!joins) post(std::exchange(payload, encoded.first(0)));
    payload = {payload.data(), payload.size() + encoded.size()};
    if (record.kind == Kind::signal) withheld_ = std::exchange(payload, {});
  }
  post(payload);
}

void InflightBatch::start(const wire::Command& command, const Address& base) {
  const wire::Record& record = command.record;
  const Address remote = base + record.offset;
  if (record.kind >= Kind::rendezvous_put) {
    const Batch::Rendezvous& rendezvous = batch.rendezvous_list.at(next_rendezvous_ - 1);
    writes_here_ = writes_here_ || rendezvous.incoming;
    return rendezvous.incoming ? others_.push_back(conduit::get(rendezvous.memory, remote))
                               : sources_.push_back(conduit::put(remote, rendezvous.memory));
  }
  const bool is_get = record.kind == Kind::get;
  std::byte* const room = is_get ? reply_.extend(record.bytes) : nullptr;
  if (record.dimensions != 0) {
    const CopyPlan plan = command.plan(base.address, is_get ? room : command.data);
    return others_.push_back(
        conduit::copy_strided(remote.process, plan, is_get ? source : destination));
  }
  others_.push_back(is_get ? conduit::get({room, record.bytes}, remote)
                           : conduit::put(remote, {command.data, record.bytes}));
}

void InflightBatch::scatter(const wire::Command& command) {
  std::vector<std::byte*>& to = lists_.emplace_back();
  std::vector<std::byte*>& from = lists_.emplace_back();
  command.for_each_scattered([&](std::size_t offset, const std::byte* data) {
    if (const auto base = locate(command.record.window, offset, command.run)) {
      to.push_back(to_pointer(base->address + offset));
      from.push_back(to_pointer(address_of(data)));
    }
  });
  if (to.empty()) return;
  others_.push_back(to.size() == 1
                        ? conduit::put({process_, address_of(to[0])}, {from[0], command.run})
                        : conduit::put_scattered(process_, to, from, command.run));
}

std::optional<Address> InflightBatch::locate(std::uint16_t window, std::size_t offset,
                                             std::size_t bytes) {
  if (window_ == nullptr || window_->id() != window) window_ = pool_.window(window);
  const Segment* const segment = window_ != nullptr ? window_->segment() : nullptr;
  const auto base = segment != nullptr
                        ? static_cast<const GasnetSegment*>(segment)->base_for(rank_, offset, bytes)
                        : std::nullopt;
  if (base) {
    process_ = base->process;
  } else {
    batch.sender->note(rank_, wire::describe_stray(window, offset, bytes));
    is_reply_due_ = false;
  }
  return base;
}

void InflightBatch::post(std::span<const std::byte> payload) {
  if (!payload.empty()) conduit::send_am(process_, payload, acks_);
}

void InflightBatch::release() { post(std::exchange(withheld_, {})); }

bool InflightBatch::is_delivered() {
  if (acks_.due != 0 || !are_complete(others_) || !are_complete(sources_)) return false;
  if (std::exchange(is_reply_due_, false)) {
    // An update is waited for, and so is the last of its batch.
    if (reply_.size() < batch.reply_bytes) reply_.append(acks_.held.load());
    batch.deliver(reply_.data(), {});
  }
  batch.local_buffers.clear();
  writes_here_ = false;
  return true;
}

bool InflightBatch::is_local_end_free() {
  if (writes_here_) return is_delivered();
  if (!std::ranges::all_of(sources_, conduit::is_source_free)) return false;
  batch.local_buffers.clear();
  return true;
}

}  // namespace transom::detail::gasnet
