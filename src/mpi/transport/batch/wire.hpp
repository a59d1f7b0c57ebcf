/// \file
/// The format of a batch of requests. All ranks have the same byte order and the same library.
///
/// A message is a MessageHeader and then records. Only the data of an accumulate is aligned, to 8
/// bytes, as MPI may read it in place:
///
///     Record  [Arithmetic]  [run, and an extent and a stride for each dimension]  [data]
///     Record  [Arithmetic]  [IndexedLayout, and an index for each run]            [data]
#pragma once

#include "core/copy/copy_plan.hpp"
#include "mpi/comm/ordered_messages.hpp"
#include "mpi/window/passive_progress.hpp"

#include <transom/dma/detail/transfer.hpp>
#include <transom/export.hpp>
#include <transom/layout/detail/copy_bytes.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>

namespace transom::detail {

enum TransportTag : int {
  batch_tag = window_tags_end,
  large_batch_tag,
  rendezvous_put_tag,
  rendezvous_get_tag,
  transport_tags_end
};

/// Names a function that a batch may have its target run.
enum class HandlerId : std::uint16_t {};

}  // namespace transom::detail

namespace transom::detail::wire {

struct MessageHeader {
  enum Kind : std::uint8_t {
    batch,
    revocable_batch,  ///< Its target must claim it in the ClaimWindow.
    posted_call,      ///< A batch of one handler's call, which its sender does not wait for.
    reply  ///< To the batch that is `acked`. The results of its gets and atomics follow, then the
           ///< 8-byte offset of each hole in them, and then why a request was refused, if one was.
  };

  OrderedMessages::Frame frame{};
  Kind kind = batch;
  bool wants_ack = false;
  bool was_revoked = false;  ///< In a reply, which then has no results.
  std::uint8_t unused = 0;
  std::uint32_t text_bytes = 0;
  std::uint64_t acked = 0;  ///< The sender has finished the receiver's batches up to this one.
};

enum class Kind : std::uint8_t {
  put,
  get,
  accumulate,
  atomic,  ///< A fetch-and-add, or a compare-and-swap.
  signal,
  handler,  ///< Its `offset` is a HandlerId, and its data the handler's payload.
  scatter,  ///< Puts of `offset` bytes each. Its data is a 4-byte offset and the bytes of each.
  rendezvous_put,  ///< Its data is its `head_of`. The rest is a message that is received in place.
  rendezvous_get
};

struct Record {
  /// The `dimensions` of a put, get or accumulate whose runs lie at a list of indices.
  static constexpr std::uint8_t indexed = UINT8_MAX;

  Kind kind;
  std::uint8_t dimensions;
  std::uint16_t window;
  std::uint32_t bytes;
  std::uint64_t offset;
};

/// Follows the Record of an accumulate or an atomic. The data of an atomic is its operand, and then
/// the value that it expects if it `compares`.
struct alignas(8) Arithmetic {
  Operation operation;
  std::uint8_t compares = 0;
  std::array<std::uint8_t, 5> unused{};
};

struct Dimension {
  std::uint64_t extent;
  std::int64_t stride;
};

/// Each run begins `pitch` times its index behind the record's offset.
struct IndexedLayout {
  std::uint32_t run;
  std::uint32_t index_width;
  std::uint64_t pitch;
};

/// The remote side of a transfer: runs of bytes at strides from an offset in a buffer. Batches and
/// the messages about device memory both describe it so.
struct TRANSOM_EXPORT Layout {
  /// Takes a plan whose addresses on the `remote` side are offsets.
  [[nodiscard]] static Layout of(const CopyPlan& plan, Side remote) noexcept;

  [[nodiscard]] std::span<const Dimension> used() const noexcept {
    return std::span(dimensions).first(dimension_count);
  }
  [[nodiscard]] std::size_t bytes() const noexcept;

  /// How many bytes, from `offset`, it stays within.
  [[nodiscard]] std::size_t reach() const noexcept;

  /// The copy between `packed` and the buffer, whose offset 0 is at `base`.
  [[nodiscard]] CopyPlan plan(Side remote, std::uintptr_t base,
                              const std::byte* packed) const noexcept;

