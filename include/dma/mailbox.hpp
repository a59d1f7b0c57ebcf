#pragma once

#include <transom/dma/detail/mailbox_base.hpp>
#include <transom/dma/engine.hpp>
#include <transom/layout/detail/element_type.hpp>
#include <transom/layout/element.hpp>

#include <concepts>
#include <ranges>
#include <span>

namespace transom {

/// Carries items to ranks that do not know how many will come, or from where.
///
/// A mailbox has no capacity. It takes memory for the items that are on their way, and for the
/// ranks that it addresses, and gives back what it has not needed for some exchanges.
///
/// Only one thread at a time may use a mailbox. Its destructor is not collective, and drops the
/// items that no exchange has handled.
template <Element T>
class Mailbox {
  static_assert(alignof(T) <= 4096, "an item is aligned to at most 4 KiB");

 public:
  /// Collective over the engine's area, which the mailbox keeps alive; it does not keep the engine.
  /// If the ranks' item types differ, all throw InvalidArgument.
  explicit Mailbox(const Engine& engine) : base_(engine, detail::element_type_of<T>) {}

  /// Copies an item, for `rank` to handle in an exchange. That may be this rank. It never waits for
  /// another rank. Throws InvalidArgument if there is no such rank.
  [[gnu::always_inline]] void push(int rank, const T& item) { base_.push(rank, item); }

  /// The same for a contiguous range of items.
  template <std::ranges::contiguous_range Items>
  void push(int rank, const Items& items) requires(
      std::same_as<std::ranges::range_value_t<Items>, std::remove_const_t<T>>) {
    base_.push_all(rank, std::as_bytes(std::span(items)));
  }

  /// Calls `handler(from, items)` with the items that come to this rank. Collective: it returns
  /// once every item on every rank has been handled, also those that handlers push. Each is handled
  /// once, and those from one rank in their order, in one call or in several. `items` lasts for
  /// that call.
  ///
  /// If a handler throws, the exception reaches its caller, and the other ranks get a PeerError.
  /// The items of that call count as handled, and all others wait for the next exchange.
  template <std::invocable<int, std::span<const T>> Handler>
  void exchange(Handler&& handler) {
    auto call = [&handler](int from, std::span<const std::byte> items) {
      handler(from, std::span(detail::to_pointer<const T>(detail::address_of(items.data())),
                              items.size() / sizeof(T)));
    };
    base_.exchange(std::ref(call));
  }

 private:
  detail::MailboxBase base_;
};

}  // namespace transom
