#include "mpi/sync/small_allreduce.hpp"

#include "core/copy/combine.hpp"
#include "core/util/arithmetic.hpp"
#include "mpi/comm/messages.hpp"

#include <algorithm>
#include <utility>

namespace transom::detail {
namespace {

/// In each step on a node, a rank hears from `radix - 1` others. Their loads overlap, and ranks
/// that share a core need fewer turns on it.
constexpr std::size_t radix = 8;

/// A slot's next cache line would otherwise be asked for only once the first has arrived.
constexpr std::size_t words_in_first_line = 7;

static_assert(std::atomic<std::uint64_t>::is_always_lock_free, "processes share these atomics");

}  // namespace

SmallAllreduce::SmallAllreduce(std::vector<SharedState*> states, std::size_t own,
                               const std::optional<Network>& network)
    : states_(std::move(states)), own_(own), network_(network) {
  if (!network || network->leaders == MPI_COMM_NULL) return;
  TRANSOM_MPI(MPI_Comm_rank, network->leaders, &leader_rank_);
  TRANSOM_MPI(MPI_Comm_size, network->leaders, &leader_count_);
  const std::size_t steps = bits_in(static_cast<std::size_t>(leader_count_ - 1));
  const bool has_results = steps > 1 && network->most_combined != 0;
  received_.resize(
      network->most_words +
      (has_results ? PartialResults::most_words(steps - 1, network->most_combined) : 0));
}

/// If this were inlined its loop would become a `memcpy`, whose wide loads stall on fresh words.
[[gnu::noinline]] void SmallAllreduce::begin(std::span<const std::uint64_t> words,
                                             const Combined& combined) noexcept {
  word_count_ = words.size();
  for (std::size_t i = 0; i < word_count_; ++i) words_[i] = words[i];
  combined_.words = combined.words;
  if (combined.words != 0) combined_ = {combined.words, combined.operation, combined.are_alike};
  maxed_ = word_count_ - combined.words;
  ++round_;
  stage_ = Stage::node;
  step_ = 0;
  stride_ = 1;
  group_ = own_ / radix * radix;
  publish(states_[own_]->steps[round_ % 2][0]);
}

bool SmallAllreduce::advance() {
  if (stage_ == Stage::node) {
    if (!(combined_.words != 0 ? advance_on_node<true>() : advance_on_node<false>())) return false;
    stride_ = 1;
    awaited_ = 0;
    stage_ = !network_ ? Stage::over : leader_count_ > 0 ? Stage::network : Stage::release;
  }
  if (stage_ == Stage::network) {
    if (!advance_among_leaders()) return false;
    publish(states_[0]->outcome[round_ % 2]);
  }
  if (stage_ == Stage::release) {
    const Slot& outcome = states_[0]->outcome[round_ % 2];
    if (!is_filled(outcome)) return false;
    std::copy_n(outcome.words.begin(), word_count_, words_.begin());
  }
  stage_ = Stage::over;
  return true;
}

std::vector<std::size_t> SmallAllreduce::absent() const {
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < states_.size(); ++i) {
    if (states_[i]->steps[round_ % 2][0].round != round_) found.push_back(i);
  }
  return found;
}

std::optional<int> SmallAllreduce::awaited_leader() const noexcept {
  if (stage_ != Stage::network) return std::nullopt;
  return (leader_rank_ + leader_count_ - static_cast<int>(stride_)) % leader_count_;
}

