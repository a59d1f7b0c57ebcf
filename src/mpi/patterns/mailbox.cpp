#include "core/util/scope_exit.hpp"
#include "core/util/text.hpp"
#include "core/util/trace.hpp"
#include "mpi/comm/collectives.hpp"
#include "mpi/engine/engine_impl.hpp"
#include "mpi/patterns/calls.hpp"
#include "mpi/patterns/network_mail.hpp"
#include "mpi/patterns/node_mail.hpp"

#include <transom/dma/detail/mailbox_base.hpp>
#include <transom/dma/engine.hpp>
#include <transom/error.hpp>

#include <bit>
#include <vector>

namespace transom::detail {
namespace {

constexpr unsigned most_mail_cursors = 256;

/// For a mailbox that was moved from. It has no room, so nothing writes it.
MailCursor no_mail_cursor;

/// Collective.
const std::shared_ptr<AreaImpl>& with_agreed_type(const std::shared_ptr<AreaImpl>& area,
                                                  const ElementType& type) {
  const AllEqual types = area->begin_collective(calls::mailbox, AllEqual(type.id(), area->rank));
  if (types.all_equal()) return area;
  const auto items_on = [&](int rank) {
    const ElementType there = broadcast(area->context("a mailbox").team, type, rank);
    return concat(there.name.text(), " (", there.size, " B) on rank ", rank);
  };
  const std::string one = items_on(types.least().rank);
  throw InvalidArgument(concat("a mailbox must have the same items on all ranks, but has ", one,
                               ", and ", items_on(types.most().rank)));
}

}  // namespace

/// An exchange is a loop of rounds. In each, ranks send what has been pushed, and sum up the bytes
/// that they have pushed less those that they have handled. Handlers run only between rounds, so
/// all the terms of that sum held at one moment, and if it is 0 nothing is left anywhere.
class MailboxImpl {
 public:
  MailboxImpl(const std::shared_ptr<AreaImpl>& area, const ElementType& type)
      : cursors(std::min(most_mail_cursors, std::bit_ceil(static_cast<unsigned>(area->size)))),
        area_(with_agreed_type(area, type)),
        network_(*area, type) {
    AreaContext& context = area->context("a mailbox");
    node_ = NodeMail::open(context.team, type);
    const bool lacks_file = static_cast<bool>(
        context.collectives.allreduce_max(calls::mailbox, AnyRank(!node_, area->rank)));
    if (lacks_file) context.progress.start(true, false);
    needs_mpi_ = lacks_file || context.team.spans_nodes() || context.pool.route() != Route::shared;
    open_cursors_.reserve(cursors.size());
  }

  void push(int rank, std::span<const std::byte> items) {
    const AreaContext& context = ready("push");
    area_->check_rank("push", rank);
    MailCursor& cursor = cursors[static_cast<std::size_t>(rank) % cursors.size()];
    while (!items.empty()) {
      const bool has_room = cursor.rank == rank && cursor.next != cursor.end;
      if (!has_room) open(context, cursor, rank, items.size());
      const std::size_t bytes = std::min(items.size(), room_at(cursor));
      cursor.next = std::copy_n(items.data(), bytes, cursor.next);
      items = items.subspan(bytes);
    }
  }

  void exchange(const MailHandler& handler) {
    const AreaContext& context = ready("exchange");
    if (needs_mpi_) context.team.require_mpi("a mailbox's exchange off the shared route");
    if (std::exchange(is_exchanging_, true))
      throw InvalidState("a handler cannot call exchange on its own mailbox. Push, and return");
    const ScopeExit leave([this] { is_exchanging_ = false; });

    std::exception_ptr failure;
    for (;;) {
      const Outcome outcome = run_round(ready("exchange"), failure != nullptr);
      if (outcome.failed) {
        set_aside();
        if (failure) std::rethrow_exception(failure);
        throw PeerError(concat("a mailbox's exchange has ended early, as the handler on rank ",
                               outcome.failed.rank(), " threw an exception"));
      }
      if (!outcome.is_any_left) break;
      try {
        handle_arrivals(context, handler);
      } catch (...) {
        failure = std::current_exception();
        set_aside();
      }
    }
    if (node_) node_->trim();
    network_.trim();
  }

  std::vector<MailCursor> cursors;

 private:
  struct Outcome {
    bool is_any_left = false;
    AnyRank failed;
  };

  [[nodiscard]] static std::size_t room_at(const MailCursor& cursor) noexcept {
    return static_cast<std::size_t>(cursor.end - cursor.next);
  }

  [[nodiscard]] AreaContext& ready(const char* operation) const {
    AreaContext& context = area_->context(operation);
    if (!has_timed_out_) return context;
    throw InvalidState(concat(operation, " cannot use a mailbox whose exchange has timed out"));
  }

  /// Nothing for a rank whose items go as messages.
  [[nodiscard]] std::optional<std::size_t> node_rank_of(const AreaContext& context,
                                                        int rank) const {
    if (!node_ || context.route(rank) != Route::shared) return std::nullopt;
    return context.team.node_rank_of(rank);
  }

