#include "mpi/agreement.hpp"

#include "core/text.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <bit>
#include <memory>

namespace transom::detail {
namespace {

/// In each step on a node, a rank hears from `radix - 1` others. Their loads overlap, and ranks
/// that share a core need fewer turns on it.
constexpr std::size_t radix = 8;

constexpr std::size_t header_words = sizeof(Consensus) / sizeof(std::uint64_t);

Collective entered_by(const Consensus::Voice& voice) {
  return static_cast<Collective>(voice.value);
}

[[noreturn]] void throw_mismatch(Collective own, const Consensus& entered) {
  const Consensus::Voice first = entered.least();
  const Consensus::Voice last = entered.most();
  if (entered_by(last) == Collective::leave) {
    throw PeerError(concat(name_of(own), " cannot complete: rank ", last.rank,
                           " has entered MPI_Finalize without calling it"));
  }
  throw PeerError(concat("rank ", first.rank, " called ", name_of(entered_by(first)),
                         " while rank ", last.rank, " called ", name_of(entered_by(last)),
                         ". All ranks must make an area's collective calls in the same order"));
}

}  // namespace

const char* name_of(Collective collective) {
  constexpr std::array names{"allocate",
                             "expose",
                             "signal",
                             "fence",
                             "trim",
                             "close",
                             "Halo for a grid",
                             "Halo for a mesh",
                             "Halo",
                             "DeviceWindowArea",
                             "a device allocate",
                             "a device signal",
                             "a stream fence",
                             "a device trim",
                             "a device close",
                             "MPI_Finalize"};
  return names.at(static_cast<std::size_t>(collective));
}

Agreement::Agreement(const Team& team) : team_(team), segment_(team, {.needed = sizeof(Board)}) {
  static_assert(std::atomic<std::uint64_t>::is_always_lock_free, "processes share these atomics");
  team.together([&] {
    std::construct_at(&board(team.own_index()));
    if (team.leaders() == MPI_COMM_NULL) return;
    TRANSOM_MPI(MPI_Comm_rank, team.leaders(), &leader_rank_);
    TRANSOM_MPI(MPI_Comm_size, team.leaders(), &leader_count_);
  });
}

void Agreement::unite(Collective collective, std::span<std::uint64_t> words) {
  if (team_.spans_nodes()) return Team::reduce(team_.comm(), words, MPI_BOR);
  while (!words.empty()) {
    const std::size_t count = std::min(words.size(), words_.size() - header_words);
    decide(collective, Merge::bit_or, std::as_writable_bytes(words.first(count)));
    words = words.subspan(count);
  }
}

bool Agreement::try_leave() {
  board(team_.own_index()).leaving.store(true, std::memory_order_release);
  if (stage_ == Stage::idle) begin(Collective::leave, Merge::max, {});
  return advance() && entered_by(collectives().least()) == Collective::leave;
}

bool Agreement::is_leaving(int rank) const noexcept {
  const auto neighbour = team_.neighbour_index(rank);
  return neighbour && board(*neighbour).leaving.load(std::memory_order_acquire);
}

bool Agreement::is_deserted() const noexcept {
  if (team_.spans_nodes() || team_.size() == 1) return false;
  for (std::size_t i = 0; i < team_.neighbours().size(); ++i) {
    if (i != team_.own_index() && !board(i).leaving.load(std::memory_order_acquire)) return false;
  }
  return true;
}

void Agreement::decide(Collective collective, Merge merge, std::span<std::byte> ballot) {
  if (stage_ != Stage::idle) finish_round();  // one that an MPI error cut short
  begin(collective, merge, ballot);
  finish_round();
  if (!collectives().unanimous()) throw_mismatch(collective, collectives());
  std::ranges::copy(std::as_bytes(std::span(words_).subspan(header_words)).first(ballot.size()),
                    ballot.begin());
}

void Agreement::finish_round() {
  team_.wait_until(team_.spans_nodes() ? Awaited::mpi : Awaited::memory,
                   [this] { return advance(); });
}

void Agreement::begin(Collective collective, Merge merge, std::span<const std::byte> ballot) {
  const Consensus header(static_cast<std::uint32_t>(collective), team_.rank());
  std::memcpy(words_.data(), &header, sizeof header);
  std::ranges::copy(ballot,
                    std::as_writable_bytes(std::span(words_).subspan(header_words)).begin());
  word_count_ = header_words + ballot.size() / sizeof(std::uint64_t);
  merge_ = merge;
  ++round_;
  stage_ = Stage::node;
  step_ = 0;
  stride_ = distance_ = 1;
  publish(board(team_.own_index()).steps[round_ % 2][0]);
}

bool Agreement::advance() {
  if (stage_ == Stage::node) {
    if (!advance_on_node()) return false;
    stride_ = 1;
    stage_ = !team_.spans_nodes() ? Stage::idle
             : leader_count_ > 0  ? Stage::network
                                  : Stage::release;
  }
  if (stage_ == Stage::network) {
    if (!advance_among_leaders()) return false;
    publish(board(0).outcome[round_ % 2]);
  }
  if (stage_ == Stage::release && !absorb(board(0).outcome[round_ % 2])) return false;
  stage_ = Stage::idle;
  return true;
}

/// Dissemination: after step k a rank has heard, through others, from the radix^(k+1) before it.
bool Agreement::advance_on_node() noexcept {
  const std::size_t count = team_.neighbours().size();
  const std::size_t own = team_.own_index();
  while (distance_ < count) {
    if (distance_ == stride_ * radix) {
      stride_ = distance_;
      publish(board(own).steps[round_ % 2][++step_]);
    }
    const std::size_t peer = own >= distance_ ? own - distance_ : own + count - distance_;
    if (!absorb(board(peer).steps[round_ % 2][step_])) return false;
    distance_ += stride_;
  }
  return true;
}

/// The same with a radix of 2, as each message has its own cost.
bool Agreement::advance_among_leaders() {
  for (; stride_ < static_cast<std::size_t>(leader_count_); stride_ *= 2) {
    if (requests_[0] == MPI_REQUEST_NULL) {
      const auto stride = static_cast<int>(stride_);
      sent_ = words_;
      TRANSOM_MPI(MPI_Irecv, received_.data(), static_cast<int>(received_.size()), MPI_UINT64_T,
                  (leader_rank_ + leader_count_ - stride) % leader_count_, agreement_tag,
                  team_.leaders(), requests_.data());
      TRANSOM_MPI(MPI_Isend, sent_.data(), static_cast<int>(word_count_), MPI_UINT64_T,
                  (leader_rank_ + stride) % leader_count_, agreement_tag, team_.leaders(),
                  &requests_[1]);
    }
    int done = 0;
    std::array<MPI_Status, 2> statuses{};
    TRANSOM_MPI(MPI_Testall, 2, requests_.data(), &done, statuses.data());
    if (done == 0) return false;
    absorb(received_);
  }
  return true;
}

void Agreement::publish(Post& post) const noexcept {
  for (std::size_t i = 0; i < word_count_; ++i) post.words[i] = words_[i];
  post.round.store(round_, std::memory_order_release);
}

bool Agreement::absorb(const Post& post) noexcept {
  if (post.round.load(std::memory_order_acquire) != round_) return false;
  absorb(post.words);
  return true;
}

/// If `other` is from another collective its ballot is nonsense, but the header then says so.
void Agreement::absorb(const Words& other) noexcept {
  for (std::size_t i = 0; i < word_count_; ++i) {
    const bool by_max = i < header_words || merge_ == Merge::max;
    words_[i] = by_max ? std::max(words_[i], other[i]) : words_[i] | other[i];
  }
}

Agreement::Board& Agreement::board(std::size_t neighbour) const noexcept {
  return *to_pointer<Board>(segment_.bases()[neighbour]);
}

Consensus Agreement::collectives() const noexcept {
  return std::bit_cast<Consensus>(std::array{words_[0], words_[1]});
}

}  // namespace transom::detail
