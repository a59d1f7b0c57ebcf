#include "mpi/plan/neighbour_exchange.hpp"

#include "core/util/text.hpp"
#include "mpi/area/allocate.hpp"
#include "mpi/runtime/node_memory.hpp"

#include <transom/error.hpp>

namespace transom::detail::halo {

Neighbours::Neighbours(const std::shared_ptr<AreaState>& area, std::span<const Link> links)
    : area_(*area), fabric_(area->fabric("a halo")), messages_(links.size()) {
  for (const Link& link : links) contacts_.push_back({link});
  try {
    open_mailboxes(area, links);
    connect_cables();
  } catch (...) {
    hang_up();
    throw;
  }
}

void Neighbours::open_mailboxes(const std::shared_ptr<AreaState>& area,
                                std::span<const Link> links) {
  const std::shared_ptr<SharedFile> file = fabric_.switchboard.file();
  const auto is_near = [&](const Link& link) { return file && fabric_.is_direct(link.rank); };
  std::vector<std::size_t> own;
  std::size_t bytes = 0;
  for (const Link& link : links) {
    own.push_back(bytes);
    if (is_near(link)) bytes += sizeof(Mailbox::Slots);
  }
  slots_ = allocate(
      area, {Collective::halo_buffers, bytes, 1, alignof(Mailbox::Slots), {.name = "halo"}});
  const std::vector<std::size_t> theirs = swap_over(fabric_.team, links, own);

  const auto slots_at = [&](int rank, std::size_t offset) -> Mailbox::Slots& {
    return *to_pointer<Mailbox::Slots>(slots_->place(rank).address + offset);
  };
  for (std::size_t i = 0; i < links.size(); ++i) {
    if (!is_near(links[i])) continue;
    contacts_[i].mailbox.emplace(file, slots_at(links[i].rank, theirs[i]),
                                 slots_at(area_.rank, own[i]));
  }
}

void Neighbours::connect_cables() {
  std::vector<int> ranks;
  for (const Contact& contact : contacts_) {
    if (!contact.mailbox) ranks.push_back(contact.link.rank);
  }
  const std::vector<Cable*> cables = fabric_.switchboard.connect(ranks);
  auto next = cables.begin();
  for (Contact& contact : contacts_) {
    if (!contact.mailbox) contact.cable = *next++;
  }
  has_cables_ = !cables.empty();
}

void Neighbours::require_access() const {
  if (has_cables_) fabric_.team.require_mpi("a halo exchange off the shared route");
}

void Neighbours::reserve(const Payload& payload) {
  require_memory(payload);
  for (Contact& contact : contacts_) {
    if (contact.mailbox) {
      contact.mailbox->reserve(payload.bytes(contact.link, outward));
    } else {
      contact.cable->reserve(sizeof(Header) + payload.bytes(contact.link, outward),
                             sizeof(Header) + payload.bytes(contact.link, inward));
    }
  }
  reserved_ = payload;
}

/// The system may grant what it cannot back, and the job would then die in an exchange.
void Neighbours::require_memory(const Payload& payload) const {
  std::size_t bytes = 0;
  for (const Contact& contact : contacts_) {
    bytes += payload.bytes(contact.link, outward) + payload.bytes(contact.link, inward);
  }
  if (bytes < mib) return;  // asking the system would cost more than the exchange
  if (const Room left = room_for_window(1); bytes > left.bytes) {
    throw OutOfMemory(concat("cannot reserve ", bytes_text(bytes), " for a halo's messages of ",
                             payload.cell_bytes, " bytes a cell on host ", host_name(), ": ",
                             left.limit));
  }
}

void Neighbours::release() noexcept {
  for (Contact& contact : contacts_) {
    contact.mailbox ? contact.mailbox->release() : contact.cable->release();
  }
  reserved_ = {};
}

void Neighbours::listen(const Header& header, const Payload& payload) {
  if (payload.cell_bytes > reserved_.cell_bytes || payload.extra_bytes > reserved_.extra_bytes) {
    reserve(payload);
  }
  header_ = &header;
  for (Contact& contact : contacts_) {
    if (contact.mailbox) {
      contact.mailbox->begin();
    } else {
      contact.cable->listen(sizeof(Header) + payload.bytes(contact.link, outward),
                            sizeof(Header) + payload.bytes(contact.link, inward));
    }
  }
}

std::span<std::byte* const> Neighbours::messages(Way way) noexcept {
  std::ranges::transform(contacts_, messages_.begin(), [&](const Contact& contact) {
    if (contact.mailbox) return contact.mailbox->cells(way);
    return (way == outward ? contact.cable->outgoing() : contact.cable->incoming()) +
           sizeof(Header);
  });
  return messages_;
}

void Neighbours::send() {
  for (Contact& contact : contacts_) {
    if (contact.mailbox) contact.mailbox->send(*header_);
  }
  if (!has_cables_) return;
  for (const Contact& contact : contacts_) {
    if (contact.mailbox) continue;
    std::memcpy(contact.cable->outgoing(), header_, sizeof(Header));
    contact.cable->send();
  }
}

void Neighbours::receive() {
  unsigned turns = 0;
  for (Contact& contact : contacts_) {
    const auto has_begun = [&] { return !contact.mailbox && contact.cable->has_heard(); };
    const auto is_here = [&] {
      // What it sent before it left is seen only by looking afterwards.
      const bool has_left = ++turns % 256 == 0 && is_lost(contact);
      if (has_arrived(contact)) return true;
      if (!has_left) return false;
      if (has_begun()) compare(contact);  // which may be why it left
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
      has_begun() ? compare(contact) : fabric_.agreement.keep_vigil(vigil, 0, what);
    });
    if (contact.mailbox) contact.mailbox->accept();
  }
}

bool Neighbours::has_arrived(const Contact& contact) const {
  if (!(contact.mailbox ? contact.mailbox->has_arrived() : contact.cable->is_complete()))
    return false;
  compare(contact);
  return true;
}

bool Neighbours::is_lost(const Contact& contact) const {
  if (!contact.mailbox) return contact.cable->is_lost();
  return contact.mailbox->has_neighbour_hung_up() ||
         fabric_.agreement.is_leaving(contact.link.rank);
}

void Neighbours::compare(const Contact& contact) const {
  const Header& theirs = contact.mailbox
                             ? contact.mailbox->header()
                             : *reinterpret_cast<const Header*>(contact.cable->incoming());
  if (theirs.signature != header_->signature) throw_mismatch(contact.link.rank, theirs);
}

void Neighbours::throw_mismatch(int rank, const Header& theirs) const {
  const auto text = [](const Header& one) {
    const Signature& signature = one.signature;
    return concat(signature.fields, signature.fields == 1 ? " field" : " fields", " with ",
                  signature.cell_bytes, " bytes a cell (", one.types.text(),
                  one.types.is_full() ? "...)" : ")");
  };
  throw InvalidArgument(
      concat("rank ", area_.rank, " exchanges ", text(*header_), ", but rank ", rank, " exchanges ",
             text(theirs), ". All ranks must give the same types and levels, in the same order"));
}

void Neighbours::hang_up() noexcept {
  for (Contact& contact : std::exchange(contacts_, {})) {
    if (!area_.open) return;
    try {
      if (contact.cable != nullptr) fabric_.switchboard.disconnect(*contact.cable);
    } catch (const std::exception& error) {
      warn(error.what());
    }
    if (contact.mailbox) contact.mailbox->hang_up();
  }
}

}  // namespace transom::detail::halo
