#include "mpi/halo/neighbours.hpp"

#include "core/text.hpp"
#include "mpi/allocate.hpp"
#include "mpi/node_memory.hpp"

#include <transom/error.hpp>

namespace transom::detail::halo {

Neighbours::Neighbours(const std::shared_ptr<AreaState>& area, std::span<const Link> links,
                       std::size_t room)
    : area_(*area), fabric_(area->fabric("a halo")), room_(room), messages_(links.size()) {
  for (const Link& link : links) {
    contacts_.push_back({link, fabric_.is_direct(link.rank)});
  }
  try {
    connect_cables();
    fabric_.team.together([&] { reserve_cables(); });
    open_mailboxes(area, links);
  } catch (...) {
    hang_up();
    throw;
  }
}

void Neighbours::connect_cables() {
  std::vector<int> ranks;
  for (const Contact& contact : contacts_) ranks.push_back(contact.link.rank);
  const std::vector<Cable*> cables = fabric_.switchboard.connect(ranks);
  for (std::size_t i = 0; i < cables.size(); ++i) contacts_[i].cable = cables[i];
}

void Neighbours::reserve_cables() {
  std::size_t bytes = 0;
  for (const Contact& contact : contacts_) {
    if (!contact.is_near)
      bytes += (contact.link.cells[outward] + contact.link.cells[inward]) * room_;
  }
  // The heap may grant what the system cannot back, and the job then dies in an exchange.
  if (const Room left = room_for_window(1); bytes > left.bytes) {
    throw OutOfMemory(concat("cannot reserve ", bytes_text(bytes),
                             " for a halo's messages on host ", host_name(), ": ", left.limit,
                             ". Lower HaloOptions::cell_bytes"));
  }
  for (const Contact& contact : contacts_) {
    if (contact.is_near) continue;
    contact.cable->reserve(sizeof(Header) + contact.link.cells[outward] * room_,
                           sizeof(Header) + contact.link.cells[inward] * room_);
  }
}

void Neighbours::open_mailboxes(const std::shared_ptr<AreaState>& area,
                                std::span<const Link> links) {
  const auto size_of_one = [&](const Contact& contact, Way way) {
    return sizeof(Letterhead) + align_up(contact.link.cells[way] * room_, alignof(Letterhead));
  };
  std::vector<std::size_t> own;
  std::size_t bytes = 0;
  for (const Contact& contact : contacts_) {
    own.push_back(bytes);
    if (contact.is_near) bytes += 2 * size_of_one(contact, inward);
  }
  memory_ =
      allocate(area, {Collective::halo_buffers, bytes, 1, alignof(Letterhead), {.name = "halo"}});
  const std::vector<std::size_t> theirs = swap_over(fabric_.team, links, own);

  for (std::size_t i = 0; i < contacts_.size(); ++i) {
    Contact& contact = contacts_[i];
    if (!contact.is_near) continue;
    for (const Way way : {outward, inward}) {
      const std::uintptr_t first = way == inward
                                       ? memory_->place(area_.rank).address + own[i]
                                       : memory_->place(contact.link.rank).address + theirs[i];
      contact.mailboxes[way] = {to_pointer<Letterhead>(first),
                                to_pointer<Letterhead>(first + size_of_one(contact, way))};
    }
  }
}

void Neighbours::require_access(std::size_t cell_bytes) const {
  if (fabric_.team.may_enter_mpi()) return;
  if (cell_bytes > room_) fabric_.team.require_mpi("an exchange beyond HaloOptions::cell_bytes");
  if (!std::ranges::all_of(contacts_, &Contact::is_near)) {
    fabric_.team.require_mpi("a halo exchange off the shared route");
  }
}

void Neighbours::listen(const Header& header, std::size_t cell_bytes) {
  ++rounds_begun_;
  header_ = header;
  is_wide_ = cell_bytes > room_;
  for (const Contact& contact : contacts_) {
    if (!uses_cable(contact)) continue;
    contact.cable->listen(sizeof(Header) + contact.link.cells[outward] * cell_bytes,
                          sizeof(Header) + contact.link.cells[inward] * cell_bytes);
  }
}

std::span<std::byte* const> Neighbours::messages(Way way) noexcept {
  std::ranges::transform(contacts_, messages_.begin(), [&](const Contact& contact) {
    if (!uses_cable(contact)) return reinterpret_cast<std::byte*>(&mailbox(contact, way) + 1);
    return (way == outward ? contact.cable->outgoing() : contact.cable->incoming()) +
           sizeof(Header);
  });
  return messages_;
}

/// A near neighbour always gets the signature by mailbox, as it may not expect a cable.
void Neighbours::send() {
  for (const Contact& contact : contacts_) {
    if (!contact.is_near) continue;
    Letterhead& head = mailbox(contact, outward);
    head.header = header_;
    head.round.store(rounds_begun_, std::memory_order_release);
  }
  for (const Contact& contact : contacts_) {
    if (!uses_cable(contact)) continue;
    std::memcpy(contact.cable->outgoing(), &header_, sizeof header_);
    contact.cable->send();
  }
}

void Neighbours::receive() {
  unsigned turns = 0;
  for (const Contact& contact : contacts_) {
    const auto is_here = [&] {
      // What it sent before it left is seen only by looking afterwards.
      const bool has_left = ++turns % 256 == 0 && is_lost(contact);
      if (has_arrived(contact)) return true;
      if (!has_left) return false;
      if (has_begun(contact)) compare(contact);  // which may be why it left
      throw PeerError(concat("a halo exchange cannot complete: rank ", contact.link.rank,
                             " has dropped its halo, failed in it, or entered MPI_Finalize"));
    };
    const auto what = [&] {
      return concat("rank ", contact.link.rank, "'s cells in a halo exchange, having had those of ",
                    &contact - contacts_.data(), " of its ", contacts_.size(), " neighbours");
    };
    Agreement::Vigil vigil({Wait::exchange});
    fabric_.team.wait_until(Awaited::memory, is_here, what, [&] {
      // A message of another size never completes.
      has_begun(contact) ? compare(contact) : fabric_.agreement.keep_vigil(vigil, 0, what);
    });
  }
}

bool Neighbours::has_begun(const Contact& contact) const {
  if (!contact.is_near) return contact.cable->has_heard();
  return mailbox(contact, inward).round.load(std::memory_order_acquire) == rounds_begun_;
}

bool Neighbours::has_arrived(const Contact& contact) const {
  if (!(contact.is_near ? has_begun(contact) : contact.cable->is_complete())) return false;
  compare(contact);
  return !contact.is_near || !is_wide_ || contact.cable->is_complete();
}

bool Neighbours::is_lost(const Contact& contact) const {
  if (!contact.is_near) return contact.cable->is_lost();
  if (has_begun(contact)) return is_wide_ && contact.cable->is_lost();
  return contact.mailboxes[inward][0]->has_hung_up.load(std::memory_order_acquire) ||
         fabric_.agreement.is_leaving(contact.link.rank);
}

void Neighbours::compare(const Contact& contact) const {
  Header theirs;
  std::memcpy(&theirs,
              contact.is_near ? static_cast<void*>(&mailbox(contact, inward).header)
                              : contact.cable->incoming(),
              sizeof theirs);
  if (theirs.signature == header_.signature) return;
  const auto text = [](const Header& one) {
    const Signature& signature = one.signature;
    return concat(signature.fields, signature.fields == 1 ? " field" : " fields", " with ",
                  signature.cell_bytes, " bytes a cell (", one.types.text(),
                  one.types.is_full() ? "...)" : ")");
  };
  throw InvalidArgument(
      concat("rank ", area_.rank, " exchanges ", text(header_), ", but rank ", contact.link.rank,
             " exchanges ", text(theirs),
             ". All ranks must give the same types and levels, in the same order"));
}

void Neighbours::hang_up() noexcept {
  for (const Contact& contact : std::exchange(contacts_, {})) {
    if (!area_.open) return;
    try {
      if (contact.cable != nullptr) fabric_.switchboard.disconnect(*contact.cable);
    } catch (const std::exception& error) {
      warn(error.what());
    }
    if (Letterhead* const head = contact.mailboxes[outward][0]) {
      head->has_hung_up.store(true, std::memory_order_release);
    }
  }
}

}  // namespace transom::detail::halo
