#include "mpi/sync/small_allreduce.hpp"

#include "mpi/comm/messages.hpp"

#include <algorithm>
#include <utility>

namespace transom::detail {
namespace {

/// In each step on a node, a rank hears from `radix - 1` others. Their loads overlap, and ranks
/// that share a core need fewer turns on it.
constexpr std::size_t radix = 8;

static_assert(std::atomic<std::uint64_t>::is_always_lock_free, "processes share these atomics");

}  // namespace

SmallAllreduce::SmallAllreduce(std::vector<SharedState*> states, std::size_t own,
                               const std::optional<Network>& network)
    : states_(std::move(states)), own_(own), network_(network) {
  if (!network || network->leaders == MPI_COMM_NULL) return;
  TRANSOM_MPI(MPI_Comm_rank, network->leaders, &leader_rank_);
  TRANSOM_MPI(MPI_Comm_size, network->leaders, &leader_count_);
  sent_.resize(network->most_words);
  received_.resize(network->most_words);
}

/// If this were inlined its loop would become a `memcpy`, whose wide loads stall on fresh words.
[[gnu::noinline]] void SmallAllreduce::begin(std::span<const std::uint64_t> words,
                                             std::size_t first_ored) noexcept {
  word_count_ = words.size();
  for (std::size_t i = 0; i < word_count_; ++i) words_[i] = words[i];
  first_ored_ = first_ored;
  ++round_;
  stage_ = Stage::node;
  step_ = 0;
  stride_ = distance_ = 1;
  publish(states_[own_]->steps[round_ % 2][0]);
}

bool SmallAllreduce::advance() {
  if (stage_ == Stage::node) {
    if (!advance_on_node()) return false;
    stride_ = 1;
    awaited_ = 0;
    stage_ = !network_ ? Stage::over : leader_count_ > 0 ? Stage::network : Stage::release;
  }
  if (stage_ == Stage::network) {
    if (!advance_among_leaders()) return false;
    publish(states_[0]->outcome[round_ % 2]);
  }
  if (stage_ == Stage::release && !absorb(states_[0]->outcome[round_ % 2])) return false;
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

/// Dissemination: after step k a rank has heard, through others, from the radix^(k+1) before it.
bool SmallAllreduce::advance_on_node() noexcept {
  const std::size_t count = states_.size();
  while (distance_ < count) {
    if (distance_ == stride_ * radix) {
      stride_ = distance_;
      publish(states_[own_]->steps[round_ % 2][++step_]);
    }
    awaited_ = own_ >= distance_ ? own_ - distance_ : own_ + count - distance_;
    if (!absorb(states_[awaited_]->steps[round_ % 2][step_])) return false;
    distance_ += stride_;
  }
  return true;
}

/// Dissemination with a radix of 2, as each message has its own cost.
bool SmallAllreduce::advance_among_leaders() {
  for (; stride_ < static_cast<std::size_t>(leader_count_); stride_ *= 2) {
    if (!std::exchange(is_exchanging_, true)) start_exchange();
    if (!finish_exchange()) return false;
    is_exchanging_ = false;
  }
  return true;
}

void SmallAllreduce::start_exchange() {
  std::copy_n(words_.begin(), word_count_, sent_.begin());
  const std::span words = std::span(sent_).first(word_count_);
  if (stride_ == 1 && first_step_ != nullptr) return first_step_->send(words);
  const int next = (leader_rank_ + static_cast<int>(stride_)) % leader_count_;
  start_receive(std::as_writable_bytes(std::span(received_)),
                {network_->leaders, *awaited_leader(), network_->tag}, requests_[0]);
  start_send(std::as_bytes(words), {network_->leaders, next, network_->tag}, requests_[1]);
}

bool SmallAllreduce::finish_exchange() {
  if (stride_ == 1 && first_step_ != nullptr) {
    const Words* const words = first_step_->receive();
    if (words != nullptr) absorb(*words);
    return words != nullptr;
  }
  if (!std::ranges::all_of(requests_, is_complete)) return false;
  absorb(received_);
  return true;
}

void SmallAllreduce::publish(Slot& slot) const noexcept {
  for (std::size_t i = 0; i < word_count_; ++i) slot.words[i] = words_[i];
  slot.round.store(round_);
  states_[own_]->bell.ring();
}

bool SmallAllreduce::absorb(const Slot& slot) noexcept {
  if (slot.round.load(std::memory_order_acquire) != round_) return false;
  absorb(slot.words);
  return true;
}

void SmallAllreduce::absorb(std::span<const std::uint64_t> other) noexcept {
  for (std::size_t i = 0; i < word_count_; ++i) {
    words_[i] = i < first_ored_ ? std::max(words_[i], other[i]) : words_[i] | other[i];
  }
}

}  // namespace transom::detail
