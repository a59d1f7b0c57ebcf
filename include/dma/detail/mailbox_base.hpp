#pragma once

#include <transom/export.hpp>
#include <transom/layout/detail/element_type.hpp>

#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <span>

namespace transom {

class Engine;

namespace detail {

class MailboxImpl;

/// Room for a whole number of items, behind those that have been pushed to one rank.
struct MailCursor {
  std::byte* next = nullptr;
  std::byte* end = nullptr;
  int rank = 0;
};

using MailHandler = std::function<void(int from, std::span<const std::byte> items)>;

/// A Mailbox without the type of its items.
class TRANSOM_EXPORT MailboxBase {
 public:
  MailboxBase(const Engine& engine, const ElementType& type);
  MailboxBase(MailboxBase&& other) noexcept;
  MailboxBase& operator=(MailboxBase&& other) noexcept;
  ~MailboxBase();

  template <class T>
  [[gnu::always_inline]] void push(int rank, const T& item) {
    MailCursor& cursor = cursors_[static_cast<unsigned>(rank) & mask_];
    std::byte* const room = cursor.next;
    if (room == cursor.end || cursor.rank != rank) [[unlikely]] {
      return push_all(rank, std::as_bytes(std::span(&item, 1)));
    }
    cursor.next = room + sizeof item;
    std::memcpy(room, &item, sizeof item);
  }

  void push_all(int rank, std::span<const std::byte> items);
  void exchange(const MailHandler& handler);

 private:
  [[nodiscard]] MailboxImpl& state() const;

  std::unique_ptr<MailboxImpl> state_;
  MailCursor* cursors_;  // by the low bits of their ranks
  unsigned mask_;
};

}  // namespace detail
}  // namespace transom
