#include "core/copy/kernels/kernels.hpp"
#include "core/util/settings.hpp"

#include <algorithm>
#include <chrono>
#include <string_view>

namespace transom::detail {
namespace {

/// Whether `wide` is clearly faster at a copy and a transpose that stay in cache. Some processors
/// split 512-bit operations or slow down for them, and no feature bit says which.
[[maybe_unused]] bool wins(const Kernels& wide, const Kernels& narrow) {
  using Clock = std::chrono::steady_clock;
  constexpr std::size_t edge = 32;
  constexpr std::size_t word = sizeof(double);
  constexpr Strided2D square{{edge, edge * word, word}, {edge, word, edge * word}, word};
  std::vector<std::byte> to(edge * edge * word);
  const std::vector<std::byte> from(to.size());

  const auto time = [&](const Kernels& set) {
    const auto start = Clock::now();
    for (int repeat = 0; repeat < 16; ++repeat) {
      set.contiguous(to.data(), from.data() + word, to.size() - word);
      set.transpose(to.data(), from.data(), square);
    }
    return Clock::now() - start;
  };
  auto best_wide = Clock::duration::max();
  auto best_narrow = Clock::duration::max();
  for (int round = 0; round < 8; ++round) {
    best_wide = std::min(best_wide, time(wide));
    best_narrow = std::min(best_narrow, time(narrow));
  }
  return best_wide * 10 < best_narrow * 9;
}

}  // namespace

std::vector<const Kernels*> supported_kernels() {
  std::vector<const Kernels*> sets{&portable_kernels};
#ifdef __x86_64__
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2")) sets.push_back(&avx2_kernels);
  if (__builtin_cpu_supports("avx512f")) sets.push_back(&avx512_kernels);
#endif
  return sets;
}

const Kernels& choose_kernels() {
  const auto sets = supported_kernels();
  std::vector<std::string_view> choices{"auto"};
  for (const Kernels* set : sets) choices.emplace_back(set->name);
  if (const std::size_t choice = read_choice("TRANSOM_KERNELS", choices).value_or(0); choice > 0) {
    return *sets[choice - 1];
  }
#ifdef __x86_64__
  if (sets.back() == &avx512_kernels && !wins(avx512_kernels, avx2_kernels)) return avx2_kernels;
#endif
  return *sets.back();
}

const Kernels& process_kernels() {
  static const Kernels& chosen = choose_kernels();
  return chosen;
}

}  // namespace transom::detail
