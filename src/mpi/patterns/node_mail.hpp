#pragma once

#include "mpi/comm/rank_map.hpp"
#include "mpi/comm/shared_file.hpp"
#include "mpi/patterns/buffer_use.hpp"

#include <transom/dma/detail/mailbox_base.hpp>

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace transom::detail {

namespace mail {

/// Where a block is, and whose it is. All its bits are 0 at the end of a list.
struct Link {
  std::uint64_t first_page : 40;
  std::uint64_t log_bytes : 6;
  std::uint64_t sender : 18;

  bool operator==(const Link&) const = default;
  [[nodiscard]] SharedFile::Extent extent() const noexcept;
};

/// The start of a block.
struct Header {
  Link next;
  std::size_t bytes;
};

/// One rank's lists, which rounds use in turn.
struct alignas(128) Lists {
  std::array<std::atomic<Link>, 2> first;
};

struct Block {
  Link link{};
  SharedFile::Mapping memory;
  std::size_t used = 0;  ///< The last time, which is a guess for the next.

  [[nodiscard]] std::size_t size() const noexcept { return link.extent().bytes; }
};

struct Outbox {
  Block filling;
  Block posted;
  std::size_t filled = 0;
  BufferUse use;
};

}  // namespace mail

/// A mailbox's items between the ranks of a node. A sender pushes them into a block of shared
/// memory, and their receiver handles them there.
///
/// It works in rounds, which the caller ends with a barrier. Before that, each sender links its
/// blocks into their receivers' lists; after it, each receiver walks its list. A block is free
/// again once the next round has ended, so a sender has two for each rank that it addresses.
class NodeMail {
 public:
  /// Collective. Null on a node whose ranks cannot share a file.
  [[nodiscard]] static std::unique_ptr<NodeMail> open(const Team& team, const ElementType& type);

  NodeMail(const Team& team, const ElementType& type, std::shared_ptr<SharedFile> file,
           const SharedFile::Extent& lists);

  /// Appends room for at least `bytes` of items to a rank, of which the caller may `give_back`
  /// some.
  [[nodiscard]] std::span<std::byte> take_room(std::size_t node_rank, std::size_t bytes);
  void give_back(std::size_t node_rank, std::size_t bytes) noexcept;

  /// Links what has been pushed. If the barrier has failed since the last call, it does nothing.
  void post() noexcept;

  /// Call it after the barrier, and then `receive` until that returns nothing.
  void end_round() noexcept;

  struct Items {
    int from;
    std::span<std::byte> bytes;  ///< Valid until the next round begins.
  };
  [[nodiscard]] std::optional<Items> receive();

  /// Call it when an exchange has handled all items. It frees blocks that have long been too large.
  void trim() noexcept;

 private:
  using Link = mail::Link;
  using Outbox = mail::Outbox;

  [[nodiscard]] std::atomic<Link>& list_of(std::size_t node_rank) const noexcept;
  void grow(Outbox& outbox, std::size_t bytes);
  [[nodiscard]] SharedFile::Extent allocate(std::size_t bytes);
  void free(const Link& block) noexcept;

  const Team& team_;
  std::size_t item_size_;
  std::size_t items_at_;  // in a block
  std::shared_ptr<SharedFile> file_;
  SharedFile::Mapping lists_;
  std::vector<SharedFile::Extent> freed_;  // to use again, as the file's size may be limited
  std::size_t extents_ = 0;                // that this rank has ever allocated
  std::uint64_t round_ = 0;
  bool has_posted_ = false;
  Link unread_{};
  RankMap<Outbox> outboxes_;                     // by node rank
  RankMap<std::array<mail::Block, 2>> senders_;  // the last two blocks of each, the latest first
};

}  // namespace transom::detail
