#include "mpi/transport/batch/wire.hpp"

#include "core/copy/kernels/kernels.hpp"
#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"

namespace transom::detail::wire {
namespace {

bool is_valid(const Operation& operation, Kind kind) {
  return operation.is_accumulate() && (kind != Kind::atomic || operation.type < DataType::float32);
}

std::size_t data_bytes(const Command& command) {
  switch (command.record.kind) {
    case Kind::put:
    case Kind::scatter:
    case Kind::handler:
    case Kind::accumulate: return command.record.bytes;
    case Kind::atomic: return 2 * sizeof(std::uint64_t);
    case Kind::rendezvous_put: return head_of(command.record.bytes);
    default: return 0;
  }
}

}  // namespace

Layout Layout::of(const CopyPlan& plan, Side remote) noexcept {
  const CopyPlan merged = plan.with_packed(opposite(remote), nullptr);  // which may merge axes
  Layout layout{merged.start(remote).origin, merged.run(), 0, {}};
  for (const CopyPlan::Axis& axis : merged.axes()) {
    layout.dimensions[layout.dimension_count++] = {axis.extent, axis.step[remote].bytes};
  }
  return layout;
}

std::size_t Layout::bytes() const noexcept {
  std::size_t total = run;
  for (const Dimension& dimension : used()) total *= dimension.extent;
  return total;
}

std::size_t Layout::reach() const noexcept {
  std::size_t total = run;
  for (const auto& [extent, stride] : used()) total += (extent - 1) * magnitude(stride);
  return total;
}

CopyPlan Layout::plan(Side remote, std::uintptr_t base, const std::byte* packed) const noexcept {
  std::array<CopyPlan::Axis, max_dimensions> axes;
  std::size_t inner_bytes = run;
  for (std::size_t i = dimension_count; i-- > 0; inner_bytes *= axes[i].extent) {
    axes[i].extent = dimensions[i].extent;
    axes[i].step[remote] = {dimensions[i].stride, 0};
    axes[i].step[opposite(remote)] = {static_cast<std::ptrdiff_t>(inner_bytes), 0};
  }
  std::array<CopyPlan::Bounds, 2> bounds;
  bounds[remote] = {base + offset, base + offset + reach()};
  bounds[opposite(remote)] = {address_of(packed), address_of(packed) + inner_bytes};
  return {bounds, std::span(axes).first(dimension_count), run};
}

std::string describe_revoked(std::size_t bytes) {
  return concat(
      "a request for ", bytes, " bytes of an exposed array that it has freed. Complete ",
      "all ranks' requests on an exposed buffer, as by a fence, before any rank frees it");
}

std::string describe_out_of_bounds(std::uint16_t window, std::size_t offset, std::size_t bytes) {
  return concat("a request for ", bytes, " bytes at offset ", offset, ", which are not in window ",
                window, ". Was a view used after its buffer was freed?");
}

CopyPlan Command::indexed_plan(std::uintptr_t base, const std::byte* packed) const noexcept {
  const auto [count, pitch] = layout.dimensions[0];
  const std::uintptr_t origin = base + layout.offset;
  std::array<CopyPlan::ListedSide, 2> sides;
  sides[remote()] = {{origin, indices, pitch}, {origin, origin + reach}};
  sides[opposite(remote())] = CopyPlan::packed(packed, count, layout.run);
  return CopyPlan::list(sides, count, layout.run, alignment);
}

AtomicOp Command::atomic() const noexcept {
  std::array<std::uint64_t, 2> values{};
  std::memcpy(values.data(), data, sizeof values);
  return {arithmetic.operation.type, values[0],
          arithmetic.compares != 0 ? std::optional(values[1]) : std::nullopt};
}

bool Reader::read(Command& command) noexcept {
  const std::span<const std::byte> before = rest_;
  const bool is_sound = decode(command);
  command.encoded = before.first(before.size() - rest_.size());
  if (!is_sound) rest_ = {};
  return is_sound;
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
  const bool is_rendezvous = record.kind >= Kind::rendezvous_put;
  if (record.bytes == 0 && record.kind != Kind::handler) return false;
  if (record.bytes > (is_rendezvous ? INT32_MAX : largest_record)) return false;

  std::size_t unit = record.kind == Kind::signal ? sizeof(std::uint64_t) : 1;
  if (record.kind == Kind::accumulate || record.kind == Kind::atomic) {
    if (!take(command.arithmetic) || !is_valid(command.arithmetic.operation, record.kind))
      return false;
    unit = size_of(command.arithmetic.operation.type);
  }
  command.alignment = unit;
  command.layout.offset = record.offset;
  command.layout.dimension_count = record.dimensions;
  command.layout.run = command.reach = record.bytes;
  command.indices = {};
  if (record.dimensions != 0) {
    if (record.kind > Kind::accumulate) return false;
    if (!(record.dimensions == Record::indexed ? decode_indices(command) : decode_layout(command)))
      return false;
  }
  if (record.kind == Kind::scatter) {
    command.layout.run = record.offset;
    if (command.layout.run > largest_scattered ||
        record.bytes % (sizeof(std::uint32_t) + command.layout.run) != 0)
      return false;
  }
  if (unit != 1) {
    std::size_t bits = command.layout.run;
    for (const Dimension& dimension : command.layout.used()) {
      if (!command.indices) bits |= magnitude(dimension.stride);  // indices may count bytes
    }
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

bool Reader::decode_indices(Command& command) noexcept {
  IndexedLayout layout{};
  if (!take(layout) || layout.run == 0 || command.record.bytes % layout.run != 0 ||
      (layout.index_width != 4 && layout.index_width != 8) || layout.pitch > PTRDIFF_MAX) {
    return false;
  }
  const std::size_t count = command.record.bytes / layout.run;
  if (rest_.size() < count * layout.index_width) return false;
  command.indices = {rest_.data(), static_cast<std::uint8_t>(layout.index_width)};
  rest_ = rest_.subspan(count * layout.index_width);
  command.layout.run = layout.run;
  command.layout.dimension_count = 1;
  command.layout.dimensions[0] = {count, as_given(layout.pitch)};
  const std::uint64_t last =
      kernels().largest_index(command.indices.data, layout.index_width, count);
  return !__builtin_mul_overflow(last, layout.pitch, &command.reach) &&
         !__builtin_add_overflow(command.reach, layout.run, &command.reach);
}

bool Reader::decode_layout(Command& command) noexcept {
  if (command.record.dimensions > max_dimensions || !take(command.layout.run)) return false;
  std::size_t bytes = command.reach = command.layout.run;
  for (std::size_t i = 0; i < command.record.dimensions; ++i) {
    Dimension& dimension = command.layout.dimensions[i];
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