  std::uint64_t offset;
  std::uint64_t run;
  std::uint8_t dimension_count;
  std::array<Dimension, max_dimensions> dimensions;  // only the `used()` ones are set
};

/// The error text for a request that lies outside its window.
[[nodiscard]] std::string describe_out_of_bounds(std::uint16_t window, std::size_t offset,
                                                 std::size_t bytes);

/// The error text for a request whose window is revoked.
[[nodiscard]] std::string describe_revoked(std::size_t bytes);

inline constexpr std::size_t largest_scattered = 64;

/// The offset with which an entry of a scatter begins.
[[nodiscard]] inline std::size_t scattered_offset(const std::byte* entry) noexcept {
  std::uint32_t offset = 0;
  std::memcpy(&offset, entry, sizeof offset);
  return offset;
}

/// How many bytes of a rendezvous put travel in its batch, so that its message does not begin where
/// large arrays do, at the start of a page. TCP copies a message to just behind MPI's header in a
/// new page, and Zen 3 copies 20 times slower to 1 to 31 bytes further into a page than it reads.
[[nodiscard]] constexpr std::size_t head_of(std::size_t bytes) noexcept {
  return std::min<std::size_t>(bytes, 128);
}

/// The most that a batch holds besides the data of one request: a layout, and a signal behind it.
inline constexpr std::size_t room_for_headers = 256;
static_assert(sizeof(MessageHeader) + 2 * sizeof(Record) + sizeof(Arithmetic) + 16 +
                  max_dimensions * sizeof(Dimension) <=
              room_for_headers);

/// The most that a put, get or accumulate may carry inside a batch.
inline constexpr std::size_t largest_record = std::size_t{1} << 20U;

/// The records of a contiguous put and its signal. Programs wait for these, so a batch of nothing
/// else is sent without a Batch, and executed without the interpreter.
struct SignalledPut {
  /// Nothing unless `records` are just those two, and sound.
  [[nodiscard, gnu::always_inline]] static std::optional<SignalledPut> read(
      std::span<const std::byte> records) noexcept {
    if (records.size() <= 2 * sizeof(Record)) return std::nullopt;
    SignalledPut both{.put{}, .data = records.data() + sizeof(Record), .signal{}};
    std::memcpy(&both.put, records.data(), sizeof(Record));
    if (both.put.kind != Kind::put || both.put.dimensions != 0 || both.size() != records.size())
      return std::nullopt;
    std::memcpy(&both.signal, both.data + both.put.bytes, sizeof(Record));
    const auto& [kind, dimensions, window, bytes, offset] = both.signal;
    if (kind != Kind::signal || dimensions != 0 || bytes != sizeof(std::uint64_t) ||
        offset % sizeof(std::uint64_t) != 0) {
      return std::nullopt;
    }
    return both;
  }

  [[nodiscard]] std::size_t size() const noexcept { return sizeof put + put.bytes + sizeof signal; }

  [[gnu::always_inline]] void write(std::byte* room) const noexcept {
    std::memcpy(room, &put, sizeof put);
    std::memcpy(room + sizeof put + put.bytes, &signal, sizeof signal);
    move_elements<1>(room + sizeof put, data, put.bytes);
  }

  Record put;
  const std::byte* data;
  Record signal;
};

/// A record, decoded. Its layout adds up to `bytes`, but may still lie outside its window.
struct TRANSOM_EXPORT Command {
  Record record;
  Arithmetic arithmetic;
  Layout layout;
  IndexList indices;  ///< If given, the layout's one dimension has the pitch as its stride.
  const std::byte* data;
  std::size_t reach;                   ///< The bytes that its layout spans.
  std::size_t alignment;               ///< What `record.offset` must be a multiple of.
  std::span<const std::byte> encoded;  ///< The whole record, as it lies in the batch.

  [[nodiscard]] Side remote() const noexcept {
    return record.kind == Kind::get ? source : destination;
  }
  [[nodiscard]] CopyPlan plan(std::uintptr_t base, const std::byte* packed) const noexcept {
    return indices ? indexed_plan(base, packed) : layout.plan(remote(), base, packed);
  }
  [[nodiscard]] CopyPlan indexed_plan(std::uintptr_t base, const std::byte* packed) const noexcept;
  [[nodiscard]] AtomicOp atomic() const noexcept;

  /// The size of the application's request, or of each one in a scatter.
  [[nodiscard]] std::size_t request_bytes() const noexcept {
    return record.kind == Kind::scatter ? layout.run : record.bytes;
  }
};

/// Decodes records, and trusts none of them.
class TRANSOM_EXPORT Reader {
 public:
  explicit Reader(std::span<const std::byte> records = {}) noexcept : rest_(records) {}

  [[nodiscard]] bool at_end() const noexcept { return rest_.empty(); }

  /// Decodes the next record. If it is malformed, returns false and skips all the rest.
  [[nodiscard]] bool read(Command& command) noexcept;

 private:
  [[nodiscard]] bool decode(Command& command) noexcept;
  [[nodiscard]] bool decode_layout(Command& command) noexcept;
  [[nodiscard]] bool decode_indices(Command& command) noexcept;
  template <class T>
  [[nodiscard]] bool take(T& value) noexcept;

  std::span<const std::byte> rest_;
};

}  // namespace transom::detail::wire
