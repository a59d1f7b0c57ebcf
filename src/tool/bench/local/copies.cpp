#include "core/util/text.hpp"
#include "tool/bench/harness/payload.hpp"
#include "tool/bench/local/local_case.hpp"

#include <transom/core.hpp>

#include <algorithm>
#include <cstring>
#include <thread>

namespace transom::bench {
namespace {

/// The source, destination and engine that all variants of a case share.
struct Arrays {
  explicit Arrays(std::size_t words) : from(words), to(words) { fill_with_hashes(from.span()); }

  /// Divides `count` among as many threads as the engine has. Each calls `work(first, end)`.
  template <class Work>
  void parallel_for(std::size_t count, Work work) const {
    const std::size_t threads = dma.workers() + 1;
    std::vector<std::jthread> others;
    for (std::size_t i = 1; i < threads; ++i)
      others.emplace_back(work, count * i / threads, count * (i + 1) / threads);
    work(0, count / threads);
  }

  [[nodiscard]] std::string threads() const {
    return detail::concat("on ", dma.workers() + 1, " threads");
  }

  AlignedWords from;
  AlignedWords to;
  LocalEngine dma;
};

/// Returns a function that times `copy`, and then checks each word with `is_correct(i)`.
template <class Copy, class Check>
auto sampler(const std::shared_ptr<Arrays>& arrays, std::size_t words, Copy copy,
             Check is_correct) {
  return [=] {
    std::ranges::fill(arrays->to.span(), 0);
    const Seconds taken = timed(copy);
    for (std::size_t i = 0; i < words; ++i) Payload::expect(is_correct(i));
    return taken / static_cast<double>(words * sizeof(Word));
  };
}

std::vector<LocalVariant> transposes(std::size_t edge) {
  const auto arrays = std::make_shared<Arrays>(edge * edge);
  Word* const to = arrays->to.span().data();
  const Word* const from = arrays->from.span().data();
  const auto is_correct = [=](std::size_t i) {
    return to[i] == hash_word(i % edge * edge + i / edge);
  };
  const auto checked = [&](auto copy) { return sampler(arrays, edge * edge, copy, is_correct); };
  const auto with_engine = [=] {
    arrays->dma
        .copy(view(to, edge * edge).shape(edge, edge),
              view(from, edge * edge).shape(edge, edge).transpose())
        .wait();
  };
  const auto loops = [=](std::size_t first, std::size_t end) {
    for (std::size_t i = first; i < end; ++i) {
      for (std::size_t j = 0; j < edge; ++j) to[i * edge + j] = from[j * edge + i];
    }
  };
  return {{"Transom", checked(with_engine)},
          {"two loops", checked([=] { loops(0, edge); })},
          {arrays->threads(), checked([=] { arrays->parallel_for(edge, loops); })}};
}

/// Copies 16 MiB in rows. Both arrays have a gap of one cache line after each row.
std::vector<LocalVariant> boxes(std::size_t row_bytes) {
  const std::size_t row = row_bytes / sizeof(Word);
  const std::size_t pitch = row + 8;
  const std::size_t rows = (std::size_t{16} << 20U) / row_bytes;
  const auto arrays = std::make_shared<Arrays>(rows * pitch);
  Word* const to = arrays->to.span().data();
  const Word* const from = arrays->from.span().data();
  const auto with_engine = [=] {
    arrays->dma.copy(view(to, {rows, row}, {pitch, 1}), view(from, {rows, row}, {pitch, 1})).wait();
  };
  const auto is_in_row = [=](std::size_t i) {
    return to[i / row * pitch + i % row] == hash_word(i / row * pitch + i % row);
  };
  const auto copy_rows = [=](std::size_t first, std::size_t end) {
    std::memcpy(to + first * row, from + first * row, (end - first) * row_bytes);
  };
  const auto checked = [&](auto copy) {
    return sampler(arrays, rows * row, copy, [=](std::size_t i) { return to[i] == hash_word(i); });
  };
  return {{"Transom", sampler(arrays, rows * row, with_engine, is_in_row)},
          {"memcpy", checked([=] { copy_rows(0, rows); })},
          {arrays->threads(), checked([=] { arrays->parallel_for(rows, copy_rows); })}};
}

}  // namespace

LocalPattern transpose_pattern() {
  return {"transpose",
          "a square of doubles, by a LocalEngine",
          Unit::gigabytes_per_second,
          {{"4096x4096", [] { return transposes(4096); }}}};
}

LocalPattern box_pattern() {
  LocalPattern pattern{"box",
                       "16 MiB in rows with gaps, by a LocalEngine, against as many adjacent bytes",
                       Unit::gigabytes_per_second,
                       {}};
  for (const std::size_t bytes : {256U, 1024U, 16384U}) {
    pattern.cases.push_back(
        {"rows of " + detail::bytes_text(bytes), [bytes] { return boxes(bytes); }});
  }
  return pattern;
}

}  // namespace transom::bench
