#include "mpi/patterns/network_mail.hpp"

#include "mpi/transport/batch/aggregating_channel.hpp"

#include <map>

namespace transom::detail {
namespace {

/// Each of so many ranks gets a buffer for a whole message at once. The others' grow as they fill.
constexpr std::size_t most_roomy_outboxes = 8;

/// The inboxes of an area's mailboxes, and the handler that fills them. Its payload is a mailbox's
/// id, and then items.
class InboxDirectory final : public AreaExtension {
 public:
  /// Collective.
  static InboxDirectory& of(AreaImpl& area) {
    if (auto* const found = area.extension<InboxDirectory>()) return *found;
    const auto made = std::make_shared<InboxDirectory>();
    made->handler = area.context("a mailbox")
                        .am.add_handler([made](int origin, std::span<const std::byte> payload) {
                          made->deliver(origin, payload);
                        });
    area.attach(made);
    return *made;
  }

  std::uint64_t add(const std::shared_ptr<Inbox>& inbox) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(inboxes_, [](const auto& one) { return one.second.expired(); });
    inboxes_.emplace(++last_id_, inbox);
    return last_id_;
  }

  HandlerId handler{};

 private:
  void deliver(int origin, std::span<const std::byte> payload) {
    std::uint64_t id = 0;
    if (payload.size() <= sizeof id) return;
    std::memcpy(&id, payload.data(), sizeof id);
    const std::scoped_lock lock(mutex_);
    const auto found = inboxes_.find(id);
    if (const auto inbox = found != inboxes_.end() ? found->second.lock() : nullptr) {
      or_end_job("items for a mailbox would be lost",
                 [&] { inbox->add(origin, payload.subspan(sizeof id)); });
    }
  }

  SpinLock mutex_;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, std::weak_ptr<Inbox>> inboxes_;
};

}  // namespace

NetworkMail::NetworkMail(AreaImpl& area, std::size_t item_size, const std::shared_ptr<Inbox>& inbox)
    : context_(area.context("a mailbox")),
      handler_(InboxDirectory::of(area).handler),
      id_(InboxDirectory::of(area).add(inbox)),
      item_size_(item_size),
      full_batch_(std::max(AggregatingChannel::message_limits().bulk_piece, item_size + 64)) {}

std::size_t NetworkMail::room_in(const Batch& batch) const noexcept {
  return (full_batch_ - batch.message.size()) / item_size_ * item_size_;
}

std::span<std::byte> NetworkMail::take_room(int rank, std::size_t bytes_wanted) {
  const bool is_roomy = outboxes_.size() < most_roomy_outboxes;
  std::vector<Batch>& batches = outboxes_.find_or_add(rank);
  if (batches.empty() || room_in(batches.back()) == 0) {
    Batch batch = context_.am.new_batch(!batches.empty() ? full_batch_
                                        : is_roomy       ? quirks::most_eager_bytes
                                                         : bytes_wanted);
    batch.call(handler_, std::as_bytes(std::span(&id_, 1)));
    batches.push_back(std::move(batch));
  }
  Batch& batch = batches.back();
  const std::size_t spare = batch.message.capacity() - batch.message.size();
  const std::size_t cheap = batches.size() > 1 ? full_batch_ : spare;
  const std::size_t bytes =
      std::min(std::max(bytes_wanted, cheap / item_size_ * item_size_), room_in(batch));
  return {batch.lengthen_call(bytes), bytes};
}

void NetworkMail::give_back(int rank, std::size_t bytes) noexcept {
  outboxes_.find(rank)->back().shorten_call(bytes);
}

void NetworkMail::send() {
  const auto send_now = [this](int rank, Batch&& batch) {
    if (!context_.am.send(rank, std::move(batch), false)) context_.am.await_room(rank);
  };
  outboxes_.erase_if([&](int rank, std::vector<Batch>& batches) {
    const bool may_carry = context_.round_carrier.can_carry_to(rank);
    for (Batch& batch : batches) {
      if (!may_carry) {
        send_now(rank, std::move(batch));
      } else if (auto earlier = std::exchange(carried_, std::move(batch))) {
        send_now(rank, std::move(*earlier));
      }
    }
    return true;
  });
}

}  // namespace transom::detail
