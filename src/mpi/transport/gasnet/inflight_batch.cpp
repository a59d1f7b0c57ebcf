#include "mpi/transport/gasnet/inflight_batch.hpp"

#include "mpi/transport/gasnet/segment.hpp"

#include <algorithm>
#include <cstddef>

namespace transom::detail::gasnet {
namespace {

using wire::Kind;

bool needs_processor(Kind kind) {
  return kind == Kind::accumulate || kind == Kind::atomic || kind == Kind::signal;
}

bool are_complete(std::vector<Event>& events) {
  while (!events.empty() && conduit::test(events.back())) events.pop_back();
  return events.empty();
}

/// If a batch fits one active message, its data and its signal need no round trip between them.
bool fits_one_am(const Batch& batch) {
  if (!batch.has_signal || batch.records().size() > conduit::largest_am()) return false;
  wire::Command command;
  for (wire::Reader reader(batch.records()); !reader.at_end() && reader.read(command);) {
    if (command.record.kind != Kind::put && !needs_processor(command.record.kind)) return false;
  }
  return true;
}

}  // namespace

InflightBatch::InflightBatch(Batch&& sent, int rank, const WindowPool& pool)
    : SentBatch(sent),
      batch(std::move(sent)),
      rank_(rank),
      pool_(pool),
      is_one_am_(fits_one_am(batch)),
      writes_locally_(!batch.deliveries.empty()),
      is_reply_due_(writes_locally_) {
  if (is_reply_due_) reply_.data.extend(batch.deliveries.bytes());  // so that it never moves
  reply_.data.truncate(0);
  interpret(batch.records(), *this, reply_);
  start_scatter();
  send_am(payload_);
  batch.remote_buffers.clear();  // the area is quiet before it reuses a block
}

bool InflightBatch::admit(const wire::Command& command) {
  start_scatter();
  const wire::Record& record = command.record;
  if (window_ == nullptr || window_->id() != record.window) window_ = pool_.window(record.window);
  if (record.kind >= Kind::rendezvous_put) ++next_rendezvous_;
  return true;
}

std::optional<std::uintptr_t> InflightBatch::locate(const wire::Command& command,
                                                    std::size_t offset, std::size_t bytes) {
  const Segment* const segment = window_ != nullptr ? window_->segment() : nullptr;
  const auto base = segment != nullptr
                        ? static_cast<const GasnetSegment*>(segment)->base_for(rank_, offset, bytes)
                        : std::nullopt;
  if (base) return (base_ = *base).address;
  sender->note(rank_, wire::describe_out_of_bounds(command.record.window, offset, bytes));
  return std::nullopt;
}

void InflightBatch::put(const wire::Command& command, std::uintptr_t address,
                        std::span<const std::byte> data) {
  if (is_one_am_) return forward(command);
  if (command.record.kind != Kind::scatter && !command.indices)
    return others_.push_back(conduit::put({base_.process, address}, data));
  scatter_to_.push_back(to_pointer(address));
  scatter_from_.push_back(to_pointer(address_of(data.data())));
  scatter_run_ = data.size();
}

void InflightBatch::start_scatter() {
  if (scatter_to_.empty()) return;
  const auto& to = lists_.emplace_back(std::exchange(scatter_to_, {}));
  const auto& from = lists_.emplace_back(std::exchange(scatter_from_, {}));
  others_.push_back(to.size() == 1
                        ? conduit::put({base_.process, address_of(to[0])}, {from[0], scatter_run_})
                        : conduit::put_scattered(base_.process, to, from, scatter_run_));
}

void InflightBatch::get(const wire::Command& /*command*/, std::uintptr_t address,
                        std::span<std::byte> data) {
  others_.push_back(conduit::get(data, {base_.process, address}));
}

void InflightBatch::copy(const wire::Command& command, const CopyPlan& plan) {
  if (is_one_am_) return forward(command);
  if (!command.indices)
    return others_.push_back(conduit::copy_strided(base_.process, plan, command.remote()));
  for_each_run(plan, [&](std::uintptr_t to, std::uintptr_t from) {
    command.remote() == source ? get(command, from, {to_pointer(to), plan.run()})
                               : put(command, to, {to_pointer(from), plan.run()});
  });
}

void InflightBatch::execute(const wire::Command& command, std::uintptr_t /*base*/,
                            wire::Reply& /*reply*/) {
  if (needs_processor(command.record.kind)) return forward(command);
  const auto& [memory, incoming] = batch.rendezvous.at(next_rendezvous_ - 1);
  const Address remote = base_ + command.record.offset;
  writes_locally_ = writes_locally_ || incoming;
  incoming ? others_.push_back(conduit::get(memory, remote))
           : sources_.push_back(conduit::put(remote, memory));
}

/// Leaves a record to the target's processor, with its offset changed to an address there.
void InflightBatch::forward(const wire::Command& command) {
  const std::span<const std::byte> encoded = command.encoded;
  const std::uint64_t address = base_.address + command.record.offset;
  std::memcpy(to_pointer(address_of(encoded.data()) + offsetof(wire::Record, offset)), &address,
              sizeof address);

  const bool is_signal = command.record.kind == Kind::signal;
  const bool joins = payload_.data() + payload_.size() == encoded.data() &&
                     payload_.size() + encoded.size() <= conduit::largest_am() &&
                     (is_one_am_ || !is_signal);
  if (!joins) send_am(std::exchange(payload_, encoded.first(0)));
  payload_ = {payload_.data(), payload_.size() + encoded.size()};
  if (is_signal) withheld_ = std::exchange(payload_, {});
}

void InflightBatch::send_am(std::span<const std::byte> payload) {
  if (!payload.empty()) conduit::send_am(base_.process, payload, acks_);
}

bool InflightBatch::is_delivered() {
  if (acks_.due != 0 || !are_complete(others_) || !are_complete(sources_)) return false;
  if (std::exchange(is_reply_due_, false)) {
    // The caller waits for an atomic, so that is the last record of its batch.
    if (reply_.data.size() < batch.deliveries.bytes()) reply_.data.append(acks_.held.load());
    batch.deliveries.deliver(reply_.data.data(), reply_.holes);
  }
  batch.local_buffers.clear();
  writes_locally_ = false;
  return true;
}

bool InflightBatch::is_local_side_free() {
  if (writes_locally_) return is_delivered();
  if (!std::ranges::all_of(sources_, conduit::is_source_free)) return false;
  batch.local_buffers.clear();
  return true;
}

}  // namespace transom::detail::gasnet
