#include "mpi/transport/batch/wire.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"

#include <cstring>

namespace transom::detail::wire {
namespace {

bool is_valid(const Operation& operation, Kind kind) {
  const bool is_real = operation.type >= DataType::float32;
  return operation.type <= DataType::float64 && operation.op <= Op::bit_xor &&
         !(is_real && (kind == Kind::update || operation.op >= Op::bit_and));
}

std::size_t data_bytes(const Command& command) {
  switch (command.record.kind) {
    case Kind::put:
    case Kind::scatter:
    case Kind::accumulate: return command.record.bytes;
    case Kind::update: return 2 * sizeof(std::uint64_t);
    default: return 0;
  }
}

}  // namespace

CopyPlan packed_plan(Side remote, const CopyPlan::Bounds& bounds,
                     std::span<const Dimension> dimensions, std::size_t run,
                     const std::byte* packed) noexcept {
  std::array<CopyPlan::Axis, max_dimensions> axes;
  std::size_t inner_bytes = run;
  for (std::size_t i = dimensions.size(); i-- > 0; inner_bytes *= axes[i].extent) {
    axes[i].extent = dimensions[i].extent;
    axes[i].step[remote] = {dimensions[i].stride, 0};
    axes[i].step[opposite(remote)] = {static_cast<std::ptrdiff_t>(inner_bytes), 0};
  }
  std::array<CopyPlan::Bounds, 2> ends;
  ends[remote] = bounds;
  ends[opposite(remote)] = {address_of(packed), address_of(packed) + inner_bytes};
  return {ends, std::span(axes).first(dimensions.size()), run};
}

std::string describe_late(std::size_t bytes) {
  return concat(
      "a request for ", bytes, " bytes of an exposed array that it has dropped. Complete ",
      "all ranks' requests on an exposed buffer, as by a fence, before any rank drops it");
}

std::string describe_stray(std::uint16_t window, std::size_t offset, std::size_t bytes) {
  return concat("a request for ", bytes, " bytes at offset ", offset, ", which are not in window ",
                window, ". Was a view used after its buffer was dropped?");
}

CopyPlan Command::plan(std::uintptr_t base, const std::byte* packed) const noexcept {
  return packed_plan(record.kind == Kind::get ? source : destination,
                     {base + record.offset, base + record.offset + reach},
                     std::span(dimensions).first(record.dimensions), run, packed);
}

AtomicOp Command::update() const noexcept {
  std::array<std::uint64_t, 2> values{};
  std::memcpy(values.data(), data, sizeof values);
  return {operation.type, values[0],
          operation.compares != 0 ? std::optional(values[1]) : std::nullopt};
}

bool Reader::read(Command& command) noexcept {
  if (decode(command)) return true;
  rest_ = {};
  return false;
}

template <class T>
bool Reader::take(T& value) noexcept {
  if (rest_.size() < sizeof value) return false;
  std::memcpy(&value, rest_.data(), sizeof value);
  rest_ = rest_.subspan(sizeof value);
  return true;
}

bool Reader::decode(Command& command) noexcept {
  const Record& record = command.record;
  if (!take(command.record) || record.kind > Kind::rendezvous_get) return false;
  const bool is_bulk = record.kind >= Kind::rendezvous_put;
  if (record.bytes == 0 || record.bytes > (is_bulk ? INT32_MAX : largest_record)) return false;

  std::size_t unit = record.kind == Kind::signal ? sizeof(std::uint64_t) : 1;
  if (record.kind == Kind::accumulate || record.kind == Kind::update) {
    if (!take(command.operation) || !is_valid(command.operation, record.kind)) return false;
    unit = size_of(command.operation.type);
  }
  command.run = command.reach = record.bytes;
  if (record.dimensions != 0 && (record.kind > Kind::accumulate || !decode_layout(command))) {
    return false;
  }
  if (record.kind == Kind::scatter) {
    command.run = record.offset;
    if (command.run > largest_scattered ||
        record.bytes % (sizeof(std::uint32_t) + command.run) != 0)
      return false;
  }
  if (unit != 1) {
    std::size_t bits = command.run;
    for (std::size_t i = 0; i < record.dimensions; ++i)
      bits |= magnitude(command.dimensions[i].stride);
    if (bits % unit != 0 || (record.kind != Kind::accumulate && record.bytes != unit)) return false;
  }

  if (record.kind == Kind::accumulate) {
    rest_ = rest_.subspan(std::min<std::size_t>((0 - address_of(rest_.data())) % 8, rest_.size()));
  }
  const std::size_t size = data_bytes(command);
  if (rest_.size() < size) return false;
  command.data = rest_.data();
  rest_ = rest_.subspan(size);
  return true;
}

bool Reader::decode_layout(Command& command) noexcept {
  if (command.record.dimensions > max_dimensions || !take(command.run)) return false;
  std::size_t bytes = command.reach = command.run;
  for (std::size_t i = 0; i < command.record.dimensions; ++i) {
    Dimension& dimension = command.dimensions[i];
    std::size_t span = 0;
    if (!take(dimension) || dimension.extent == 0 || dimension.stride < 0 ||
        __builtin_mul_overflow(bytes, dimension.extent, &bytes) ||
        __builtin_mul_overflow(dimension.extent - 1, magnitude(dimension.stride), &span) ||
        __builtin_add_overflow(command.reach, span, &command.reach)) {
      return false;
    }
  }
  return bytes == command.record.bytes;
}

}  // namespace transom::detail::wire
