#include "mpi/sync/checked_collectives.hpp"

#include "core/util/arithmetic.hpp"
#include "core/util/text.hpp"
#include "mpi/comm/collectives.hpp"

#include <transom/error.hpp>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

namespace transom::detail {
namespace {

constexpr std::size_t header_words = sizeof(AllEqual) / sizeof(std::uint64_t);

/// Whether the ranks have given the same call, and the same first word of their terms.
bool are_alike(const SmallAllreduce::Words& words) {
  return std::bit_cast<AllEqual>(std::array{words[0], words[1]}).all_equal() &&
         std::bit_cast<MinMax>(std::array{words[2], words[3]}).all_equal();
}

/// Describes another rank's wait from the point of view of the wait `own`.
std::string describe(const DeadlockDetector::Deadlock::Stuck& stuck, const Wait& own) {
  const Wait& wait = stuck.wait;
  return concat("rank ", stuck.rank, " waits for ", CallName::text_of(wait.call),
                wait.area != own.area && wait.kind != Wait::new_area ? " on another area" : "");
}

std::string describe_deadlock(const DeadlockDetector::Deadlock& deadlock, const Wait& own) {
  const auto& [one, another] = deadlock.stuck;
  return concat("this is a deadlock, in which ", describe(one, own),
                one.rank == another.rank && one.wait == another.wait
                    ? ""
                    : concat(", ", describe(another, own)),
                ", and no rank is at work any more");
}

}  // namespace

CheckedCollectives::CheckedCollectives(const Team& team)
    : team_(team),
      segment_(team, {.needed = sizeof(SharedState)}),
      allreduce_(allreduce_on(&SharedState::collectives, collective_tag,
                              SmallAllreduce::Words().size(), most_combined<MinMax> / 8)),
      deadlock_detector_(
          team, allreduce_on(&SharedState::detector, deadlock_tag, DeadlockDetector::words)),
      joint_detector_(team, allreduce_on(&SharedState::joint_detector, joint_deadlock_tag,
                                         DeadlockDetector::words)) {
  all_or_none(team, [&] { std::construct_at(&shared_state(team.node_rank())); });
}

SmallAllreduce CheckedCollectives::allreduce_on(SmallAllreduce::SharedState SharedState::*part,
                                                int tag, std::size_t words,
                                                std::size_t combined) const {
  std::vector<SmallAllreduce::SharedState*> states;
  for (std::size_t i = 0; i < team_.node_ranks().size(); ++i) {
    states.push_back(&(shared_state(i).*part));
  }
  std::optional<SmallAllreduce::Network> network;
  if (team_.spans_nodes()) network = {team_.leaders(), tag, words, combined};
  return {std::move(states), team_.node_rank(), network};
}

[[gnu::flatten]] void CheckedCollectives::barrier(CallName collective) {
  run_round(collective, {});
}

void CheckedCollectives::allreduce_or(CallName collective, std::span<std::uint64_t> words) {
  if (team_.spans_nodes()) return detail::allreduce(team_, team_.comm(), words, MPI_BOR);
  while (!words.empty()) {
    const std::size_t count = std::min(words.size(), SmallAllreduce::Words().size() - header_words);
    const std::span piece = std::as_writable_bytes(words.first(count));
    std::ranges::copy(run_round(collective, {}, piece, {DataType::uint64, Op::bit_or}),
                      piece.begin());
    words = words.subspan(count);
  }
}

bool CheckedCollectives::try_leave() {
  shared_state(team_.node_rank()).leaving.store(true, std::memory_order_release);
  if (allreduce_.is_over()) begin(calls::finalize, {});
  if (allreduce_.advance()) return entered().least().value == calls::finalize.id();
  if (!while_leaving_.turn(0)) return false;
  const auto leaving = [](auto /*stuck*/) { return DeadlockDetector::Activity::leaving; };
  for (DeadlockDetector* detector : {&deadlock_detector_, &joint_detector_}) {
    static_cast<void>(detector->participate(while_leaving_, leaving));
  }
  return false;
}

bool CheckedCollectives::is_leaving(int rank) const noexcept {
  const auto node_rank = team_.node_rank_of(rank);
  return node_rank && shared_state(*node_rank).leaving.load(std::memory_order_acquire);
}

bool CheckedCollectives::release() noexcept {
  shared_state(team_.node_rank()).has_released = true;
  for (std::size_t i = 0; i < team_.node_ranks().size(); ++i) {
    if (!shared_state(i).has_released) return false;
  }
  return true;
}

bool CheckedCollectives::is_first_to_warn(std::chrono::nanoseconds quiet) noexcept {
  const auto now = std::chrono::steady_clock::now();
  auto last = shared_state(0).last_notice.load();
  return (last == decltype(last)() || now - last >= quiet) &&
         shared_state(0).last_notice.compare_exchange_strong(last, now);
}

std::string CheckedCollectives::describe_absence() const {
  std::vector<int> absent;
  for (const std::size_t i : allreduce_.absent()) absent.push_back(team_.node_ranks()[i]);
  if (!absent.empty()) {
    const std::size_t all = team_.node_ranks().size();
    return concat(", which ", absent.size() == 1 ? "rank " : "ranks ", join(absent),
                  absent.size() == 1 ? " has" : " have", " not entered; ", all - absent.size(),
                  " of this node's ", all, " have");
  }
  const auto leader = allreduce_.awaited_leader();
  return concat(", which this node's ranks have entered, but not all of ",
                leader ? concat("rank ", team_.rank_of_leader(*leader),
                                "'s node, or of those that it waits for")
                       : std::string("the other nodes"));
}

void CheckedCollectives::check_deadlock(WaitState& state, std::uint64_t progress,
                                        const std::function<std::string()>& what) {
  if (activity_source_ == nullptr || !state.turn(progress)) return;
  state.wait.area = static_cast<std::uint16_t>(activity_source_->id());
  auto deadlock = deadlock_detector_.participate(
      state, [this](auto stuck) { return activity_source_->activity(stuck); });
  if (!deadlock) deadlock = activity_source_->participate_jointly(state);
  if (!deadlock) return;
  const std::string in_vain = concat("rank ", team_.rank(), " waits in vain for ", what(), ": ");
  if (!deadlock->leaver) throw PeerError(in_vain + describe_deadlock(*deadlock, state.wait));
  int none = nobody;
  leaver_.compare_exchange_strong(none, *deadlock->leaver);
  throw PeerError(concat(in_vain, "rank ", leaver_.load(),
                         " has entered MPI_Finalize, and no rank is at work any more"));
}

std::span<const std::byte> CheckedCollectives::run_round(CallName collective,
                                                         std::span<std::byte> maxed,
                                                         std::span<const std::byte> operand,
                                                         Operation operation) {
  if (leaver_.load(std::memory_order_relaxed) != nobody || !allreduce_.is_over())
    throw_cannot_begin(collective);
  begin(collective, maxed, operand, operation);
  WaitState state({Wait::collective, collective});
  team_.wait_until(
      team_.spans_nodes() ? PollMode::mpi : PollMode::memory,
      [this] { return allreduce_.advance(); },
      [&] { return concat(collective.text(), describe_absence()); },
      [&] { check_deadlock(state, 0, [collective] { return collective.text(); }); },
      [this] { return allreduce_.bell(); });
  if (!entered().all_equal()) throw_mismatch(collective);
  const auto outcome = std::as_bytes(std::span(allreduce_.outcome()).subspan(header_words));
  std::ranges::copy(outcome.first(maxed.size()), maxed.begin());
  return outcome.subspan(maxed.size(), operand.size());
}

/// If ranks are in different collectives the result is meaningless, but the header then shows that.
void CheckedCollectives::begin(CallName collective, std::span<const std::byte> maxed,
                               std::span<const std::byte> operand, Operation operation) {
  const AllEqual header(collective.id(), team_.rank());
  SmallAllreduce::Words all;
  std::memcpy(all.data(), &header, sizeof header);
  const std::size_t combined = divide_up(operand.size(), sizeof(std::uint64_t));
  const std::size_t count = header_words + maxed.size() / sizeof(std::uint64_t) + combined;
  if (combined != 0) all[count - 1] = 0;  // which the operand may not fill
  const std::span rest = std::as_writable_bytes(std::span(all).subspan(header_words));
  std::ranges::copy(operand, std::ranges::copy(maxed, rest.begin()).out);
  latest_ = collective;
  allreduce_.begin(std::span(all).first(count), {combined, operation, are_alike});
}

void CheckedCollectives::throw_cannot_begin(CallName collective) const {
  if (leaver_ != nobody) {
    throw PeerError(concat(collective.text(), " cannot complete: rank ", leaver_.load(),
                           " has entered MPI_Finalize without calling it"));
  }
  throw InvalidState(concat(collective.text(), " cannot begin, as an earlier ", latest_.text(),
                            " was given up, and the ranks are out of step. Call MPI_Finalize"));
}

void CheckedCollectives::throw_mismatch(CallName own) {
  AllEqual::ValueAndRank first = entered().least();
  AllEqual::ValueAndRank last = entered().most();
  if (last.value == calls::finalize.id()) {
    leaver_ = last.rank;
    throw_cannot_begin(own);
  }
  if (first.rank > last.rank) std::swap(first, last);
  throw PeerError(concat("rank ", first.rank, " called ", CallName::text_of(first.value),
                         " while rank ", last.rank, " called ", CallName::text_of(last.value),
                         ". All ranks must make an area's collective calls in the same order"));
}

AllEqual CheckedCollectives::entered() const noexcept {
  return std::bit_cast<AllEqual>(std::array{allreduce_.outcome()[0], allreduce_.outcome()[1]});
}

}  // namespace transom::detail
