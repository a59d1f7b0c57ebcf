#include "mpi/runtime/threads.hpp"

#include <transom/dma/detail/request_cursor.hpp>

#include <thread>

namespace transom::detail {

const std::byte* RequestCursor::interrupt() {
  key_ = closed;
  process_barrier();
  const std::byte* filled = nullptr;
  while ((filled = next_.load(std::memory_order_acquire)) == nullptr) std::this_thread::yield();
  return filled;
}

}  // namespace transom::detail