/// A butterfly: in each step, `radix` groups of ranks become one. The ranks of a group all have the
/// same words, so a rank hears from one of each, and all combine those in the same order.
template <bool Combines>
[[gnu::always_inline]] inline bool SmallAllreduce::advance_on_node() noexcept {
  const std::size_t count = states_.size();
  for (;;) {
    const std::size_t first = own_ & ~(stride_ * radix - 1);
    for (; group_ < std::min(first + stride_ * radix, count); group_ += stride_) {
      awaited_ = std::min(group_ + (own_ & (stride_ - 1)), count - 1);
      const bool is_own = awaited_ == own_;  // whose slot others are about to take from this core
      const Slot& slot = states_[awaited_]->steps[round_ % 2][step_];
      if (!is_own && word_count_ > words_in_first_line)
        __builtin_prefetch(&slot.words[words_in_first_line]);
      if (!is_own && !is_filled(slot)) return false;
      if (!is_own) take_maxima(slot.words.data());
      const std::uint64_t* const operand = (is_own ? words_ : slot.words).data() + maxed_;
      if (!Combines) continue;
      if (group_ == first) {
        std::copy_n(operand, combined_.words, so_far_.begin());
      } else {
        combine(to_pointer(address_of(so_far_.data())), to_pointer(address_of(operand)),
                combined_.words * sizeof(std::uint64_t), combined_.operation);
      }
    }
    if (Combines) std::copy_n(so_far_.begin(), combined_.words, combined_words().begin());
    if ((stride_ *= radix) >= count) return true;
    group_ = own_ & ~(stride_ * radix - 1);
    publish(states_[own_]->steps[round_ % 2][++step_]);
  }
}

/// Dissemination with a radix of 2, as each message has its own cost.
bool SmallAllreduce::advance_among_leaders() {
  for (; stride_ < static_cast<std::size_t>(leader_count_); stride_ *= 2) {
    if (!std::exchange(is_exchanging_, true)) start_exchange();
    if (!finish_exchange()) return false;
    is_exchanging_ = false;
  }
  if (combined_.words != 0) std::ranges::copy(partial_.result(), combined_words().begin());
  return true;
}

/// The first message is a leader's own words. Later ones have its PartialResults behind those.
void SmallAllreduce::start_exchange() {
  sent_.assign(words_.begin(), words_.begin() + static_cast<std::ptrdiff_t>(word_count_));
  if (combined_.words != 0 && stride_ > 1)
    sent_.insert(sent_.end(), partial_.encoded().begin(), partial_.encoded().end());
  const std::span<const std::uint64_t> words = sent_;
  if (stride_ == 1 && first_step_ != nullptr) return first_step_->send(words);
  const int next = (leader_rank_ + static_cast<int>(stride_)) % leader_count_;
  start_receive(std::as_writable_bytes(std::span(received_)),
                {network_->leaders, *awaited_leader(), network_->tag}, requests_[0]);
  start_send(std::as_bytes(words), {network_->leaders, next, network_->tag}, requests_[1]);
}

bool SmallAllreduce::finish_exchange() {
  if (stride_ == 1 && first_step_ != nullptr) {
    const Words* const words = first_step_->receive();
    if (words != nullptr) absorb_from_leader(*words);
    return words != nullptr;
  }
  if (!std::ranges::all_of(requests_, is_complete)) return false;
  absorb_from_leader(received_);
  return true;
}

void SmallAllreduce::publish(Slot& slot) const noexcept {
  for (std::size_t i = 0; i < word_count_; ++i) slot.words[i] = words_[i];
  slot.round.store(round_);
  states_[own_]->bell.ring();
}

void SmallAllreduce::take_maxima(const std::uint64_t* other) noexcept {
  for (std::size_t i = 0; i < maxed_; ++i) words_[i] = std::max(words_[i], other[i]);
}

void SmallAllreduce::absorb_from_leader(std::span<const std::uint64_t> message) {
  take_maxima(message.data());
  if (combined_.words == 0) return;
  if (stride_ == 1) {
    partial_.reset(static_cast<std::size_t>(leader_count_), combined_.words, combined_.operation);
    partial_.add(static_cast<std::size_t>(leader_rank_), combined_words());
    partial_.add(static_cast<std::size_t>(*awaited_leader()),
                 message.subspan(maxed_, combined_.words));
  } else if (combined_.are_alike(words_)) {
    partial_.add(message.subspan(word_count_));
  }
}

}  // namespace transom::detail
