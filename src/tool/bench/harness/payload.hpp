/// \file
/// The data that is sent, and the checks on what arrives.
#pragma once

#include "tool/bench/harness/fixture.hpp"

#include <cstddef>
#include <span>
#include <vector>

namespace transom::bench {

/// An array of zeroed words in private memory, which starts `skew` bytes past a page boundary.
class AlignedWords {
 public:
  /// The skew for a baseline's packed message, as the start of a page can be slow to send from. See
  /// `wire::head_of`.
  static constexpr std::size_t for_sending = 1024;

  explicit AlignedWords(std::size_t count, std::size_t skew = 0);
  [[nodiscard]] std::span<Word> span() const noexcept { return words_; }

 private:
  std::vector<Word> storage_;
  std::span<Word> words_;
};

/// Returns a word that looks random, and is the same on all ranks.
[[nodiscard]] constexpr Word hash_word(Word seed) noexcept {
  const Word mixed = (seed + 1) * 0x9e3779b97f4a7c15U;
  return (mixed ^ mixed >> 29U) * 0xd1342543de82ef95U;
}

/// Sets each word to the hash of its index.
inline void fill_with_hashes(std::span<Word> words) noexcept {
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = hash_word(i);
}

/// A sequence of messages. Each differs from the one before in every word, so a late or lost one
/// fails its check. They overlap in one array, and so need no more cache than a single message.
class Payload {
 public:
  /// This is odd, so that each of two alternating destinations gets a new message every time.
  static constexpr std::size_t versions = 3;

  explicit Payload(std::size_t words);

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::span<const Word> all() const noexcept { return words_.span(); }

  /// Returns where message `number` starts in `all()`. Successive versions are a cache line apart.
  [[nodiscard]] static std::size_t start(std::size_t number) noexcept {
    return number % versions * 8;
  }
  [[nodiscard]] std::span<const Word> operator[](std::size_t number) const noexcept {
    return all().subspan(start(number), size_);
  }

  /// Reads all of `arrived`, and throws unless its checksum is that of message `number`.
  void check(std::size_t number, std::span<const Word> arrived) const {
    expect(checksum(arrived) == checksums_[number % versions]);
  }

  static void expect(bool arrived_intact) {
    if (!arrived_intact) throw Error("a transfer arrived wrong");
  }

 private:
  [[nodiscard]] static Word checksum(std::span<const Word> words) noexcept;

  std::size_t size_;
  AlignedWords words_;
  std::array<Word, versions> checksums_{};
};

}  // namespace transom::bench
