#include "mpi/sync/partial_results.hpp"

#include "core/copy/combine.hpp"

#include <algorithm>
#include <bit>

namespace transom::detail {

void PartialResults::reset(std::size_t members, std::size_t words, Operation operation) {
  members_ = members;
  words_ = words;
  operation_ = operation;
  known_.assign(1, 0);
}

void PartialResults::add(std::size_t member, std::span<const std::uint64_t> operand) {
  insert({static_cast<std::uint32_t>(member), 0}, operand);
}

void PartialResults::add(std::span<const std::uint64_t> encoded) {
  for (std::size_t i = 0; i < encoded.front(); ++i) {
    const std::span one = encoded.subspan(1 + i * (1 + words_), 1 + words_);
    insert(std::bit_cast<Subtree>(one.front()), one.subspan(1));
  }
}

PartialResults::Subtree PartialResults::subtree_at(std::size_t at) const noexcept {
  return std::bit_cast<Subtree>(known_[at]);
}

/// Two subtrees are either apart, or one lies in the other.
void PartialResults::insert(Subtree subtree, std::span<const std::uint64_t> result) {
  const std::size_t each = 1 + words_;
  const auto position = [&](std::size_t at) { return known_.begin() + std::ptrdiff_t(at); };
  const auto erase = [&](std::size_t at) { known_.erase(position(at), position(at + each)); };
  const auto has = [&](std::size_t at, std::size_t first) {
    return at < known_.size() && subtree_at(at).first == first &&
           subtree_at(at).height == subtree.height;
  };
  const auto combine_words = [&](std::uint64_t* left, const std::uint64_t* right) {
    combine(to_pointer(address_of(left)), to_pointer(address_of(right)), 8 * words_, operation_);
  };

  std::size_t at = 1;
  while (at < known_.size() && subtree_at(at).end() <= subtree.first) at += each;
  if (at < known_.size() && subtree_at(at).first <= subtree.first &&
      subtree_at(at).end() >= subtree.end()) {
    return;
  }
  while (at < known_.size() && subtree_at(at).first < subtree.end()) erase(at);

  merged_.assign(result.begin(), result.end());
  for (; subtree.first != 0 || subtree.end() < members_; ++subtree.height) {
    if (!subtree.is_left()) {
      const std::uint32_t sibling = subtree.first - (1U << subtree.height);
      if (at == 1 || !has(at - each, sibling)) break;
      at -= each;
      combine_words(&known_[at + 1], merged_.data());
      std::copy_n(position(at + 1), words_, merged_.begin());
      erase(at);
      subtree.first = sibling;
    } else if (subtree.end() < members_) {  // otherwise it has no sibling
      if (!has(at, subtree.end())) break;
      combine_words(merged_.data(), &known_[at + 1]);
      erase(at);
    }
  }
  known_.insert(position(at), merged_.begin(), merged_.end());
  known_.insert(position(at), std::bit_cast<std::uint64_t>(subtree));
  known_.front() = known_.size() / each;
}

}  // namespace transom::detail
