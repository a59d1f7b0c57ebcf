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

Flight::Flight(Batch&& sent, int rank, const WindowPool& pool)
    : batch(std::move(sent)),
      rank_(rank),
      pool_(pool),
      writes_here_(batch.answer_bytes > 0),
      is_answer_due_(writes_here_) {
  if (is_answer_due_) answer_.extend(batch.answer_bytes);  // so that it never moves
  answer_.truncate(0);
  start_all();
  batch.far_buffers.clear();  // the area settles before it reuses a block
}

/// Then the data and its signal need no round trip between them.
bool Flight::fits_one_parcel() const {
  if (!batch.has_signal || batch.records().size() > conduit::largest_parcel()) return false;
  wire::Command command;
  for (wire::Reader reader(batch.records()); !reader.at_end() && reader.read(command);) {
    if (command.record.kind != Kind::put && !needs_processor(command.record.kind)) return false;
  }
  return true;
}

void Flight::start_all() {
  const bool is_one_parcel = fits_one_parcel();
  std::span<const std::byte> parcel;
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
    if (record.kind >= Kind::bulk_put) ++next_bulk_;
    if (!base) continue;
    if (!is_one_parcel && !needs_processor(record.kind)) {
      start(command, *base);
      continue;
    }

    const std::uint64_t address = base->address + record.offset;
    std::memcpy(encoded.data() + offsetof(wire::Record, offset), &address, sizeof address);
    const bool joins = parcel.data() + parcel.size() == encoded.data() &&
                       parcel.size() + encoded.size() <= conduit::largest_parcel() &&
                       (is_one_parcel || record.kind != Kind::signal);
    if (!joins) post(std::exchange(parcel, encoded.first(0)));
    parcel = {parcel.data(), parcel.size() + encoded.size()};
    if (record.kind == Kind::signal) withheld_ = std::exchange(parcel, {});
  }
  post(parcel);
}

void Flight::start(const wire::Command& command, const Address& base) {
  const wire::Record& record = command.record;
  const Address far = base + record.offset;
  if (record.kind >= Kind::bulk_put) {
    const Batch::Bulk& bulk = batch.bulks.at(next_bulk_ - 1);
    writes_here_ = writes_here_ || bulk.incoming;
    return bulk.incoming ? others_.push_back(conduit::get(bulk.memory, far))
                         : sources_.push_back(conduit::put(far, bulk.memory));
  }
  const bool is_get = record.kind == Kind::get;
  std::byte* const room = is_get ? answer_.extend(record.bytes) : nullptr;
  if (record.dimensions != 0) {
    const CopyPlan plan = command.plan(base.address, is_get ? room : command.data);
    return others_.push_back(
        conduit::copy_strided(far.process, plan, is_get ? source : destination));
  }
  others_.push_back(is_get ? conduit::get({room, record.bytes}, far)
                           : conduit::put(far, {command.data, record.bytes}));
}

void Flight::scatter(const wire::Command& command) {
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

std::optional<Address> Flight::locate(std::uint16_t window, std::size_t offset, std::size_t bytes) {
  if (window_ == nullptr || window_->id() != window) window_ = pool_.window(window);
  const Shares* const shares = window_ != nullptr ? window_->shares() : nullptr;
  const auto base = shares != nullptr
                        ? static_cast<const Plot*>(shares)->base_for(rank_, offset, bytes)
                        : std::nullopt;
  if (base) {
    process_ = base->process;
  } else {
    batch.sender->note(rank_, wire::describe_stray(window, offset, bytes));
    is_answer_due_ = false;
  }
  return base;
}

void Flight::post(std::span<const std::byte> parcel) {
  if (!parcel.empty()) conduit::send_parcel(process_, parcel, receipt_);
}

void Flight::release() { post(std::exchange(withheld_, {})); }

bool Flight::has_landed() {
  if (receipt_.due != 0 || !are_complete(others_) || !are_complete(sources_)) return false;
  if (std::exchange(is_answer_due_, false)) {
    // An update is waited for, and so is the last of its batch.
    if (answer_.size() < batch.answer_bytes) answer_.append(receipt_.held.load());
    batch.deliver(answer_.data(), {});
  }
  batch.local_buffers.clear();
  writes_here_ = false;
  return true;
}

bool Flight::is_local_end_free() {
  if (writes_here_) return has_landed();
  if (!std::ranges::all_of(sources_, conduit::is_source_free)) return false;
  batch.local_buffers.clear();
  return true;
}

}  // namespace transom::detail::gasnet
