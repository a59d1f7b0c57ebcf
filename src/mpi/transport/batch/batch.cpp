#include "mpi/transport/batch/batch.hpp"

#include "core/copy/copy.hpp"
#include "core/util/arithmetic.hpp"

#include <transom/layout/detail/copy_bytes.hpp>

#include <algorithm>

namespace transom::detail {
namespace {

using wire::Kind;

void pack(const CopyPlan& plan, std::byte* room) {
  if (!plan.axes().empty()) return copy(plan.with_packed(destination, room));
  move_elements<1>(room, to_pointer(plan.start(source).address()), plan.run());
}

/// Whether the side's own list has just one entry for each run, in their order.
bool lists_each_run(const CopyPlan& plan, Side side) {
  return plan.axes().size() == 1 && plan.axes()[0].step[side].indices == 1;
}

/// Either the side's own indices, or else offsets in bytes.
std::size_t pitch_on_wire(const CopyPlan& plan, Side side) {
  return lists_each_run(plan, side) ? std::max<std::size_t>(magnitude(plan.start(side).pitch), 1)
                                    : 1;
}

template <class Index>
void write_indices(const CopyPlan& plan, Side side, std::byte* room) {
  const CopyPlan::Cursor& start = plan.start(side);
  const auto write = [&room](std::uint64_t wide) {
    const auto index = static_cast<Index>(wide);
    std::memcpy(room, &index, sizeof index);
    room += sizeof index;
  };
  if (!lists_each_run(plan, side)) {
    return for_each_run(plan, [&](std::uintptr_t to, std::uintptr_t from) {
      write((side == destination ? to : from) - start.origin);
    });
  }
  const std::span list = plan.indices(side);
  if (start.indices.width == sizeof(Index)) {
    std::memcpy(room, list.data(), list.size());
    return;
  }
  for (std::size_t at = 0; at < list.size(); at += sizeof(std::uint64_t)) {  // it only narrows
    std::uint64_t index = 0;
    std::memcpy(&index, &list[at], sizeof index);
    write(index);
  }
}

}  // namespace

std::size_t Batch::index_width(const CopyPlan& plan, Side remote) noexcept {
  const CopyPlan::Cursor& start = plan.start(remote);
  if (!start.indices) return 0;
  if (lists_each_run(plan, remote) && start.indices.width == 4) return 4;
  const std::size_t reach = plan.bounds(remote).high - start.origin;
  return reach / pitch_on_wire(plan, remote) <= UINT32_MAX ? 4 : 8;
}

Batch::Batch(std::uint64_t batch_id, ByteBuffer storage)
    : id(batch_id), message(std::move(storage)) {
  message.append(wire::MessageHeader{});
}

void Batch::add(const RemoteWindow& remote, const CopyPlan& plan, const TransferMode& mode) {
  const Kind kind = mode.kind == TransferKind::get ? Kind::get
                    : mode.operation.is_replace()  ? Kind::put
                                                   : Kind::accumulate;
  const Side far = kind == Kind::get ? source : destination;
  const bool is_indexed = static_cast<bool>(plan.start(far).indices);
  if (kind == Kind::put && !is_indexed && plan.is_packed(destination)) {
    return pack(plan, room_for_put(remote, plan.start(destination).origin, plan.bytes()));
  }

  open_at_ = 0;
  const auto begin_record = [&](std::uint8_t dimensions, std::size_t run) {
    wire::Record record = record_of(kind, remote, plan.start(far).origin, plan.bytes());
    record.dimensions = dimensions;
    runs += plan.bytes() / run;
    message.append(record);
    if (kind == Kind::accumulate) message.append(wire::Arithmetic{mode.operation});
  };
  if (is_indexed) {
    begin_record(wire::Record::indexed, plan.run());
    append_indices(plan, far);
  } else if (plan.axes().empty()) {
    begin_record(0, plan.run());
  } else {
    const auto layout = wire::Layout::of(plan, far);
    begin_record(layout.dimension_count, layout.run);
    if (layout.dimension_count != 0) message.append(layout.run);
    for (const wire::Dimension& dimension : layout.used()) message.append(dimension);
  }

  if (kind == Kind::get) return deliveries.add(plan);
  pack(plan, kind == Kind::put ? message.extend(plan.bytes()) : room_for_operands(plan.bytes()));
}

void Batch::append_indices(const CopyPlan& plan, Side remote) {
  const std::size_t width = index_width(plan, remote);
  message.append(wire::IndexedLayout{static_cast<std::uint32_t>(plan.run()),
                                     static_cast<std::uint32_t>(width),
                                     pitch_on_wire(plan, remote)});
  std::byte* const room = message.extend(plan.bytes() / plan.run() * width);
  width == 4 ? write_indices<std::uint32_t>(plan, remote, room)
             : write_indices<std::uint64_t>(plan, remote, room);
}

void Batch::put(const RemoteWindow& remote, std::uintptr_t address,
                std::span<const std::byte> data) {
  const std::size_t bytes = data.size();
  const std::uint64_t offset = address - remote.base;
  if (offset == open_end_ || offset > UINT32_MAX || bytes > wire::largest_scattered) {
    std::memcpy(room_for_put(remote, address, bytes), data.data(), bytes);
    return;
  }
  if (open_at_ == 0 || open_.kind != Kind::scatter || open_.window != remote.window ||
      open_.offset != bytes || open_.bytes >= wire::largest_record / 2) {
    open({Kind::scatter, 0, remote.window, 0, bytes});
  }
  ++runs;
  const auto short_offset = static_cast<std::uint32_t>(offset);
  std::byte* const entry = lengthen(sizeof short_offset + bytes);
  std::memcpy(entry, &short_offset, sizeof short_offset);
  move_elements<1>(entry + sizeof short_offset, data.data(), bytes);
  open_end_ = offset + bytes;
}

std::span<std::byte> Batch::room_to_scatter(std::size_t fewest, std::size_t most) {
  if (open_at_ == 0 || open_.kind != Kind::scatter) return {};
  const std::size_t entry = sizeof(std::uint32_t) + open_.offset;
  if (open_.bytes < fewest * entry) return {};
  // The message grows by no more than the record holds, so a few puts reserve next to nothing.
  const std::size_t cheap = std::max<std::size_t>(open_.bytes, message.capacity() - message.size());
  const std::size_t bytes =
      std::min({cheap, most, wire::largest_record - open_.bytes}) / entry * entry;
  std::byte* const room = message.extend(bytes);
  message.truncate(message.size() - bytes);
  return {room, bytes};
}

std::size_t Batch::keep_scattered(const std::byte* filled) {
  const std::size_t bytes = address_of(filled) - address_of(message.data()) - message.size();
  if (bytes == 0) return 0;
  static_cast<void>(lengthen(bytes));
  const std::size_t entry = sizeof(std::uint32_t) + open_.offset;
  runs += bytes / entry;
  open_end_ = wire::scattered_offset(filled - entry) + open_.offset;
  return bytes;
}

bool Batch::ends_scattered() const noexcept {
  const std::size_t entry = sizeof(std::uint32_t) + open_.offset;
  return wire::scattered_offset(message.span().last(2 * entry).data()) + 2 * open_.offset !=
         open_end_;
}

void Batch::accumulate(const RemoteWindow& remote, std::uintptr_t address,
                       std::span<const std::byte> data, Operation operation) {
  open_at_ = 0;
  message.append(record_of(Kind::accumulate, remote, address, data.size()));
  message.append(wire::Arithmetic{operation});
  move_elements<1>(room_for_operands(data.size()), data.data(), data.size());
}

void Batch::update(const RemoteWindow& remote, std::uintptr_t element, const AtomicOp& how,
                   std::uint64_t& held) {
  open_at_ = 0;
  message.append(record_of(Kind::atomic, remote, element, size_of(how.type)));
  message.append(wire::Arithmetic{{how.type}, how.expected.has_value()});
  message.append(std::array{how.operand, how.expected.value_or(0)});
  deliveries.add(address_of(&held), sizeof held);
}

void Batch::signal(const RemoteWindow& remote, std::uintptr_t counter) {
  open_at_ = 0;
  has_signal = true;
  message.append(record_of(Kind::signal, remote, counter, sizeof(std::uint64_t)));
}

void Batch::add_rendezvous(const RemoteWindow& remote, std::uintptr_t address,
                           const Rendezvous& local) {
  open_at_ = 0;
  const Kind kind = local.incoming ? Kind::rendezvous_get : Kind::rendezvous_put;
  message.append(record_of(kind, remote, address, local.memory.size()));
  if (!local.incoming) {
    const auto head = local.memory.first(wire::head_of(local.memory.size()));
    std::ranges::copy(head, message.extend(head.size()));
  }
  rendezvous.push_back(local);
}

void Batch::call(HandlerId handler, std::span<const std::byte> payload,
                 std::span<const std::byte> more) {
  open_at_ = 0;
  message.append(record_of(Kind::handler, {}, static_cast<std::uintptr_t>(handler),
                           payload.size() + more.size()));
  std::copy_n(payload.data(), payload.size(), message.extend(payload.size()));
  std::copy_n(more.data(), more.size(), message.extend(more.size()));
}

std::byte* Batch::room_for_put(const RemoteWindow& remote, std::uintptr_t address,
                               std::size_t bytes) {
  const wire::Record record = record_of(Kind::put, remote, address, 0);
  if (open_at_ == 0 || open_.kind != Kind::put || open_.window != remote.window ||
      open_end_ != record.offset || open_.bytes + bytes > wire::largest_record) {
    open(record);
    ++runs;
  }
  open_end_ = record.offset + bytes;
  return lengthen(bytes);
}

std::byte* Batch::room_for_operands(std::size_t bytes) {
  has_accumulate = true;
  while (message.size() % 8 != 0) message.append(std::byte{0});
  return message.extend(bytes);
}

std::byte* Batch::lengthen(std::size_t bytes) {
  std::byte* const room = message.extend(bytes);
  open_.bytes += static_cast<std::uint32_t>(bytes);
  // A copy of the whole record would wait for the store above.
  std::memcpy(message.data() + open_at_ + offsetof(wire::Record, bytes), &open_.bytes,
              sizeof open_.bytes);
  return room;
}

void Batch::open(const wire::Record& record) {
  open_at_ = message.size();
  open_ = record;
  message.append(record);
}

}  // namespace transom::detail
