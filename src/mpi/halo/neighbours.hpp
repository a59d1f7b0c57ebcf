#pragma once

#include "mpi/area_state.hpp"
#include "mpi/halo/cable.hpp"
#include "mpi/halo/fields.hpp"
#include "mpi/post/pending.hpp"

#include <atomic>
#include <memory>
#include <span>
#include <vector>

namespace transom::detail::halo {

/// The messages of a halo on the host. On the shared route one is written straight into the
/// neighbour's mailbox. Any other goes by a Cable, as both ends are known to be in the library.
///
/// A link has two mailboxes each way, used in turn. Nobody has to say that one is free: a rank can
/// be only one round ahead of a neighbour, as it needs that one's message.
class Neighbours {
 public:
  /// A cable's message has all of a cell, and a mailbox's only as much as it has room for.
  enum Which : std::uint8_t { by_mailbox = 1, by_cable = 2, all = by_mailbox | by_cable };

  /// Collective.
  Neighbours(const std::shared_ptr<AreaState>& area, std::span<const Link> links, std::size_t room);
  Neighbours(const Neighbours&) = delete;
  Neighbours& operator=(const Neighbours&) = delete;
  ~Neighbours() { hang_up(); }

  /// Throws InvalidState if it has cables, and this thread may not enter MPI.
  void require_access() const;

  /// Begins an exchange.
  void listen(const Signature& signature, std::size_t cell_bytes);

  /// Where this round's message of each link is; null for the other links.
  [[nodiscard]] std::span<std::byte* const> messages(Way way, Which which) noexcept;

  /// A round is `send`, and then `receive`, which throws if a neighbour differs or has left.
  void send(Which which);
  void receive(Which which);

  /// Tells the neighbours that no more will come.
  void hang_up() noexcept;

 private:
  struct alignas(128) Letterhead {
    std::atomic<std::uint64_t> round;
    std::atomic<bool> has_hung_up;
    Signature signature;
  };

  struct Contact {
    const Link& link;
    Cable* cable = nullptr;
    std::array<std::array<Letterhead*, 2>, 2> mailboxes{};  // by Way, and by the round's parity

    [[nodiscard]] bool is(Which which) const noexcept {
      return (which & (cable != nullptr ? by_cable : by_mailbox)) != 0;
    }
  };

  void reserve_cables(std::size_t room);
  void open_mailboxes(const std::shared_ptr<AreaState>& area, std::span<const Link> links,
                      std::size_t room);
  [[nodiscard]] bool has_arrived(const Contact& contact) const;
  [[nodiscard]] bool is_lost(const Contact& contact) const;
  void compare(const Contact& contact) const;

  const AreaState& area_;
  Fabric& fabric_;
  std::shared_ptr<Allocation> memory_;
  std::vector<Contact> contacts_;
  std::vector<std::byte*> messages_;
  Signature signature_;
  std::uint64_t rounds_begun_ = 0;
  bool has_cables_ = false;
};

/// Gives a value to the rank of each link, and returns those that they give. Collective.
template <class T>
[[nodiscard]] std::vector<T> swap_over(const Team& team, std::span<const Link> links,
                                       const std::vector<T>& given) {
  std::vector<T> taken(links.size());
  Transfers transfers;
  for (std::size_t i = 0; i < links.size(); ++i) {
    transfers.receive(std::as_writable_bytes(std::span(&taken[i], 1)), team, links[i].rank,
                      plan_tag);
    transfers.send(std::as_bytes(std::span(&given[i], 1)), team, links[i].rank, plan_tag);
  }
  team.wait_until(Awaited::mpi, [&] { return transfers.are_complete(); });
  return taken;
}

}  // namespace transom::detail::halo
