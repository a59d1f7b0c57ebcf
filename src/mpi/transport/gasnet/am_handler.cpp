#include "mpi/transport/gasnet/am_handler.hpp"

#include "mpi/transport/batch/interpreter.hpp"

namespace transom::detail::gasnet {

std::uint64_t execute_am(std::span<const std::byte> records) noexcept {
  wire::LocalMemory memory;
  wire::Reply reply;
  interpret(records, memory, reply);
  std::uint64_t held = 0;
  if (reply.data.size() != 0) std::memcpy(&held, reply.data.data(), sizeof held);
  return held;
}

}  // namespace transom::detail::gasnet
