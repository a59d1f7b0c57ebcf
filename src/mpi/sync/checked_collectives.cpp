#include "mpi/sync/checked_collectives.hpp"

#include "core/util/text.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

namespace transom::detail {
namespace {

constexpr std::size_t header_words = sizeof(Consensus) / sizeof(std::uint64_t);

Collective entered_by(const Consensus::Voice& voice) {
  return static_cast<Collective>(voice.value);
}

/// As `own` sees it.
std::string describe(const RollCall::Verdict::Stuck& stuck, const Wait& own) {
  const Wait& wait = stuck.wait;
  constexpr std::array purposes{"a signal", "a halo exchange", "the building of an area"};
  return concat("rank ", stuck.rank, " waits for ",
                wait.kind == Wait::collective ? name_of(static_cast<Collective>(wait.which))
                                              : purposes.at(wait.kind),
                wait.area != own.area && wait.kind != Wait::new_area ? " on another area" : "");
}

std::string describe_deadlock(const RollCall::Verdict& verdict, const Wait& own) {
  const auto& [one, another] = verdict.stuck;
  return concat("this is a deadlock, in which ", describe(one, own),
                one.rank == another.rank && one.wait == another.wait
                    ? ""
                    : concat(", ", describe(another, own)),
                ", and no rank is at work any more");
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

Agreement::Agreement(const Team& team)
    : team_(team),
      segment_(team, {.needed = sizeof(Board)}),
      rounds_(rounds_on(&Board::collectives, agreement_tag, Rounds::Words().size())),
      roll_call_(team, rounds_on(&Board::roll_call, roll_call_tag, RollCall::words)),
      joint_roll_call_(team,
                       rounds_on(&Board::joint_roll_call, joint_roll_call_tag, RollCall::words)) {
  team.together([&] { std::construct_at(&board(team.own_index())); });
}

Rounds Agreement::rounds_on(Rounds::Board Board::*part, Tag tag, std::size_t words) const {
  std::vector<Rounds::Board*> boards;
  for (std::size_t i = 0; i < team_.neighbours().size(); ++i) boards.push_back(&(board(i).*part));
  return {std::move(boards), team_.own_index(),
          team_.spans_nodes() ? std::optional(Rounds::Network{team_.leaders(), tag, words})
                              : std::nullopt};
}

void Agreement::unite(Collective collective, std::span<std::uint64_t> words) {
  if (team_.spans_nodes()) return team_.reduce(team_.comm(), words, MPI_BOR);
  while (!words.empty()) {
    const std::size_t count = std::min(words.size(), Rounds::Words().size() - header_words);
    decide(collective, Merge::bit_or, std::as_writable_bytes(words.first(count)));
    words = words.subspan(count);
  }
}

bool Agreement::try_leave() {
  board(team_.own_index()).leaving.store(true, std::memory_order_release);
  if (rounds_.is_over()) begin(Collective::leave, Merge::max, {});
  if (rounds_.advance()) return entered_by(collectives().least()) == Collective::leave;
  if (!while_leaving_.turn(0)) return false;
  const auto leaving = [](auto /*stuck*/) { return RollCall::Outlook::leaving; };
  for (RollCall* call : {&roll_call_, &joint_roll_call_}) {
    static_cast<void>(call->attend(while_leaving_, leaving));
  }
  return false;
}

bool Agreement::is_leaving(int rank) const noexcept {
  const auto neighbour = team_.neighbour_index(rank);
  return neighbour && board(*neighbour).leaving.load(std::memory_order_acquire);
}

bool Agreement::let_go() noexcept {
  board(team_.own_index()).has_let_go = true;
  for (std::size_t i = 0; i < team_.neighbours().size(); ++i) {
    if (!board(i).has_let_go) return false;
  }
  return true;
}

bool Agreement::is_first_to_speak(std::chrono::nanoseconds quiet) noexcept {
  const auto now = std::chrono::steady_clock::now();
  auto last = board(0).last_notice.load();
  return (last == decltype(last)() || now - last >= quiet) &&
         board(0).last_notice.compare_exchange_strong(last, now);
}

std::string Agreement::describe_absence() const {
  std::vector<int> absent;
  for (const std::size_t neighbour : rounds_.absent())
    absent.push_back(team_.neighbours()[neighbour]);
  if (!absent.empty()) {
    const std::size_t all = team_.neighbours().size();
    return concat(", which ", absent.size() == 1 ? "rank " : "ranks ", join(absent),
                  absent.size() == 1 ? " has" : " have", " not entered; ", all - absent.size(),
                  " of this node's ", all, " have");
  }
  const auto leader = rounds_.awaited_leader();
  return concat(", which this node's ranks have entered, but not all of ",
                leader ? concat("rank ", team_.rank_of_leader(*leader),
                                "'s node, or of those that it waits for")
                       : std::string("the other nodes"));
}

void Agreement::keep_vigil(Vigil& vigil, std::uint64_t progress,
                           const std::function<std::string()>& what) {
  if (witness_ == nullptr || !vigil.turn(progress)) return;
  vigil.wait.area = static_cast<std::uint16_t>(witness_->id());
  auto verdict = roll_call_.attend(vigil, [this](auto stuck) { return witness_->outlook(stuck); });
  if (!verdict) verdict = witness_->attend_jointly(vigil);
  if (!verdict) return;
  if (!verdict->leaver) {
    throw PeerError(concat("rank ", team_.rank(), " waits in vain for ", what(), ": ",
                           describe_deadlock(*verdict, vigil.wait)));
  }
  int none = nobody;
  leaver_.compare_exchange_strong(none, *verdict->leaver);
  throw PeerError(concat("rank ", team_.rank(), " waits in vain for ", what(), ": rank ",
                         leaver_.load(),
                         " has entered MPI_Finalize, and no rank is at work any more"));
}

void Agreement::decide(Collective collective, Merge merge, std::span<std::byte> ballot) {
  if (leaver_.load(std::memory_order_relaxed) != nobody || !rounds_.is_over()) refuse(collective);
  begin(collective, merge, ballot);
  Vigil vigil({Wait::collective, static_cast<std::uint8_t>(collective)});
  team_.wait_until(
      team_.spans_nodes() ? Awaited::mpi : Awaited::memory, [this] { return rounds_.advance(); },
      [&] { return concat(name_of(collective), describe_absence()); },
      [&] { keep_vigil(vigil, 0, [collective] { return name_of(collective); }); });
  if (!collectives().unanimous()) throw_mismatch(collective);
  const auto outcome = std::as_bytes(std::span(rounds_.outcome()).subspan(header_words));
  std::ranges::copy(outcome.first(ballot.size()), ballot.begin());
}

/// Where ranks are in different collectives the ballot is nonsense, but the header then says so.
void Agreement::begin(Collective collective, Merge merge, std::span<const std::byte> ballot) {
  const Consensus header(static_cast<std::uint32_t>(collective), team_.rank());
  Rounds::Words words;
  std::memcpy(words.data(), &header, sizeof header);
  std::ranges::copy(ballot, std::as_writable_bytes(std::span(words).subspan(header_words)).begin());
  latest_ = collective;
  rounds_.begin(std::span(words).first(header_words + ballot.size() / sizeof(std::uint64_t)),
                merge == Merge::max ? SIZE_MAX : header_words);
}

void Agreement::refuse(Collective collective) const {
  if (leaver_ != nobody) {
    throw PeerError(concat(name_of(collective), " cannot complete: rank ", leaver_.load(),
                           " has entered MPI_Finalize without calling it"));
  }
  throw InvalidState(concat(name_of(collective), " cannot begin, as an earlier ", name_of(latest_),
                            " was given up, and the ranks are out of step. Call MPI_Finalize"));
}

void Agreement::throw_mismatch(Collective own) {
  const Consensus::Voice first = collectives().least();
  const Consensus::Voice last = collectives().most();
  if (entered_by(last) == Collective::leave) {
    leaver_ = last.rank;
    refuse(own);
  }
  throw PeerError(concat("rank ", first.rank, " called ", name_of(entered_by(first)),
                         " while rank ", last.rank, " called ", name_of(entered_by(last)),
                         ". All ranks must make an area's collective calls in the same order"));
}

Agreement::Board& Agreement::board(std::size_t neighbour) const noexcept {
  return *to_pointer<Board>(segment_.bases()[neighbour]);
}

Consensus Agreement::collectives() const noexcept {
  return std::bit_cast<Consensus>(std::array{rounds_.outcome()[0], rounds_.outcome()[1]});
}

}  // namespace transom::detail