  void open(const AreaContext& context, MailCursor& cursor, int rank, std::size_t bytes) {
    if (cursor.end == nullptr) open_cursors_.push_back(&cursor);
    give_back(context, cursor);
    const std::optional<std::size_t> node_rank = node_rank_of(context, rank);
    const std::span room =
        node_rank ? node_->take_room(*node_rank, bytes) : network_.take_room(rank, bytes);
    cursor = {room.data(), room.data() + room.size(), rank};
    unhandled_ += room.size();
  }

  void give_back(const AreaContext& context, MailCursor& cursor) noexcept {
    const std::size_t bytes = room_at(cursor);
    if (bytes == 0) return;
    const std::optional<std::size_t> node_rank = node_rank_of(context, cursor.rank);
    node_rank ? node_->give_back(*node_rank, bytes) : network_.give_back(cursor.rank, bytes);
    unhandled_ -= bytes;
    cursor.end = cursor.next;
  }

  Outcome run_round(AreaContext& context, bool has_failed) {
    for (MailCursor* const cursor : open_cursors_) {
      give_back(context, *cursor);
      *cursor = {};
    }
    open_cursors_.clear();
    if (node_) node_->post();

    struct Terms {
      MinMax mailbox;
      AnyRank failed;
    };
    Terms terms{MinMax(network_.id()), {has_failed, area_->rank}};
    std::uint64_t left = 0;
    try {
      network_.send_with([&] {
        const std::span sum = context.collectives.allreduce(
            calls::mail_exchange, terms, std::as_bytes(std::span(&unhandled_, 1)),
            {DataType::uint64});
        std::memcpy(&left, sum.data(), sizeof left);
      });
    } catch (const Timeout&) {  // other ranks may yet read what has been posted
      has_timed_out_ = true;
      throw;
    }
    if (!terms.mailbox.all_equal()) {
      throw PeerError(concat("one rank called exchange on the area's mailbox number ",
                             terms.mailbox.least(), " while another called it on number ",
                             terms.mailbox.most(),
                             ". All ranks must make an area's collective calls in the same order"));
    }
    if (node_) node_->end_round();
    return {left != 0, terms.failed};
  }

  void handle_arrivals(const AreaContext& context, const MailHandler& handler) {
    const auto handle = [&](int from, std::span<std::byte> items) {
      const trace::Span span("handle", [&] { return trace::TraceArgs{from, items.size()}; });
      unhandled_ -= items.size();
      handler(from, items);
      if (area_->is_checked())
        std::ranges::fill(items, std::byte{0xff});  // so that later use shows
    };
    if (needs_mpi_ && !context.team.spans_nodes()) context.team.progress();  // as the round has not
    while (Inbox::Items* const items = network_.inbox().front()) {
      if (!items->receives.empty()) {
        context.team.wait_until(
            PollMode::mpi, [&] { return items->receives.are_complete(); },
            [&] { return concat("a mailbox's items from rank ", items->from); });
      }
      const ScopeExit pop([this] { network_.inbox().pop(); });
      handle(items->from, items->bytes);
    }
    while (const auto items = node_ ? node_->receive() : std::nullopt)
      handle(items->from, items->bytes);
  }

  /// Copies what is left of a round from its senders' memory, for the next exchange.
  void set_aside() noexcept {
    or_end_job("items for a mailbox would be lost", [this] {
      while (const auto items = node_ ? node_->receive() : std::nullopt) {
        network_.inbox().add(items->from, items->bytes);
      }
    });
  }

  std::shared_ptr<AreaImpl> area_;
  NetworkMail network_;
  std::unique_ptr<NodeMail> node_;
  std::vector<MailCursor*> open_cursors_;
  std::uint64_t unhandled_ = 0;  // this rank's term of the sum, which counts the cursors' room too
  bool needs_mpi_ = false;
  bool is_exchanging_ = false;
  bool has_timed_out_ = false;
};

MailboxBase::MailboxBase(const Engine& engine, const ElementType& type)
    : state_(std::make_unique<MailboxImpl>(Access::inside(engine).area(), type)),
      cursors_(state_->cursors.data()),
      mask_(static_cast<unsigned>(state_->cursors.size() - 1)) {}

MailboxBase::MailboxBase(MailboxBase&& other) noexcept : cursors_(&no_mail_cursor), mask_(0) {
  *this = std::move(other);
}

MailboxBase& MailboxBase::operator=(MailboxBase&& other) noexcept {
  state_ = std::move(other.state_);
  cursors_ = std::exchange(other.cursors_, &no_mail_cursor);
  mask_ = std::exchange(other.mask_, 0);
  return *this;
}

MailboxBase::~MailboxBase() = default;

void MailboxBase::push_all(int rank, std::span<const std::byte> items) {
  state().push(rank, items);
}

void MailboxBase::exchange(const MailHandler& handler) {
  const trace::Span span("exchange");
  state().exchange(handler);
}

MailboxImpl& MailboxBase::state() const {
  if (!state_) throw_empty("mailbox");
  return *state_;
}

}  // namespace transom::detail
