#include "mpi/patterns/network_mail.hpp"

#include <list>
#include <map>

namespace transom::detail {
namespace {

constexpr int mail_tag = transport_tags_end;

/// Up to this size, copying at both ends costs less than a second message.
constexpr std::size_t most_mail_in_batch = quirks::most_eager_bytes - wire::room_for_headers;

}  // namespace

/// The start of the handler's payload. The items follow, unless they have a message of their own.
struct MailHeader {
  std::uint64_t mailbox;
  std::uint64_t bytes;
};

/// The inboxes of an area's mailboxes, and the handler that fills them. It keeps all memory that
/// MPI may be using, as destroying a mailbox does not wait.
class MailDirectory final : public AreaExtension {
 public:
  explicit MailDirectory(AreaContext& context)
      : handler(context.am.add_handler(
            [this](int origin, std::span<const std::byte> payload) { deliver(origin, payload); })),
        team_(context.team) {}

  /// Collective.
  static MailDirectory& of(AreaImpl& area) {
    if (auto* const found = area.extension<MailDirectory>()) return *found;
    area.attach(std::make_shared<MailDirectory>(area.context("a mailbox")));
    return *area.extension<MailDirectory>();
  }

  std::uint64_t add(const std::shared_ptr<Inbox>& inbox) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(inboxes_, [](const auto& one) {
      return one.second.use_count() == 1 && one.second->clear();
    });
    inboxes_.emplace(++last_id_, inbox);
    return last_id_;
  }

  /// Keeps the items of sends that an error has interrupted.
  void adopt(ByteBuffer items) { abandoned_.push_back(std::move(items)); }

  void drain() override {
    std::unique_lock lock(mutex_);
    const auto all = inboxes_;
    lock.unlock();
    for (const auto& [id, inbox] : all) {
      while (Inbox::Items* const items = inbox->front()) {
        team_.wait_to_the_end("items for a mailbox",
                              [&] { return items->receives.are_complete(); });
        inbox->pop();
      }
    }
    team_.wait_to_the_end("a mailbox's items to leave", [&] { return sends.are_complete(); });
  }

  /// A rank that was in an exchange instead may have sent more since `drain`.
  void tear_down(const char* /*reason*/) override { drain(); }

  const HandlerId handler;
  RequestSet sends;  ///< Of the exchange in progress.

 private:
  /// Items for a mailbox that is gone go to an inbox that nobody reads, as they must be received.
  void deliver(int origin, std::span<const std::byte> payload) {
    MailHeader header{};
    std::memcpy(&header, payload.data(), sizeof header);
    payload = payload.subspan(sizeof header);
    or_end_job("items for a mailbox would be lost", [&] {
      const std::scoped_lock lock(mutex_);
      std::shared_ptr<Inbox>& inbox = inboxes_[header.mailbox];
      if (!inbox) inbox = std::make_shared<Inbox>(1);
      payload.empty() ? inbox->receive({team_.comm(), origin, mail_tag}, header.bytes)
                      : inbox->add(origin, payload);
    });
  }

  const Team& team_;
  SpinLock mutex_;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, std::shared_ptr<Inbox>> inboxes_;
  std::list<ByteBuffer> abandoned_;
};

NetworkMail::NetworkMail(AreaImpl& area, const ElementType& type)
    : context_(area.context("a mailbox")),
      directory_(MailDirectory::of(area)),
      item_size_(type.size),
      inbox_(std::make_shared<Inbox>(type.alignment)),
      id_(directory_.add(inbox_)) {}

std::span<std::byte> NetworkMail::take_room(int rank, std::size_t bytes) {
  ByteBuffer& items = outboxes_.find_or_add(rank).items;
  std::byte* const room = items.extend(bytes);
  const std::size_t more = (items.capacity() - items.size()) / item_size_ * item_size_;
  items.extend(more);
  return {room, bytes + more};
}

void NetworkMail::give_back(int rank, std::size_t bytes) noexcept {
  ByteBuffer& items = outboxes_.find(rank)->items;
  items.truncate(items.size() - bytes);
}

/// It waits for its sends before the round, as a receiver may stop making progress after that.
void NetworkMail::send() {
  try {
    outboxes_.for_each([this](int rank, Outbox& outbox) {
      if (outbox.items.size() != 0) send_to(rank, outbox.items.span());
      outbox.use.add(outbox.items.size());
      outbox.items.truncate(0);
    });
    if (directory_.sends.empty()) return;
    context_.team.wait_until(
        PollMode::mpi, [this] { return directory_.sends.are_complete(); },
        "the other ranks to receive a mailbox's items");
  } catch (...) {
    outboxes_.for_each(
        [this](int /*rank*/, Outbox& one) { directory_.adopt(std::move(one.items)); });
    throw;
  }
}

void NetworkMail::send_to(int rank, std::span<const std::byte> items) {
  MpiAmTransport& am = context_.am;
  const auto send_now = [&](Batch&& batch) {
    if (!am.send(rank, std::move(batch), false)) am.await_room(rank);
  };
  const bool may_carry = context_.round_carrier.can_carry_to(rank);
  if (may_carry && carried_)
    send_now(*std::exchange(carried_, std::nullopt));  // its round has failed

  const bool fits = items.size() <= most_mail_in_batch;
  const MailHeader header{id_, items.size()};
  Batch batch = am.new_batch(fits ? items.size() : 0);
  batch.call(directory_.handler, std::as_bytes(std::span(&header, 1)),
             fits ? items : items.first(0));
  if (fits && may_carry) {
    carried_ = std::move(batch);
    return;
  }
  const bool has_room = am.send(rank, std::move(batch), false);
  if (!fits) {
    for_each_message(items, [&](std::span<const std::byte> piece) {
      directory_.sends.send(piece, {context_.team.comm(), rank, mail_tag});
    });
  }
  if (!has_room) am.await_room(rank);
}

void NetworkMail::trim() noexcept {
  inbox_->trim();
  outboxes_.erase_if([](int /*rank*/, Outbox& outbox) {
    return outbox.use.end_exchange(outbox.items.capacity());
  });
}

}  // namespace transom::detail
