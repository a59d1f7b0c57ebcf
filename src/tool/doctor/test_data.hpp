#pragma once

#include "core/util/text.hpp"

#include <transom/mpi.hpp>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace transom::doctor {

using Word = std::uint64_t;

/// Generates words that depend on the rank, the round and the index, and keeps the first mismatch.
class TestData {
 public:
  /// The data is a square that is larger than any route's batches and fragments.
  static constexpr std::size_t side = 160;
  static constexpr std::size_t words = side * side;

  explicit TestData(int rank) noexcept : rank_(rank) {}

  void next_round() noexcept { ++round_; }

  [[nodiscard]] std::vector<Word> of(int rank) const {
    std::vector<Word> made(words);
    Word next = (static_cast<Word>(rank) << 40U) + (round_ << 24U);
    std::ranges::generate(made, [&] { return ++next * 0x9e3779b97f4a7c15U; });
    return made;
  }

  /// Records a mismatch without throwing, so that the ranks stay in step.
  void compare(std::span<const Word> found, int sender, const char* how) {
    const std::vector<Word> expected = of(sender);
    const auto wrong = std::ranges::mismatch(found, expected).in1;
    if (wrong == found.end() || !first_error_.empty()) return;
    first_error_ = detail::concat(how, " left a wrong word at byte ", (wrong - found.begin()) * 8,
                                  " of rank ", sender, "'s pattern on rank ", rank_);
  }

  void throw_if_wrong() const {
    if (!first_error_.empty()) throw Error(first_error_);
  }

 private:
  int rank_;
  Word round_ = 0;
  std::string first_error_;
};

/// A rank sends to `to` and receives from `from`.
struct Shift {
  int to;
  int from;
};

/// The next rank is usually on this node, and the rank half the job away is usually not.
[[nodiscard]] inline std::vector<Shift> shifts(int rank, int size) {
  const auto by = [&](int step) {
    return Shift{(rank + step) % size, (rank + size - step) % size};
  };
  return size < 4 ? std::vector{by(1)} : std::vector{by(1), by(size / 2)};
}

/// Puts `source` to `remote` in each way that takes a different path through the library. Calls
/// `prepare` to refill the source before each, and `verify` with the way's name after it.
template <class AnyEngine, class Prepare, class Verify>
void put_in_each_way(AnyEngine& dma, View<Word> remote, View<const Word> source,
                     const Signal& arrived, std::uint64_t& signals, Prepare prepare,
                     Verify verify) {
  const auto square = [](auto flat) { return flat.shape(TestData::side, TestData::side); };
  const auto attempt = [&](const char* how, auto put) {
    prepare();
    put();
    dma.fence();
    verify(how);
    dma.fence();
  };
  attempt("one put", [&] { dma.put(remote, source); });
  attempt("puts of rows", [&] {
    for (std::size_t row = TestData::words; row > 0;) {
      row -= TestData::side;
      dma.put(remote.slice(row, TestData::side), source.slice(row, TestData::side));
    }
  });
  attempt("strided puts", [&] {
    for (const std::size_t half : {std::size_t{0}, TestData::side / 2}) {
      const auto part = [&](auto flat) {
        return square(flat).box({0, half}, {TestData::side, TestData::side / 2});
      };
      dma.put(part(remote), part(source));
    }
    dma.flush();
  });
  prepare();
  dma.put(remote, source, arrived);
  dma.wait(arrived, ++signals);
  verify("a signalled put");
  dma.fence();
}

}  // namespace transom::doctor
