#pragma once

#include "mpi/comm/shared_file.hpp"
#include "mpi/plan/fields.hpp"

#include <transom/area/detail/doorbell.hpp>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

namespace transom::detail::plan {

/// Messages through shared memory with one neighbour: in each round, one each way.
///
/// Each direction has two slots, used in turn. A slot needs no ack to be reused: a rank can be only
/// one round ahead of its neighbour, as it needs that one's message. The sender allocates the
/// memory for the cells, and each slot says where that is, so growing needs no reply either.
class ShmLink {
 public:
  struct alignas(128) Slot {
    std::atomic<std::uint64_t> round;
    SharedFile::Extent cells;  ///< Half of it for each slot.
    Header header;
    std::atomic<bool> has_closed;  ///< Of the first slot only.
    Doorbell bell;
  };
  using Slots = std::array<Slot, 2>;

  /// The slots are zeroed memory that both ranks map. The neighbour's are the other way round.
  ShmLink(std::shared_ptr<SharedFile> file, Slots& outward_slots, Slots& inward_slots) noexcept
      : file_(std::move(file)), slots_{&outward_slots, &inward_slots} {}

  /// Makes room for outgoing messages of that size. It is for between rounds.
  void reserve(std::size_t bytes);

  /// A round is `begin`, filling `cells(outward)`, `send`, polling until the neighbour's message
  /// `has_arrived`, `accept`, and reading `cells(inward)`.
  void begin() noexcept { ++round_; }
  void send(const Header& header) noexcept {
    Slot& own = slot(outward);
    if (std::exchange(signatures_[round_ % 2], header.signature) != header.signature)
      own.header = header;
    own.cells = extents_[outward];
    own.round.store(round_, std::memory_order_release);
  }

  /// Wakes the neighbour if it sleeps. Call it after `send` and a `Doorbell::fence`.
  void ring() noexcept { slot(outward).bell.ring(); }
  [[nodiscard]] Doorbell* bell() const noexcept { return &slot(inward).bell; }

  [[nodiscard]] bool has_arrived() const noexcept {
    return slot(inward).round.load(std::memory_order_acquire) == round_;
  }
  void accept() {
    if (outgrown_.bytes != 0) file_->free(std::exchange(outgrown_, {}));
    if (slot(inward).cells != extents_[inward]) move_to(inward, slot(inward).cells);
  }

  /// Of the message that has arrived.
  [[nodiscard]] const Header& header() const noexcept { return slot(inward).header; }
  [[nodiscard]] std::byte* cells(Direction direction) const noexcept {
    return mappings_[direction].get() + round_ % 2 * (extents_[direction].bytes / 2);
  }

  /// Frees the memory for cells. Both ranks must call it, after the same round.
  void release() noexcept;

  /// The rank that closes last frees the memory of both directions, as the other may go on reading.
  void close() noexcept;
  [[nodiscard]] bool has_neighbour_closed() const noexcept {
    return slots_[inward]->front().has_closed.load();
  }

 private:
  [[nodiscard]] Slot& slot(Direction direction) const noexcept {
    return (*slots_[direction])[round_ % 2];
  }
  void move_to(Direction direction, const SharedFile::Extent& extent);

  std::shared_ptr<SharedFile> file_;
  std::array<Slots*, 2> slots_;  // by Direction, as are the next two
  std::array<SharedFile::Extent, 2> extents_{};
  std::array<SharedFile::Mapping, 2> mappings_;
  SharedFile::Extent outgrown_;  // which the neighbour may read until it sends its next message
  std::array<Signature, 2> signatures_;  // of the outward slots, which are slow to read back
  std::uint64_t round_ = 0;
};

}  // namespace transom::detail::plan
