#pragma once

#include "mpi/area_state.hpp"
#include "mpi/halo/cable.hpp"
#include "mpi/halo/fields.hpp"
#include "mpi/transfers.hpp"

#include <atomic>
#include <memory>
#include <span>
#include <vector>

namespace transom::detail::halo {

/// The messages of a halo on the host. On the shared route one is written straight into the
/// neighbour's mailbox, if it fits. Any other goes by a Cable, as both ends are known to be in the
/// library.
///
/// A link has two mailboxes each way, used in turn. Nobody has to say that one is free: a rank can
/// be only one round ahead of a neighbour, as it needs that one's message.
class Neighbours {
 public:
  /// Collective.
  Neighbours(const std::shared_ptr<AreaState>& area, std::span<const Link> links, std::size_t room);
  Neighbours(const Neighbours&) = delete;
  Neighbours& operator=(const Neighbours&) = delete;
  ~Neighbours() { hang_up(); }

  /// Throws InvalidState if such an exchange needs cables, and this thread may not enter MPI.
  void require_access(std::size_t cell_bytes) const;

  /// Begins an exchange.
  void listen(const Header& header, std::size_t cell_bytes);

  /// Where this round's message of each link is.
  [[nodiscard]] std::span<std::byte* const> messages(Way way) noexcept;

  /// A round is `send`, and then `receive`, which throws if a neighbour differs or has left.
  void send();
  void receive();

  /// Tells the neighbours that no more will come.
  void hang_up() noexcept;

 private:
  struct alignas(128) Letterhead {
    std::atomic<std::uint64_t> round;
    std::atomic<bool> has_hung_up;
    Header header;
  };

  struct Contact {
    const Link& link;
    bool is_near;
    Cable* cable = nullptr;
    std::array<std::array<Letterhead*, 2>, 2> mailboxes{};  // by Way, and by the round's parity
  };

  [[nodiscard]] bool uses_cable(const Contact& contact) const noexcept {
    return !contact.is_near || is_wide_;
  }
  void connect_cables();
  void reserve_cables();
  void open_mailboxes(const std::shared_ptr<AreaState>& area, std::span<const Link> links);
  [[nodiscard]] bool has_begun(const Contact& contact) const;
  [[nodiscard]] bool has_arrived(const Contact& contact) const;
  [[nodiscard]] bool is_lost(const Contact& contact) const;
  [[nodiscard]] Letterhead& mailbox(const Contact& contact, Way way) const noexcept {
    return *contact.mailboxes[way][rounds_begun_ % 2];
  }
  void compare(const Contact& contact) const;

  const AreaState& area_;
  Fabric& fabric_;
  std::size_t room_;
  std::shared_ptr<Allocation> memory_;
  std::vector<Contact> contacts_;
  std::vector<std::byte*> messages_;
  Header header_;
  std::uint64_t rounds_begun_ = 0;
  bool is_wide_ = false;  // whether this round's cells are too large for a mailbox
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
  team.wait_to_the_end("the neighbours to build a halo", [&] { return transfers.are_complete(); });
  return taken;
}

}  // namespace transom::detail::halo
