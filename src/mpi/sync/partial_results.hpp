#pragma once

#include <transom/dma/detail/transfer.hpp>
#include <transom/export.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace transom::detail {

/// What one of `members` knows so far of a reduction over all of them.
///
/// A floating-point sum depends on its order, and members hear of each other in different orders,
/// some twice. So they combine only siblings in one binary tree over the members, and pass on the
/// results of whole subtrees. All then end with the same bits.
class TRANSOM_EXPORT PartialResults {
 public:
  /// The most words that `encoded` has after that many doublings of the members that it covers.
  [[nodiscard]] static constexpr std::size_t most_words(std::size_t doublings,
                                                        std::size_t words) noexcept {
    return 1 + 2 * (doublings + 1) * (1 + words);
  }

  /// Forgets everything. Each operand has that many `words`.
  void reset(std::size_t members, std::size_t words, Operation operation);

  void add(std::size_t member, std::span<const std::uint64_t> operand);

  /// Adds what another member knows. More words may follow its `encoded` ones.
  void add(std::span<const std::uint64_t> encoded);
  [[nodiscard]] std::span<const std::uint64_t> encoded() const noexcept { return known_; }

  /// Once it has heard of all members.
  [[nodiscard]] std::span<const std::uint64_t> result() const noexcept {
    return std::span(known_).last(words_);
  }

 private:
  /// The members from `first`, up to 2 to the power of `height` of them.
  struct Subtree {
    std::uint32_t first;
    std::uint32_t height;

    [[nodiscard]] std::size_t end() const noexcept { return first + (std::size_t{1} << height); }
    [[nodiscard]] bool is_left() const noexcept { return (first >> height) % 2 == 0; }
  };

  void insert(Subtree subtree, std::span<const std::uint64_t> result);
  [[nodiscard]] Subtree subtree_at(std::size_t at) const noexcept;

  std::size_t members_ = 0;
  std::size_t words_ = 0;
  Operation operation_;
  std::vector<std::uint64_t> known_;  // a count, and then each Subtree with its result, ascending
  std::vector<std::uint64_t> merged_;
};

}  // namespace transom::detail
