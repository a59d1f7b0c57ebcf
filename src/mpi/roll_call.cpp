#include "mpi/roll_call.hpp"

#include "mpi/ballot.hpp"

#include <utility>
#include <vector>

namespace transom::detail {
namespace {

constexpr auto between_rounds = std::chrono::milliseconds(50);

/// Another thread of a rank could still send a signal, so it gets time to build an engine.
constexpr auto grace = std::chrono::milliseconds(400);

struct Answer {
  Objection may_signal;
  Spread leavers;
  Spread stayers;
};

using AnswerWords = std::array<std::uint64_t, sizeof(Answer) / sizeof(std::uint64_t)>;

}  // namespace

bool RollCall::Vigil::turn(std::uint64_t progress) noexcept {
  looked_after_ = std::exchange(now_, Clock::now());
  if (std::exchange(progress_, progress) != progress || since_ == Clock::time_point())
    since_ = now_;
  return now_ - since_ >= grace;
}

std::optional<int> RollCall::attend(const Vigil& vigil, const Inquiry& inquire) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return std::nullopt;
  if (verdict_ && vigil.since_ <= verdict_->for_waits_since) return verdict_->leaver;
  if (vigil.looked_after_ < ended_) return std::nullopt;
  present_[this_thread_id()] = vigil;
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
  for (const auto& [thread, vigil] : present_) {
    if (vigil.looked_after_ >= stuck_since) stuck.push_back(thread);
  }
  const Outlook before = std::exchange(outlook_, inquire(stuck));
  const bool is_leaving = outlook_ == Outlook::leaving;
  const bool is_done = outlook_ == before &&
                       (is_leaving || (outlook_ == Outlook::silent && stuck_since <= answered_));
  // What the last rank at work is still sending cannot end its own waits.
  if (left_alone_by_ && outlook_ <= Outlook::still_sending)
    verdict_ = {*left_alone_by_, stuck_since};

  const Spread own(static_cast<std::uint64_t>(team_.rank()));
  rounds_.begin(std::bit_cast<AnswerWords>(
      Answer{{!is_done, team_.rank()}, is_leaving ? own : Spread(), is_leaving ? Spread() : own}));
  answered_ = Clock::now();
  stuck_since_ = stuck_since;
}

void RollCall::hear_outcome() {
  ended_ = Clock::now();
  present_.clear();
  AnswerWords words{};
  std::copy_n(rounds_.outcome().begin(), words.size(), words.begin());
  const auto all = std::bit_cast<Answer>(words);
  if (all.leavers.empty() || outlook_ == Outlook::leaving) return;
  const auto leaver = static_cast<int>(all.leavers.least());
  if (!all.may_signal) verdict_ = {leaver, stuck_since_};
  if (all.stayers.unanimous()) left_alone_by_ = leaver;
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
