#include "tool/bench/harness/workload.hpp"

#include <limits>

namespace transom::bench {

void MessageLayout::Counts::add(std::size_t count) {
  if (words + count > std::numeric_limits<int>::max()) {
    throw OutOfMemory("a rank's messages are beyond the counts that MPI takes");
  }
  counts.push_back(static_cast<int>(count));
  starts.push_back(static_cast<int>(std::exchange(words, words + count)));
}

void compute_on_host(std::size_t amount) {
  Word value = amount;
  for (std::size_t i = 0; i < amount; ++i) {
    value *= value;
    asm volatile("" : "+r"(value));
  }
}

}  // namespace transom::bench
