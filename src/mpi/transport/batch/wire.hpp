/// \file
/// The format of a batch of requests. All ranks have the same byte order and the same library.
///
/// A message is an MessageHeader and then records. Only the data of an accumulate is aligned, to 8
/// bytes, as MPI may read it in place:
///
///     Record  [Operation]  [run, and an extent and a stride for each dimension]  [data]
#pragma once

#include "core/copy/copy_plan.hpp"

#include <transom/dma/detail/transfer.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>

namespace transom::detail::wire {

struct MessageHeader {
  enum Kind : std::uint32_t {
    batch,
    batch_with_ack,
    notice,  ///< An empty batch to answer, which says that some rank has told of its long wait.
    reply,   ///< To that batch and all before it. The data of its gets and updates follows.
    error    ///< An answer whose data is followed by the 8-byte offset of each hole in that,
             ///< and by `text_bytes` on why a request was not carried out.
  };
  Kind kind;
  std::uint32_t text_bytes;
  std::uint64_t batch_id;
};

enum class Kind : std::uint8_t {
  put,
  get,
  accumulate,
  update,
  signal,
  scatter,  ///< Puts of `offset` bytes each. Its data is a 4-byte offset and the bytes of each.
  rendezvous_put,  ///< Its data is a message of its own, which is received in place.
  rendezvous_get
};

struct Record {
  Kind kind;
  std::uint8_t dimensions;
  std::uint16_t window;
  std::uint32_t bytes;
  std::uint64_t offset;
};

/// Follows the Record of an accumulate or an update. The data of an update is its operand, and then
/// the value that it expects if it `compares`.
struct alignas(8) Operation {
  DataType type;
  Op op;
  std::uint8_t compares;
  std::array<std::uint8_t, 5> unused;
};

struct Dimension {
  std::uint64_t extent;
  std::int64_t stride;
};

/// The copy between `packed` and runs at the `remote` end, which begin at `bounds.low`.
[[nodiscard]] CopyPlan packed_plan(Side remote, const CopyPlan::Bounds& bounds,
                                   std::span<const Dimension> dimensions, std::size_t run,
                                   const std::byte* packed) noexcept;

/// What a refusal says of a request that lies outside its window.
[[nodiscard]] std::string describe_stray(std::uint16_t window, std::size_t offset,
                                         std::size_t bytes);

/// The same for one whose window is revoked.
[[nodiscard]] std::string describe_late(std::size_t bytes);

inline constexpr std::size_t largest_scattered = 64;

/// The most that a put, get or accumulate may carry inside a batch.
inline constexpr std::size_t largest_record = std::size_t{1} << 20U;

/// A record, decoded. Its layout adds up to `bytes`, but may still lie outside its window.
struct Command {
  Record record;
  Operation operation;
  std::size_t run;
  std::array<Dimension, max_dimensions> dimensions;  // only the first `record.dimensions` are set
  const std::byte* data;

  /// How many bytes, from `record.offset`, it stays within.
  std::size_t reach;

  /// The copy between `packed` and the target's memory, whose offset 0 is at `base`.
  [[nodiscard]] CopyPlan plan(std::uintptr_t base, const std::byte* packed) const noexcept;
  [[nodiscard]] AtomicOp update() const noexcept;

  /// Calls `visit(offset, data)` for each put of a scatter, whose size is `run`.
  template <class Visit>
  void for_each_scattered(Visit visit) const {
    const std::size_t step = sizeof(std::uint32_t) + run;
    for (const std::byte *next = data, *const end = data + record.bytes; next != end;
         next += step) {
      std::uint32_t offset = 0;
      std::memcpy(&offset, next, sizeof offset);
      visit(offset, next + sizeof offset);
    }
  }
};

/// Decodes records, and trusts none of them.
class Reader {
 public:
  explicit Reader(std::span<const std::byte> records = {}) noexcept : rest_(records) {}

  [[nodiscard]] bool at_end() const noexcept { return rest_.empty(); }

  [[nodiscard]] std::size_t bytes_left() const noexcept { return rest_.size(); }

  /// The kind of the next record. There must be one.
  [[nodiscard]] Kind peek() const noexcept { return static_cast<Kind>(rest_.front()); }

  /// Decodes the next record. If it is malformed, returns false and skips all the rest.
  [[nodiscard]] bool read(Command& command) noexcept;

 private:
  [[nodiscard]] bool decode(Command& command) noexcept;
  [[nodiscard]] bool decode_layout(Command& command) noexcept;
  template <class T>
  [[nodiscard]] bool take(T& value) noexcept;

  std::span<const std::byte> rest_;
};

}  // namespace transom::detail::wire
