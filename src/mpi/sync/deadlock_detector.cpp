#include "mpi/sync/deadlock_detector.hpp"

#include "mpi/comm/reductions.hpp"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

namespace transom::detail {
namespace {

constexpr auto between_rounds = std::chrono::milliseconds(50);

/// Shorter waits are common, and should not pay for a round.
constexpr auto grace = std::chrono::milliseconds(400);

struct Answer {
  Objection may_signal;
  Spread leavers;
  Spread stayers;
  Objection times_out;  // and may then go on to end the others' waits
  Spread waits;         // each with its rank
};

std::uint64_t encode(const Wait& wait, int rank) {
  return std::uint64_t{std::bit_cast<std::uint32_t>(wait)} << 32U |
         static_cast<std::uint32_t>(rank);
}

RollCall::Verdict::Stuck decode(std::uint64_t word) {
  return {static_cast<int>(word & UINT32_MAX),
          std::bit_cast<Wait>(static_cast<std::uint32_t>(word >> 32U))};
}

using AnswerWords = std::array<std::uint64_t, RollCall::words>;

}  // namespace

bool RollCall::Vigil::turn(std::uint64_t progress) noexcept {
  looked_after_ = std::exchange(now_, Clock::now());
  if (std::exchange(progress_, progress) != progress || since_ == Clock::time_point())
    since_ = now_;
  return now_ - since_ >= grace;
}

std::optional<RollCall::Verdict> RollCall::attend(const Vigil& vigil, const Inquiry& inquire) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return std::nullopt;
  if (verdict_ && vigil.since_ <= verdict_for_) return verdict_;
  if (vigil.looked_after_ < ended_) return std::nullopt;
  present_.insert_or_assign(this_thread_id(), vigil);
  if (team_.spans_nodes() && !team_.may_enter_mpi()) return std::nullopt;
  if (!rounds_.is_over()) {
    if (rounds_.advance()) hear_outcome();
  } else if (vigil.now_ - ended_ >= between_rounds) {
    answer(inquire);
  }
  return std::nullopt;
}

void RollCall::answer(const Inquiry& inquire) {
  Clock::time_point stuck_since;
  for (const auto& [thread, vigil] : present_) stuck_since = std::max(stuck_since, vigil.since_);
  // Until its own wait began, another thread may have ended the wait of one that has not looked
  // since.
  std::vector<ThreadId> stuck;
  Spread waits;
  for (const auto& [thread, vigil] : present_) {
    if (vigil.looked_after_ >= stuck_since) stuck.push_back(thread);
    const std::uint64_t own = encode(vigil.wait, team_.rank());
    waits = {std::min(waits.least(), own), std::max(waits.most(), own)};
  }
  const Outlook before = std::exchange(outlook_, inquire(stuck));
  const bool is_leaving = outlook_ == Outlook::leaving;
  const bool is_done = outlook_ == before &&
                       (is_leaving || (outlook_ == Outlook::silent && stuck_since <= answered_));
  // What the last rank at work is still sending cannot end its own waits.
  if (left_alone_by_ && outlook_ <= Outlook::still_sending) {
    verdict_ = Verdict{left_alone_by_};
    verdict_for_ = stuck_since;
  }

  const Spread own(static_cast<std::uint64_t>(team_.rank()));
  rounds_.begin(
      std::bit_cast<AnswerWords>(Answer{{!is_done, team_.rank()},
                                        is_leaving ? own : Spread(),
                                        is_leaving ? Spread() : own,
                                        {team_.waiter().timeout.has_value(), team_.rank()},
                                        waits}));
  answered_ = Clock::now();
  stuck_since_ = stuck_since;
}

void RollCall::hear_outcome() {
  ended_ = Clock::now();
  present_.clear();
  AnswerWords outcome{};
  std::copy_n(rounds_.outcome().begin(), words, outcome.begin());
  const auto all = std::bit_cast<Answer>(outcome);
  if (outlook_ == Outlook::leaving) return;
  Verdict verdict{.stuck = {decode(all.waits.least()), decode(all.waits.most())}};
  if (all.leavers.empty()) {
    const Wait& first = verdict.stuck[0].wait;
    if (all.times_out || (first == verdict.stuck[1].wait && first.kind >= Wait::new_area)) return;
  } else {
    verdict.leaver = static_cast<int>(all.leavers.least());
    if (all.stayers.unanimous()) left_alone_by_ = verdict.leaver;
  }
  if (all.may_signal) return;
  verdict_ = verdict;
  verdict_for_ = stuck_since_;
}

void RollCall::finish() {
  if (!team_.spans_nodes()) return;
  const std::scoped_lock lock(mutex_);
  const std::uint64_t last = team_.vote(Spread(rounds_.begun())).most();
  team_.wait_to_the_end("the other ranks to free an area", [&] {
    if (rounds_.is_over() && rounds_.begun() < last) rounds_.begin(AnswerWords{1});
    return rounds_.advance() && rounds_.begun() == last;
  });
}

}  // namespace transom::detail
