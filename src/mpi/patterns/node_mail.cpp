#include "mpi/patterns/node_mail.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/prefetch.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/runtime/node_memory.hpp"

#include <transom/layout/detail/view_descriptor.hpp>

#include <bit>

namespace transom::detail {
namespace {

constexpr std::size_t link_unit = 4 * kib;  // which divides every page size

/// Each line of a block comes from another core, so this much is asked for before it is needed.
constexpr std::size_t prefetched = 16 * kib;

template <bool ToWrite>
void prefetch_block(const mail::Block& block, std::size_t bytes) noexcept {
  for (std::size_t at = 0; at < std::min(bytes, prefetched); at += cache_line) {
    ToWrite ? prefetch_to_write(block.memory.get() + at)
            : __builtin_prefetch(block.memory.get() + at);
  }
}

}  // namespace

SharedFile::Extent mail::Link::extent() const noexcept {
  if (first_page == 0) return {};
  return {first_page * link_unit, std::uint64_t{1} << log_bytes};
}

std::unique_ptr<NodeMail> NodeMail::open(const Team& team, const ElementType& type) {
  const std::shared_ptr<SharedFile> file = SharedFile::open(team);
  SharedFile::Extent lists;
  all_or_none(team, [&] {
    if (file && team.node_rank() == 0)
      lists = file->allocate(team.node_ranks().size() * sizeof(mail::Lists));
  });
  lists = gather_on_node(team, lists).front();
  std::unique_ptr<NodeMail> mail;
  all_or_none(team, [&] {
    if (file) mail = std::make_unique<NodeMail>(team, type, file, lists);
  });
  return mail;
}

NodeMail::NodeMail(const Team& team, const ElementType& type, std::shared_ptr<SharedFile> file,
                   const SharedFile::Extent& lists)
    : team_(team),
      item_size_(type.size),
      items_at_(std::max(type.alignment, cache_line)),
      file_(std::move(file)),
      lists_(file_->map(lists)) {
  static_assert(std::atomic<Link>::is_always_lock_free, "processes share these atomics");
}

std::atomic<mail::Link>& NodeMail::list_of(std::size_t node_rank) const noexcept {
  return to_pointer<mail::Lists>(address_of(lists_.get()))[node_rank].first[round_ % 2];
}

std::span<std::byte> NodeMail::take_room(std::size_t node_rank, std::size_t bytes) {
  Outbox& outbox = outboxes_.find_or_add(static_cast<int>(node_rank));
  const std::size_t first = items_at_ + outbox.filled;
  if (first + bytes > outbox.filling.size()) grow(outbox, first + bytes);
  if (outbox.filled == 0) prefetch_block<true>(outbox.filling, outbox.filling.used);
  const std::size_t room = (outbox.filling.size() - first) / item_size_ * item_size_;
  outbox.filled += room;
  return {outbox.filling.memory.get() + first, room};
}

void NodeMail::give_back(std::size_t node_rank, std::size_t bytes) noexcept {
  outboxes_.find(static_cast<int>(node_rank))->filled -= bytes;
}

SharedFile::Extent NodeMail::allocate(std::size_t bytes) {
  const auto found = std::ranges::find(freed_, bytes, &SharedFile::Extent::bytes);
  if (found == freed_.end()) {
    freed_.reserve(std::bit_ceil(++extents_));
    return file_->allocate(bytes);
  }
  const SharedFile::Extent extent = *found;
  file_->reuse(extent);
  freed_.erase(found);
  return extent;
}

void NodeMail::free(const Link& block) noexcept {
  if (block == Link{}) return;
  file_->free(freed_.emplace_back(block.extent()));
}

void NodeMail::grow(Outbox& outbox, std::size_t bytes) {
  const SharedFile::Extent extent = allocate(std::bit_ceil(std::max(bytes, page_size())));
  mail::Block larger{
      {extent.offset / link_unit & 0xffffffffffU,
       static_cast<unsigned>(std::countr_zero(extent.bytes)) & 0x3fU, team_.node_rank() & 0x3ffffU},
      file_->map(extent)};
  if (outbox.filled != 0) {
    std::memcpy(larger.memory.get() + items_at_, outbox.filling.memory.get() + items_at_,
                outbox.filled);
  }
  free(std::exchange(outbox.filling, std::move(larger)).link);
}

void NodeMail::post() noexcept {
  if (std::exchange(has_posted_, true)) return;
  outboxes_.for_each([this](int node_rank, Outbox& outbox) {
    if (outbox.filled == 0) return;
    std::swap(outbox.filling, outbox.posted);
    outbox.posted.used = items_at_ + outbox.filled;
    outbox.use.add(outbox.filled);
    const Link next = list_of(static_cast<std::size_t>(node_rank))
                          .exchange(outbox.posted.link, std::memory_order_relaxed);
    *to_pointer<mail::Header>(address_of(outbox.posted.memory.get())) = {
        next, std::exchange(outbox.filled, 0)};
  });
}

void NodeMail::end_round() noexcept {
  std::atomic<Link>& list = list_of(team_.node_rank());
  unread_ = list.load(std::memory_order_relaxed);
  if (unread_ != Link{}) list.store({}, std::memory_order_relaxed);
  ++round_;
  has_posted_ = false;
}

std::optional<NodeMail::Items> NodeMail::receive() {
  if (unread_ == Link{}) return std::nullopt;
  auto& [latest, earlier] = senders_.find_or_add(static_cast<int>(unread_.sender));
  if (latest.link != unread_) {
    if (earlier.link != unread_) earlier = {unread_, file_->map(unread_.extent())};
    std::swap(latest, earlier);
  }
  prefetch_block<false>(latest, latest.used);
  const auto header = *to_pointer<mail::Header>(address_of(latest.memory.get()));
  unread_ = header.next;
  latest.used = items_at_ + header.bytes;
  return Items{team_.node_ranks()[latest.link.sender],
               {latest.memory.get() + items_at_, header.bytes}};
}

/// Both blocks are free, and most exchanges need only one, so the next begins with the larger.
void NodeMail::trim() noexcept {
  outboxes_.erase_if([this](int /*node_rank*/, Outbox& outbox) {
    if (outbox.posted.size() >= outbox.filling.size()) std::swap(outbox.filling, outbox.posted);
    if (!outbox.use.end_exchange(outbox.filling.size())) return false;
    free(outbox.filling.link);
    free(outbox.posted.link);
    return true;
  });
}

}  // namespace transom::detail
