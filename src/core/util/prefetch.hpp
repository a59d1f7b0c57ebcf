#pragma once

#include <cstddef>

namespace transom::detail {

/// On x86-64 compilers ask for the line only to read it, although every such processor takes this
/// instruction, at worst as one that does nothing.
[[gnu::always_inline]] inline void prefetch_to_write(const std::byte* address) {
#ifdef __x86_64__
  asm("prefetchw %0" : : "m"(*address));
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace transom::detail
