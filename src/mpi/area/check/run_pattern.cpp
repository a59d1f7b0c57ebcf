#include "mpi/area/check/run_pattern.hpp"

#include <algorithm>
#include <numeric>

namespace transom::detail::checking {

std::optional<ByteRange> first_overlap(std::uint64_t one_at, const RunPattern& one,
                                       std::uint64_t other_at, const RunPattern& other) {
  const std::uint64_t low = std::max(one_at, other_at);
  const std::uint64_t high = std::min(one_at + one.length(), other_at + other.length());
  if (low >= high) return std::nullopt;
  if (one.period() < other.period()) return first_overlap(other_at, other, one_at, one);
  if (one.period() == 0) return ByteRange{low, high - low};

  // The first row may begin before `other` does. The rows after it meet `other` in a cycle, so one
  // cycle of them is enough to try.
  const std::uint64_t period = one.period();
  const std::uint64_t cycle =
      other.period() == 0 ? 1 : other.period() / std::gcd(period, other.period());
  const RunPattern row = one.row();
  std::uint64_t row_at = low - (low - one_at) % period;
  for (std::uint64_t tried = 0; tried <= cycle && row_at < high; ++tried, row_at += period) {
    if (const auto found = first_overlap(row_at, row, other_at, other)) return found;
  }
  return std::nullopt;
}

}  // namespace transom::detail::checking
