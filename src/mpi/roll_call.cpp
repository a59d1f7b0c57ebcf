#include "mpi/roll_call.hpp"

#include "mpi/ballot.hpp"

namespace transom::detail {
namespace {

constexpr auto between_answers = std::chrono::milliseconds(50);

/// Another thread of a rank could still send a signal, so it gets time to build an engine.
constexpr auto grace = std::chrono::milliseconds(450);

struct Answer {
  Objection may_signal;
  Spread leavers;
  Spread stayers;
};

using AnswerWords = std::array<std::uint64_t, sizeof(Answer) / sizeof(std::uint64_t)>;

}  // namespace

std::optional<int> RollCall::attend(Vigil& vigil, std::uint64_t progress,
                                    const std::function<Outlook()>& outlook) {
  const auto now = Clock::now();
  if (vigil.since_ == Clock::time_point() || vigil.progress_ != progress) {
    vigil = {};
    vigil.since_ = now;
    vigil.progress_ = progress;
  }
  // Not in the turn that finds it, so that the wait looks once more at what the leaver sent.
  if (vigil.leaver_) return vigil.leaver_;
  if (now - vigil.since_ < between_answers) return std::nullopt;
  vigil.is_long_ = true;
  if (team_.spans_nodes() && !team_.may_enter_mpi()) return std::nullopt;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return std::nullopt;
  if (!rounds_.is_over()) {
    if (rounds_.advance()) vigil.leaver_ = verdict(vigil);
  } else if (now >= next_answer_) {
    answer(vigil, outlook(), now);
  }
  return std::nullopt;
}

void RollCall::answer(Vigil& vigil, Outlook outlook, Clock::time_point now) {
  const bool is_leaving = outlook == Outlook::leaving;
  const bool is_silent = outlook == Outlook::silent;
  vigil.is_resigned_ =
      !is_leaving && outlook != Outlook::has_other_threads && now - vigil.since_ >= grace;
  const bool is_stuck =
      vigil.is_resigned_ && is_silent && vigil.was_silent_ && vigil.answered_ == rounds_.begun();
  const Spread own(static_cast<std::uint64_t>(team_.rank()));
  rounds_.begin(std::bit_cast<AnswerWords>(Answer{{!is_leaving && !is_stuck, team_.rank()},
                                                  is_leaving ? own : Spread(),
                                                  is_leaving ? Spread() : own}));
  vigil.was_silent_ = is_silent;
  vigil.answered_ = rounds_.begun();
  next_answer_ = now + between_answers;
}

/// What the last rank at work is still sending cannot end its own wait.
std::optional<int> RollCall::verdict(const Vigil& vigil) const {
  AnswerWords words{};
  std::copy_n(rounds_.outcome().begin(), words.size(), words.begin());
  const auto all = std::bit_cast<Answer>(words);
  const bool is_hopeless = vigil.answered_ == rounds_.begun() && vigil.is_resigned_ &&
                           !all.leavers.empty() && (!all.may_signal || all.stayers.unanimous());
  return is_hopeless ? std::optional(static_cast<int>(all.leavers.least())) : std::nullopt;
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
