#include "tool/bench/harness/payload.hpp"

#include "core/util/arithmetic.hpp"

#include <numeric>

namespace transom::bench {

AlignedWords::AlignedWords(std::size_t count, std::size_t skew) {
  constexpr std::size_t page = 4096;
  storage_.resize(count + (page + skew) / sizeof(Word));
  const std::uintptr_t boundary = detail::align_up(detail::address_of(storage_.data()), page);
  words_ = {detail::to_pointer<Word>(boundary + skew), count};
}

Payload::Payload(std::size_t words) : size_(words), words_(words + start(versions - 1)) {
  fill_with_hashes(words_.span());
  for (std::size_t i = 0; i < versions; ++i) checksums_[i] = checksum((*this)[i]);
}

Word Payload::checksum(std::span<const Word> words) noexcept {
  // With many independent sums, the reader is limited by memory and not by additions.
  std::array<Word, 16> sums{};
  for (; words.size() >= sums.size(); words = words.subspan(sums.size())) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += words[i];
  }
  return std::accumulate(words.begin(), words.end(), std::reduce(sums.begin(), sums.end()));
}

}  // namespace transom::bench
