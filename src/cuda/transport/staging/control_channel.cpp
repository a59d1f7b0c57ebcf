#include "cuda/transport/staging/control_channel.hpp"

#include "mpi/comm/messages.hpp"

#include <type_traits>

namespace transom::detail::gpu {
namespace {

constexpr int note_tag = 0;
static_assert(std::is_trivially_copyable_v<Note> && sizeof(Note) <= 512, "it must arrive whole");

}  // namespace

Mail::Mail(const Team& team) { TRANSOM_MPI(MPI_Comm_dup, team.comm(), comm_.out()); }

void Mail::send(int rank, const Note& note) {
  if (is_sealed_) return;
  if (spent_.empty()) static_cast<void>(reap());
  if (spent_.empty()) spent_.emplace_back();
  sending_.splice(sending_.end(), spent_, spent_.begin());
  Sending& sending = sending_.back() = {note, MPI_REQUEST_NULL};
  TRANSOM_MPI(MPI_Isend, &sending.note, sizeof note, MPI_BYTE, rank, note_tag, comm(),
              &sending.request);
  ++balance_;
}

std::optional<int> Mail::receive(Note& note) {
  auto matched = match(comm(), MPI_ANY_SOURCE, note_tag);
  if (!matched) return std::nullopt;
  matched->receive(std::span(&note, 1));
  --balance_;
  return matched->source;
}

bool Mail::reap() {
  while (!sending_.empty() && is_complete(sending_.front().request)) {
    spent_.splice(spent_.end(), sending_, sending_.begin());
  }
  // One that a rank does not take must not keep all later ones.
  if (sending_.size() > 1) sending_.splice(sending_.end(), sending_, sending_.begin());
  return sending_.empty();
}

}  // namespace transom::detail::gpu
